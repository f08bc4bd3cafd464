import shutil

import numpy as np
import pytest

from facequorum.server import evaluation
from facequorum.server.errors import ServiceError
from facequorum.server.evaluation import Row, metrics
from facequorum.server.evaluation.runner import Run
from facequorum.server.evaluation.scorers import ProbeResult, SystemResult
from facequorum.server.models.manifest import Models
from facequorum.server.recognition.requests import Policy


def test_answers_equal_those_over_grpc(client, enrolled, orl, background):
    rows = [Row("enroll", name, photo) for name, photos in enrolled.items() for photo in photos[:3]]
    rows += [Row("probe" if name in enrolled else "stranger", name, photos[-1]) for name, photos in orl.items()]
    for case in evaluation.run([rows], Models(), background, Policy(), compared=False).cases:
        (face,) = client.identify(case.row.path)
        assert (case.decision.person.name or None) == face.name
        assert [c.score for c in case.decision.candidates] == pytest.approx(
            [c.score for c in face.candidates], abs=0.01
        )


def test_a_folder_is_cross_validated_with_a_report(server, orl, tmp_path, json_lines):
    for name in list(orl)[:6]:
        (folder := tmp_path / "album" / name.replace("s5", "<script>alert(1)<")).mkdir(parents=True)
        for photo in orl[name][:4]:
            shutil.copy(photo, folder)
    done = server.run("evaluate", tmp_path / "album", "--json", "--report", tmp_path / "report.html")
    (summary,) = json_lines(done)
    assert (summary["probes"], summary["strangers"], summary["rank1"], len(summary["experts"])) == (24, 24, 1, 10)
    page = (tmp_path / "report.html").read_text()
    assert ("data:image/png" in page, "&lt;script&gt;" in page, "<script>" in page) == (True, True, False)
    assert json_lines(server.run("people", "--json")) == []


def test_figures_by_hand(tmp_path):
    def case(role, best, score, true_claim, false_claim):
        opinion = SystemResult(best, score, score >= 2, 1, true_claim, np.array([false_claim]))
        return ProbeResult(
            Row(role, "a" if role == "probe" else "x", tmp_path), "made", dict.fromkeys(systems, opinion)
        )

    systems = ["committee", "average", "experts/one"]
    cases = [case("probe", "a", 5, 5, 0), case("probe", "a", 1, 1, 0), case("probe", "b", 4, -1, 4)]
    cases += [
        ProbeResult(Row("probe", "a", tmp_path)),
        case("stranger", "a", 2.5, 0, 0),
        case("stranger", "a", 0, 0, 0),
    ]
    summary = evaluation.summarise(Run(Policy(), systems, cases))
    expected = {"rank1": 0.5, "open_set": 0.25, "named": 0.25, "misnamed": 0.25, "strangers_named": 0.5}
    expected |= {"true_accepts": 0.25, "false_accepts": 0.2, "hter": 0.475, "eer": 0.5, "faces_missed": 1}
    assert {key: summary[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("photos", [1, 10])
def test_four_people_with_no_mistake_do_not_prove_a_perfect_system(tmp_path, photos):
    def cases(role, named):
        people = [f"{role} {number}" for number in range(4)] * photos
        opinions = (SystemResult(person, 5.0 * named, named, 1, 5, np.zeros(1)) for person in people)
        return [ProbeResult(Row(role, each.best, tmp_path), "made", {"committee": each}) for each in opinions]

    found = evaluation.summarise(Run(Policy(), ["committee"], cases("probe", True) + cases("stranger", False)))
    unlucky = 0.025 ** (1 / 4)  # at this rate, four successes in a row come once in forty tries
    for key in ("rank1", "open_set", "named"):
        assert found["intervals"][key] == pytest.approx([unlucky, 1])
    for key in ("strangers_named", "misnamed"):
        assert found["intervals"][key] == pytest.approx([0, 1 - unlucky])


def test_intervals_cover_the_true_rate_with_few_people_who_differ(tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 50)
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        cases = [
            ProbeResult(Row("stranger", str(person), tmp_path), "made", {"committee": SystemResult(named=named)})
            for person, rate in enumerate(rng.beta(0.2, 1.8, 6))
            for named in rng.random(8) < rate
        ]
        low, high = evaluation.summarise(Run(Policy(), ["committee"], cases))["intervals"]["strangers_named"]
        covered.append(low <= 0.1 <= high)
    assert sum(covered) >= 95


CLEAN = "role,person,path\nenroll,Zoë,x/1.jpg\nprobe,Zoë,x/2.jpg\nstranger,,x/2.jpg\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "x").mkdir()
    (tmp_path / "x/1.jpg").touch()
    (tmp_path / "x/2.jpg").touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "protocol.csv").write_bytes(text.encode(encoding))
        return evaluation.read_protocols(tmp_path / "protocol.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , ").replace("/", "\\"),
        "My protocol,,\n\n" + CLEAN.replace("role", "Role").replace("probe", "Probe") + ",,\n",
        CLEAN.replace("Zoë", "Zoe\u0308", 1),
    ],
)
def test_protocols_as_people_save_them(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (CLEAN, "cp1252", "UTF-8"),
        (CLEAN.replace("path", "file"), "utf-8", "no header"),
        (CLEAN.replace("probe", "test"), "utf-8", "line 3 has the role 'test'"),
        (CLEAN.replace("1.jpg", "3.jpg"), "utf-8", "line 2 names 'x/3.jpg'"),
        (CLEAN.replace("probe,Zoë", "probe,Zoe"), "utf-8", "never enrolled"),
        (CLEAN.replace("stranger,", "stranger,Zoë"), "utf-8", "is enrolled"),
    ],
)
def test_a_bad_protocol_names_its_fault(read, text, encoding, cause):
    with pytest.raises(ServiceError, match=cause):
        read(text, encoding)
