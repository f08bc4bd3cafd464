"""Floors on accuracy, through the command line. `benchmarks/accuracy.py` measures more."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import COMMAND

FLOORS = {
    ("lfw-1", True): {"rank1": 0.97, "open_set": 0.84, "true_accepts": 0.93},
    ("lfw-5", False): {"rank1": 0.85, "open_set": 0.40},
    ("orl-5", False): {"rank1": 0.99},
    ("orl-1", False): {"rank1": 0.94},
    ("orl-1", True): {"rank1": 0.997},
    ("orl-open", False): {"named": 0.85},
    ("yale-1", False): {"rank1": 0.98},
    ("yaleb-1", False): {"rank1": 0.97},
}


@pytest.fixture(scope="module")
def summaries(shared, no_models):
    def evaluate(protocol, with_models):
        options = [
            "--models",
            shared / "models" if with_models else no_models,
            *["--cropped"] * (protocol == "yaleb-1"),
        ]
        command = [*COMMAND, "evaluate", shared / f"data/{protocol}.csv", "--json", *options]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(FLOORS, pool.map(evaluate, *zip(*FLOORS, strict=True)), strict=True))


@pytest.mark.timeout(900)
@pytest.mark.parametrize("run", FLOORS, ids=str)
def test_floors(summaries, run):
    summary = summaries[run]
    for figure, floor in FLOORS[run].items():
        assert summary[figure] >= floor, figure
    assert (summary["strangers_named"] or 0) <= 0.02
    assert summary["false_accepts"] <= 0.002
    assert summary["intervals"]["rank1"][1] >= max(expert["rank1"] for expert in summary["experts"].values())


@pytest.mark.timeout(900)
def test_every_expert_works_alone_and_the_committee_is_no_worse(summaries):
    summary = summaries["orl-5", False]
    assert all(0.88 <= expert["rank1"] <= summary["rank1"] for expert in summary["experts"].values())
