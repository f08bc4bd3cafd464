import csv
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from facequorum import vision
from facequorum.experts import specs
from facequorum.server import evaluation
from facequorum.server.errors import ServiceError
from facequorum.server.evaluation import Row, metrics
from facequorum.server.evaluation.runner import Run
from facequorum.server.evaluation.scorers import ProbeResult, SystemResult
from facequorum.server.models.manifest import Models
from facequorum.server.recognition.requests import Policy
from facequorum.server.training.cache import CachedExpert, FeatureCache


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
    outputs = "--report", tmp_path / "report.html", "--scores", tmp_path / "scores.csv"
    done = server.run("evaluate", tmp_path / "album", "--json", "--group", "^<script>", *outputs)
    (summary,) = json_lines(done)
    assert (summary["probes"], summary["strangers"], summary["rank1"], len(summary["experts"])) == (24, 24, 1, 10)
    assert {name: group["counts"]["rank1"] for name, group in summary["groups"].items()} == {
        "": [20, 20],
        "<script>": [4, 4],
    }
    rows = read_scores(tmp_path / "scores.csv")
    probes = [row for row in rows if row["role"] == "probe"]
    assert (len(rows), [row["best"] for row in probes]) == (48, [row["person"] for row in probes])
    assert sum(row["reason"] == "recognised" for row in probes) == summary["counts"]["named"][0]
    assert all(row["convnet_best"] and isinstance(row["convnet_score"], float) for row in rows)
    page = (tmp_path / "report.html").read_text()
    assert ("data:image/png" in page, "&lt;script&gt;" in page, "<script>" in page) == (True, True, False)
    assert "<td>&lt;script&gt;</td><td>100.0 (2.5 to 100.0), 4 of 4</td>" in page
    assert json_lines(server.run("people", "--json")) == []


def read_scores(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream, quoting=csv.QUOTE_NONNUMERIC))


def test_pooled_protocols_align_and_describe_a_shared_photo_once(orl, background, monkeypatch):
    def protocol(known):
        rows = [Row("enroll", known, orl[known][0])]
        return rows + [Row("probe" if name == known else "stranger", name, orl[name][1]) for name in ("s5", "s6")]

    loaded, described, load, kind = Counter(), Counter(), vision.load, specs(background, None)["convnet"].kind
    glance = kind.glance
    monkeypatch.setattr(vision, "load", lambda path: loaded.update([path]) or load(path))
    evaluator = evaluation.Evaluator(Models(), background, Policy())
    monkeypatch.setattr(
        kind, "glance", lambda own, faces: described.update(f.crop.tobytes() for f in faces) or glance(own, faces)
    )
    cases = evaluator.run([protocol("s5"), protocol("s6"), protocol("s5")], compared=False).cases
    assert (list(loaded.values()), set(described.values())) == ([1] * 4, {1})
    opinions = [case.opinions["committee"] for case in cases]
    assert [opinion.best for opinion in opinions] == ["s5", "s5", "s6", "s6", "s5", "s5"]
    assert [each.score for each in opinions[4:]] == pytest.approx([each.score for each in opinions[:2]], abs=1e-4)


def test_a_full_feature_cache_drops_the_oldest_and_changes_no_answer(background):
    expert, faces = specs(background, None)["eigenface"].build(), background.population.clear_faces[:3]
    cached = CachedExpert(expert, FeatureCache(max_bytes=1))
    assert cached.describe([*faces, faces[0]]) == pytest.approx(expert.describe([*faces, faces[0]]), abs=1e-4)
    cache = FeatureCache(max_bytes=16)
    for key in "abac":
        if cache.get(key) is None:
            cache.put(key, np.zeros(1))
    assert [key for key in "abc" if cache.get(key) is not None] == ["a", "c"]


def test_scores_are_safe_in_a_spreadsheet(tmp_path):
    texts = {"=1+1": "'=1+1", " @a": "' @a", "a;-b": "a;'-b", "+a": "'+a", 'Zoë, "Z"-1': 'Zoë, "Z"-1'}
    cases = [
        ProbeResult(Row("probe", text, tmp_path, text, text), None, {"committee": SystemResult(text, -1.5)})
        for text in texts
    ]
    cases.append(ProbeResult(Row("stranger", "", tmp_path)))
    evaluation.write_scores(Run(Policy(), ["committee"], cases), tmp_path / "scores.csv")
    *rows, missed = read_scores(tmp_path / "scores.csv")
    found = [[row[column] for column in ("protocol", "person", "group", "best", "score")] for row in rows]
    assert found == [[*[safe] * 4, -1.5] for safe in texts.values()]
    assert (missed["score"], missed["reason"]) == ("", "no_face")
    assert evaluation.may_replace(tmp_path / "scores.csv")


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
    assert summary["groups"] == {}
    assert metrics.Outcomes(cases, "committee").false_accepts(0.001)["counts"] == {"false_accepts": [1, 5]}
    grouped = [replace(each, row=replace(each.row, group=group)) for each, group in zip(cases, "ppqqpq", strict=True)]
    _, rows = evaluation.tabulate_groups(evaluation.summarise(Run(Policy(), systems, grouped)))
    assert [[cell.rpartition(", ")[2] for cell in row] for row in rows] == [
        ["p", "2 of 2", "1 of 2", "1 of 1"],
        ["q", "0 of 2", "0 of 2", "0 of 1"],
    ]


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

    def read(text, encoding="utf-8", group=""):
        (tmp_path / "protocol.csv").write_bytes(text.encode(encoding))
        return evaluation.read_protocols(tmp_path / "protocol.csv", group=group)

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


def test_a_group_comes_from_its_column_or_else_the_person_or_else_the_path(read):
    def groups(text, pattern=""):
        return [row.group for row in read(text, group=pattern)[0]]

    labelled = CLEAN.replace("path", "path,Group").replace("1.jpg", "1.jpg,day")
    assert groups(labelled) == ["day", "", ""]
    assert groups(labelled, r"^\w") == ["day", "Z", "x"]
    assert groups(CLEAN, r"/(\d)") == ["1", "2", "2"]
    for pattern, cause in {"(": "not valid", "nobody": "matches no"}.items():
        with pytest.raises(ServiceError, match=cause):
            groups(CLEAN, pattern)


def test_scores_never_overwrite_a_protocol(server, read, tmp_path):
    read(CLEAN)
    done = server.run("evaluate", "--scores", tmp_path / "protocol.csv", tmp_path / "x")
    assert (done.returncode, "overwritten" in done.stderr) == (2, True)
    assert (tmp_path / "protocol.csv").read_text() == CLEAN
