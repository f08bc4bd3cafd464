"""Floors on accuracy on galleries of at most 70 people. `make accuracy` measures more."""

import pytest

from tools.testkit.embedders import SFACE

pytestmark = pytest.mark.timeout(600)

FLOORS = {
    ("lfw-5", None): {"rank1": 0.97, "open_set": 0.85},
    ("orl-1", SFACE): {"rank1": 0.997, "named": 0.99},
    ("orl-1", None): {"rank1": 0.97},
    ("orl-open", None): {"named": 0.94},
    ("yale-1", None): {"rank1": 0.98},
    ("frmdb-pose", SFACE): {"rank1": 0.97, "named": 0.85},
    ("frmdb-pose", None): {"rank1": 0.76},
    ("frmdb-cctv", None): {"rank1": 0.12},
}


@pytest.mark.parametrize(("protocol", "kind"), FLOORS)
def test_floors(check, protocol, kind):
    check(protocol, kind, FLOORS[protocol, kind])


def test_hard_light(check):
    check("yaleb-1", None, {"rank1": 0.98}, calibrated=False)


@pytest.mark.parametrize(("kind", "floors"), [(SFACE, {"rank1": 1, "true_accepts": 0.99}), (None, {"rank1": 0.99})])
def test_every_expert_works_alone_and_the_committee_is_no_worse(check, kind, floors):
    summary = check("orl-5", kind, floors)
    assert len(summary["experts"]) == (11 if kind else 10)
    for name, expert in summary["experts"].items():
        assert 0.95 <= expert["rank1"] <= summary["rank1"], name
