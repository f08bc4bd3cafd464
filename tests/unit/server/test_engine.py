"""The engine on real faces and a real database, with the experts in this process."""

import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest

from facequorum import vision
from facequorum.experts.matching.matcher import Matcher
from facequorum.server.recognition.requests import EnrolmentRequest, NewSample, Probe, RecognitionRequest
from facequorum.server.training.cache import CachedExpert
from facequorum.v1 import committee_pb2 as pb
from tools.testkit.embedders import KINDS, models_of


@pytest.fixture
def filled(open_engine, probes):
    def filled(people=10, photos=3, **options):
        engine = open_engine(**options)
        for name in list(probes)[:people]:
            engine.add(name, probes[name][:photos])
        return engine

    return filled


def scores(engine, faces):
    return [{c.name: c.score for c in decision.candidates} for decision in engine.decide(faces)]


def assert_same_scores(one, other):
    assert one == [pytest.approx(row, abs=0.01) for row in other]


def test_an_empty_gallery_knows_nobody(open_engine, probes):
    (decision,) = open_engine().decide(probes["s1"][:1])
    assert (decision.reason, list(decision.candidates), list(decision.missing_experts)) == (pb.REASON_UNKNOWN, [], [])


def test_a_restart_loads_templates_and_a_changed_key_rebuilds_them(filled, open_engine, probes, tmp_path, monkeypatch):
    faces = [photos[-1] for photos in probes.values()]
    before = scores(filled(), faces)
    with monkeypatch.context() as patch:
        patch.delattr(Matcher, "make_templates")
        assert_same_scores(scores(open_engine(), faces), before)
    with closing(sqlite3.connect(tmp_path / "db")) as db, db:
        db.execute("UPDATE templates SET key = 'old', data = zeroblob(length(data)) WHERE expert IN ('svm', 'egm')")
    assert_same_scores(scores(open_engine(), faces), before)


def test_gaining_and_losing_the_embedder(filled, open_engine, probes, models):
    faces = [photos[-1] for photos in probes.values()]
    filled().close()
    gained = open_engine(embedder=models.embedder)
    assert_same_scores(scores(gained, faces), scores(filled(store="with", embedder=models.embedder), faces))
    gained.close()
    lost = open_engine()
    lost.add("s1", probes["s1"][3:5])
    lost.close()
    fresh = open_engine("with", models.embedder)
    fresh.add("s1", probes["s1"][3:5])
    assert_same_scores(scores(open_engine(embedder=models.embedder), faces), scores(fresh, faces))


def test_forgetting_leaves_no_trace(open_engine, probes, tmp_path):
    engine, never = open_engine(), open_engine("never")
    for name in list(probes)[:8]:
        engine.add("Forgotten Person" if name == "s6" else name, probes[name][:3])
        if name != "s6":
            never.add(name, probes[name][:3])
    faces = [photos[-1] for photos in probes.values()]
    engine.feedback(engine.decide(faces)[2].decision_id, "Forgotten Person")
    person = engine.find("Forgotten Person")
    # One piece of a picture may be split between two of the database's pages.
    traces = [[b"Forgotten"], *([s.image[500:540], s.image[700:740]] for s in engine.gallery.store.samples(person.id))]

    def on_disk():
        content = b"".join(path.read_bytes() for path in tmp_path.glob("db*"))
        return [any(piece in content for piece in trace) for trace in traces]

    assert all(on_disk())
    engine.forget(person.name)
    assert not any(on_disk())
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        assert {row.split('"')[1] for row in db.iterdump() if person.id in row} == {"audit"}
    assert_same_scores(scores(engine, faces), scores(never, faces))
    for each in (engine, never):  # the next person takes the free column
        each.add("s40", probes["s40"][:2])
    assert_same_scores(scores(engine, faces), scores(never, faces))


def test_another_persons_face_is_refused_unless_forced(filled, probes):
    engine = filled()
    (error,) = engine.add("Impostor", probes["s5"][:1]).outcomes
    assert (error.code, "s5" in error.message, engine.gallery.read().get("Impostor")) == (
        "ALREADY_ENROLLED",
        True,
        None,
    )
    assert engine.add("Impostor", probes["s5"][:3], force=True).outcomes == [False] * 3
    assert [d.reason for d in engine.decide([probes["s5"][0], probes["s6"][0]])] == [
        pb.REASON_AMBIGUOUS,
        pb.REASON_RECOGNISED,
    ]


def test_a_batch_is_enrolled_as_its_people_would_be_one_by_one(filled, probes):
    names = list(probes)
    people = [(name, probes[name][:2]) for name in names[3:9]] + [
        ("Twin", probes[names[5]][:1]),
        (names[4], probes[names[4]][1:3]),
    ]
    batch = [EnrolmentRequest(name, [NewSample.of(p, str(id(p)).encode()) for p in own]) for name, own in people]
    together, apart = filled(people=3), filled(people=3, store="apart")

    def codes(enrolments):
        return [[getattr(outcome, "code", outcome) for outcome in each.outcomes] for each in enrolments]

    outcomes = codes(together.enroll_all(batch))
    assert outcomes == codes(apart.enroll_all([each])[0] for each in batch)
    assert outcomes[-2:] == [["ALREADY_ENROLLED"], [True, False]]
    faces = [photos[-1] for photos in probes.values()]
    assert_same_scores(scores(together, faces), scores(apart, faces))


def test_poor_faces_say_why(filled, probes):
    engine, good = filled(), probes["s5"][0]
    crop = good.portrait.crop
    noise = np.random.default_rng(0).integers(0, 256, crop.shape, np.uint8)
    poor = {
        pb.REASON_TOO_SMALL: Probe(good.portrait, good.box, 12),
        pb.REASON_TOO_DARK: Probe(vision.assess(crop // 64), good.box, 84),
        pb.REASON_TOO_BLURRED: Probe(vision.assess(cv2.GaussianBlur(crop, (0, 0), 5)), good.box, 84),
        pb.REASON_UNCLEAR: Probe(vision.assess(noise), good.box, 84),
    }
    assert [(d.reason, d.HasField("person")) for d in engine.decide(poor.values())] == [(r, False) for r in poor]


def test_one_name_is_not_given_to_two_faces(filled, probes):
    (answer,) = filled().vote([RecognitionRequest([probes["s5"][4], probes["s5"][0], probes["s6"][0]])])
    assert sorted((d.candidates[0].score, d.person.name) for d in answer.decisions[:2])[1][1] == "s5"
    assert sorted(d.person.name for d in answer.decisions) == ["", "s5", "s6"]


def test_rates_set_thresholds_for_everyone_and_for_one_person(filled, probes):
    engine = filled(identify_rate=0.0001)
    engine.update("s5", {"false_alarm_rate": 0.1})
    assert [d.threshold for d in engine.decide([probes["s5"][0], probes["s6"][0]])] == pytest.approx([1, 4])
    assert engine.decide(probes["s5"][:1], claimed_name="s5")[0].threshold == pytest.approx(3)


@pytest.mark.parametrize("gate", [pb.GATE_KIND_NETWORK, pb.GATE_KIND_STATIC, pb.GATE_KIND_COUNTED])
def test_every_gate_names_the_enrolled_and_not_strangers(filled, probes, gate):
    engine, names = filled(), list(probes)
    known = [d.person.name == name for name in names[:10] for d in engine.decide(probes[name][3:], gate=gate)]
    strangers = [d.HasField("person") for name in names[10:] for d in engine.decide(probes[name], gate=gate)]
    assert np.mean(known) > 0.75
    assert np.mean(strangers) <= 0.02


class Blinded(CachedExpert):
    """Sees only noise in the faces marked for it."""

    marked = frozenset()

    def describe(self, faces):
        rows = super().describe(faces)
        noise = [
            np.random.default_rng(int(face.crop.sum())).permutation(row) for face, row in zip(faces, rows, strict=True)
        ]
        return np.where([[id(face) in self.marked] for face in faces], noise, rows)

    glance = describe


def test_feedback_silences_a_useless_expert_on_one_camera(filled, open_engine, probes, monkeypatch):
    def blind(expert):
        return Blinded(expert) if expert.name == "fisherface" else expert

    def weight(engine, camera, **asking):
        votes = [
            v for d in engine.decide([f for _, f in seen], camera=camera, all_votes=True, **asking) for v in d.votes
        ]
        return np.mean([vote.weight for vote in votes if vote.expert == "fisherface"])

    engine = filled(wrap=blind)
    seen = [(name, face) for name in list(probes)[:10] for face in probes[name][3:]][:50]
    monkeypatch.setattr(Blinded, "marked", {id(face.portrait) for _, face in seen})
    elsewhere = weight(engine, "hall")
    for (name, _), decision in zip(
        seen, engine.decide([f for _, f in seen], camera="door", all_votes=True), strict=True
    ):
        engine.feedback(decision.decision_id, name)
    assert weight(engine, "door") < 0.01
    assert weight(engine, "door", gate=pb.GATE_KIND_COUNTED) < 0.01
    assert weight(engine, "hall") == elsewhere > 0.05
    strangers = [face for name in list(probes)[10:] for face in probes[name]]
    assert np.mean([d.HasField("person") for d in engine.decide(strangers, camera="door")]) <= 0.02
    engine.close()
    assert weight(open_engine(wrap=blind), "door") < 0.01


def test_feedback_counts_once_and_outlives_a_restart(filled, open_engine, probes):
    engine = filled()
    (decision,) = engine.decide(probes["s5"][:1], camera="door")
    engine.close()
    engine = open_engine()
    for _ in range(30):
        engine.feedback(decision.decision_id, None)
    assert engine.decide(probes["s5"][:1], camera="door")[0].person.score == pytest.approx(
        decision.person.score - 0.05, abs=0.01
    )
    engine.feedback(decision.decision_id, "s5")
    assert engine.decide(probes["s5"][:1], camera="door")[0].person.score == pytest.approx(decision.person.score)


def test_retried_writes_are_harmless(filled, probes):
    engine = filled(people=3)
    assert engine.add("s1", probes["s1"][:4]).outcomes == [True, True, True, False]
    assert [engine.update("s1", {"name": "Ana"}, "first").name for _ in range(2)] == ["Ana", "Ana"]
    engine.forget("Ana", "second")
    engine.add("Ana", probes["s40"][:1])
    engine.forget("Ana", "second")
    assert engine.find("Ana").samples == 1


@pytest.mark.parametrize("with_embedder", [False, True])
def test_stopping_early_changes_few_decisions_and_asks_few_experts(filled, probes, request, with_embedder):
    engine = filled(embedder=request.getfixturevalue("models").embedder if with_embedder else None)
    faces = [face for own in probes.values() for face in own[3:6]]
    early, full = (engine.decide(faces, all_votes=all_votes) for all_votes in (False, True))
    assert np.mean([a.person.name != b.person.name for a, b in zip(early, full, strict=True)]) <= 0.03
    assert {len(decision.votes) for decision in full} == {len(engine.experts)}
    assert np.mean([len(decision.votes) for decision in early]) < len(engine.experts) / 2
    assert not any(decision.missing_experts for decision in early)


@pytest.mark.parametrize("kind", [None, *KINDS])
def test_strangers_stay_unknown_in_small_galleries_with_any_embedder(open_engine, probes, request, kind):
    if kind:
        request.getfixturevalue("shared")
    engine = open_engine(embedder=models_of(kind).embedder)
    names = list(probes)
    for size in (1, 3, 10):
        named, known = [], []
        for group in (names[at : at + size] for at in range(0, 12, size)):
            for name in group:
                engine.add(name, probes[name][:1])
            named += [d.HasField("person") for n in names if n not in group for d in engine.decide(probes[n][:3])]
            known += [d.person.name == name for name in group for d in engine.decide(probes[name][1:])]
            for name in group:
                engine.forget(name)
        assert np.mean(named) <= 0.02
        assert np.mean(known) > (0.8 if kind else 0.5)
