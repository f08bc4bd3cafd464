"""Floors on accuracy on news photos. `make accuracy` measures more."""

import pytest

from tools.testkit.embedders import SFACE

pytestmark = pytest.mark.timeout(1200)


def test_one_photo_each_with_sface(check):
    check("lfw-1", SFACE, {"rank1": 0.986, "open_set": 0.975, "named": 0.965, "true_accepts": 0.98})


def test_small_faces_with_no_models(check):
    check("lfw-far", None, {"rank1": 0.95, "open_set": 0.7}, compared=False)
