"""Floors on naming the people in real videos."""

import pytest

from facequorum.server import evaluation
from facequorum.server.models.manifest import Models
from facequorum.server.recognition.requests import Policy


@pytest.mark.parametrize("with_models", [True, False])
def test_signers(shared, models, background, with_models):
    (rows,) = evaluation.read_protocols(shared / "data/signers-video.csv")
    summary = evaluation.summarise(
        evaluation.run([rows], models if with_models else Models(), background, Policy(), compared=False)
    )
    assert summary["tracks"]["named"] >= (14 if with_models else 13) / 15
    assert (summary["tracks"]["misnamed"], summary["tracks"]["count"]) == (0, 15)
    assert summary["frames"]["count"] > 150
