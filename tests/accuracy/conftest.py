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
