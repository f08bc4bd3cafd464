"""Floors on accuracy. `make accuracy` measures more."""

import pytest

from facequorum.server import evaluation
from facequorum.server.models.manifest import Models
from facequorum.server.recognition.requests import Policy

FLOORS = {
    ("lfw-1", True): {"rank1": 0.97, "open_set": 0.84},
    ("lfw-far", False): {"rank1": 0.9, "open_set": 0.6},
    ("orl-1", False): {"rank1": 0.97},
    ("orl-open", False): {"named": 0.85},
    ("yale-1", False): {"rank1": 0.98},
    ("frmdb-pose", True): {"rank1": 0.92},
    ("frmdb-pose", False): {"rank1": 0.7},
    ("frmdb-cctv", False): {"rank1": 0.12},
}


@pytest.fixture
def measure(shared, models, background):
    def measure(protocol, with_models, keep=lambda index, row: row, **options):
        (rows,) = evaluation.read_protocols(shared / f"data/{protocol}.csv")
        rows = [kept for index, row in enumerate(rows) if (kept := keep(index, row))]
        run = evaluation.run([rows], models if with_models else Models(), background, Policy(), **options)
        assert not [problem for problem in run.problems if "alibrat" in problem]
        return evaluation.summarise(run)

    return measure


@pytest.mark.parametrize("run", FLOORS, ids=str)
def test_floors(measure, run):
    summary = measure(*run, compared=False)
    for figure, floor in FLOORS[run].items():
        assert summary[figure] >= floor, figure
    assert (summary["strangers_named"] or 0) <= 0.02


def test_hard_light(measure):
    summary = measure("yaleb-1", False, lambda _, row: row.role != "calibrate" and row, cropped=True, compared=False)
    assert summary["rank1"] >= 0.975


def test_every_expert_works_alone_and_false_claims_are_refused(measure):
    summary = measure("orl-5", True, lambda i, row: row if row.role == "enroll" or i % 2 else None)
    assert all(0.85 <= expert["rank1"] <= summary["rank1"] for expert in summary["experts"].values())
    assert (summary["rank1"], summary["true_accepts"] > 0.97, summary["false_accepts"] <= 0.002) == (1, True, True)
