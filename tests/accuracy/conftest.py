from functools import cache

import pytest

from facequorum.server import evaluation
from facequorum.server.recognition.requests import Policy
from tools.testkit.embedders import models_of


@pytest.fixture(scope="session")
def measure(shared, background):
    """Gives a protocol's figures with an embedder, or with None for no models. Each is evaluated only once.

    `compared` adds verification, and each expert alone. Without `calibrated`, the `calibrate` rows are left out.
    """

    @cache
    def measure(protocol, kind, compared=True, calibrated=True):
        (rows,) = evaluation.read_protocols(shared / f"data/{protocol}.csv")
        assert [row.path for row in rows if not row.path.is_file()] == []
        rows = [row for row in rows if calibrated or row.role != "calibrate"]
        cropped = protocol.startswith("yaleb")
        run = evaluation.run([rows], models_of(kind), background, Policy(), cropped, compared=compared)
        assert not [problem for problem in run.problems if "alibrat" in problem]
        return evaluation.summarise(run)

    return measure


@pytest.fixture(scope="session")
def check(measure):
    """Asserts a protocol's floors, and what must hold on every protocol. Gives its figures."""

    def check(protocol, kind, floors, **options):
        summary = measure(protocol, kind, **options)
        assert {figure: summary[figure] for figure, floor in floors.items() if summary[figure] < floor} == {}
        assert (summary["strangers_named"] or 0) <= (0.01 if kind else 0.02)
        if options.get("compared", True):
            assert summary["false_accepts"] <= 0.002
            best_expert = max(expert["rank1"] for expert in summary["experts"].values())
            assert summary["bootstrap_intervals"]["rank1"][1] >= best_expert, (
                "the committee is worse than its best expert"
            )
        return summary

    return check
