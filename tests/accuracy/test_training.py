import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from facequorum.experts import Background
from facequorum.server import evaluation
from facequorum.server.evaluation import Row
from facequorum.server.models.manifest import Models
from facequorum.server.recognition.requests import Policy
from tools.testkit.processes import COMMAND


def train(folder, output, no_models):
    command = [*COMMAND, "background", "train", folder, "--output", output, "--models", no_models]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.timeout(600)
def test_training_is_reproducible_and_its_model_recognises_others(shared, no_models, orl, tmp_path):
    (tmp_path / "people").mkdir()
    for person in [p for p in sorted((shared / "data/lfw/train").iterdir()) if len(list(p.iterdir())) == 2][:60]:
        (tmp_path / "people" / person.name).symlink_to(person)
    outputs = [tmp_path / "one.npz", tmp_path / "two.npz"]
    with ThreadPoolExecutor(2) as pool:
        assert [done.returncode for done in pool.map(lambda o: train(tmp_path / "people", o, no_models), outputs)] == [
            0,
            0,
        ]
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    rows = [Row(role, name, photos[i]) for name, photos in orl.items() for i, role in enumerate(["enroll", "probe"])]
    summary = evaluation.summarise(
        evaluation.run([rows], Models(), Background.load(outputs[0]), Policy(), compared=False)
    )
    assert summary["rank1"] > 0.75


def test_too_few_people_are_refused(no_models, tmp_path):
    refused = train(tmp_path, tmp_path / "out.npz", no_models)
    assert (refused.returncode, "at least 60 people" in refused.stderr) == (2, True)
