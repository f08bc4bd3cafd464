"""The promised error rate, among strangers who resemble the enrolled people. `make accuracy` measures more."""

import pytest

from facequorum.server import evaluation
from facequorum.server.evaluation.metrics import Outcomes
from facequorum.server.recognition.requests import Policy
from tools.testkit.embedders import SFACE, models_of

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize(("kind", "named"), [(SFACE, 0.95), (None, 0.45)])
def test_homes_of_one_group(shared, background, kind, named):
    protocols = evaluation.read_protocols(*sorted((shared / "data").glob("bfw-home-*.csv")))
    run = evaluation.run(protocols, models_of(kind), background, Policy(), compared=False)
    figures = Outcomes(run.cases, "committee").identification()
    assert len(run.cases) == 1120
    assert figures["strangers_named"] <= 0.012
    assert figures["named"] >= named
