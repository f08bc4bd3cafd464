"""Floors on naming the people in real videos."""

import pytest

from tools.testkit.embedders import SFACE


@pytest.mark.parametrize(("kind", "named"), [(SFACE, 15), (None, 13)])
def test_signers(measure, kind, named):
    summary = measure("signers-video", kind, compared=False)
    assert summary["tracks"]["named"] >= named / 15
    assert (summary["tracks"]["misnamed"], summary["tracks"]["count"]) == (0, 15)
    assert summary["frames"]["count"] > 150
