"""What enrolment refuses, and what the review of the gallery finds."""

import lzma
import threading
from dataclasses import replace
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import pytest

from facequorum import vision
from facequorum.client.batching import enrolment_batches
from facequorum.server.errors import ServiceError
from facequorum.server.recognition import comparison
from facequorum.server.recognition.requests import EnrolmentRequest, NewSample, Probe
from facequorum.server.search.pool import Failure
from facequorum.v1 import committee_pb2 as pb

ANA, BEN, CAI = "s5", "s1", "s40"


@pytest.fixture(params=["SFace", "no models"])
def engine(request, open_engine):
    return open_engine(embedder=request.getfixturevalue("models").embedder if request.param == "SFace" else None)


def codes(enrolment):
    return [getattr(outcome, "code", outcome) for outcome in enrolment.outcomes]


def request_for(name, probes):
    return EnrolmentRequest(name, [NewSample.of(probe, str(id(probe)).encode()) for probe in probes])


def findings(engine):
    engine.reviewer.catch_up()
    names = {person.id: person.name for person in engine.people()}
    found = engine.reviewer.store.all()
    return sorted((sorted(names[p] for p in (f.person_id, f.other_id) if p), f.photos) for f in found)


def calls_to(engine):
    calls = []
    engine.pool.intercept = lambda expert, method: calls.append((expert, method))
    return calls


def test_people_pass_and_impostors_do_not(engine, probes):
    names = list(probes)
    honest = [codes(engine.add(name, probes[name][:2])) for name in names[:10]]
    renamed, strangers = [], []
    for name in names[:10]:
        renamed += codes(added := engine.add("Again", probes[name][2:3]))
        if added.person:
            engine.forget("Again")
    for name, stranger in zip(names[:10], names[10:], strict=False):
        honest.append(codes(engine.add(name, probes[name][3:5])))
        strangers += codes(engine.add(name, probes[stranger][:1]))
    has_sface = "embedding" in engine.experts
    assert np.mean([own == [False, False] for own in honest]) >= 0.95
    assert renamed.count("ALREADY_ENROLLED") >= (10 if has_sface else 7)
    assert strangers.count("DIFFERENT_PERSON") >= (9 if has_sface else 5)


def test_a_batch_is_checked_against_itself(open_engine, models, probes):
    engine, ana, ben, cai = open_engine(embedder=models.embedder), probes[ANA], probes[BEN], probes[CAI]
    tie = engine.add("Ana", [ana[0], ben[0], ben[0]])
    assert (codes(tie), tie.person) == (["MIXED_PEOPLE"] * 3, None)
    assert codes(engine.add("Ana", [*ana[:2], *ben[:2]])) == ["MIXED_PEOPLE"] * 4
    assert codes(engine.add("Ana", [ben[0], ana[0], cai[0], ana[1]])) == ["DIFFERENT_PERSON", False] * 2
    assert codes(engine.add("Ana", [*ben[:5], ana[2]])) == ["DIFFERENT_PERSON"] * 5 + [False]
    assert codes(engine.add("Ben", [ana[3], ben[0]])) == ["ALREADY_ENROLLED", False]
    twice = engine.enroll_all([request_for(name, [face]) for name, face in [("Cai", cai[0]), ("Kai", cai[1])]])
    assert [*map(codes, twice)] == [[False], ["ALREADY_ENROLLED"]]
    assert codes(engine.add("Ana", ben[1:2], force=True)) == [False]


def test_a_picture_belongs_to_one_name_whatever_its_score(place, open_engine, probes):
    engine, first = open_engine(place), NewSample.of(probes[ANA][0], b"file")
    same_file = NewSample.of(probes[BEN][0], b"file")
    same_crop = replace(NewSample.of(probes[CAI][0], b"copy"), stored=replace(first.stored, digest=b"copy"))
    requests = [EnrolmentRequest(name, [each]) for name, each in zip("ABC", (first, same_file, same_crop), strict=True)]
    assert [*map(codes, engine.enroll_all(requests))] == [[False], ["ALREADY_ENROLLED"], ["ALREADY_ENROLLED"]]
    for sample in (same_file, same_crop):
        assert 'picture is already enrolled as "A"' in engine.enroll("B", [sample]).outcomes[0].message
    assert codes(engine.enroll("B", [same_file], force=True)) == [False]


def test_a_smudged_lens_is_refused_with_advice(open_engine, probes):
    engine, rng = open_engine(), np.random.default_rng(0)
    smudged = []
    for own in probes.values():  # a camera's noise hides the blur from the veto
        crop = cv2.GaussianBlur(own[0].portrait.crop, (0, 0), 7 * vision.geometry.FACE_WIDTH / 100)
        crop = (crop + rng.normal(0, 2, crop.shape[:2])[..., None]).clip(0, 255).astype(np.uint8)
        smudged.append(Probe(vision.assess(crop, 100), own[0].box, 100))
    smudged = [probe for probe in smudged if not probe.veto]
    assert len(smudged) >= 5
    refusals = engine.add("Ana", smudged).outcomes
    assert {(r.code, r.reason, "clean the lens" in r.message) for r in refusals} == {
        ("POOR_FACE", pb.REASON_TOO_BLURRED, True)
    }
    assert codes(engine.add("Ana", smudged[:1], force=True)) == [False]


def test_a_call_makes_one_comparison_with_few_earlier_photos(open_engine, probes, monkeypatch):
    engine, sizes = open_engine(), []
    engine.add(ANA, probes[ANA][:7], force=True)
    compare = engine.pool.cross_scores
    monkeypatch.setattr(engine.pool, "cross_scores", lambda e, faces: sizes.append(len(faces)) or compare(e, faces))
    engine.add(BEN, probes[BEN][:1])
    engine.add(ANA, probes[ANA][:7])
    assert sizes == []
    engine.enroll_all([request_for(ANA, probes[ANA][7:8]), request_for(CAI, probes[CAI][:2])])
    assert sizes == [3 + 1 + 2]


def test_many_faces_are_compared_in_parts(open_engine, probes, monkeypatch):
    engine, faces = open_engine(), [own[0].portrait for own in probes.values()][:7]
    whole = comparison.compare(engine.gallery.snapshot.index, engine.fusion, faces)
    monkeypatch.setattr(comparison, "_PAIRS_AT_ONCE", 21)
    parts = comparison.compare(engine.gallery.snapshot.index, engine.fusion, faces)
    assert np.allclose(whole, parts, atol=1e-4)


def test_an_import_is_divided_between_people():
    pairs = [(name, number) for name, count in {"a": 31, "b": 3, "c": 40, "d": 2}.items() for number in range(count)]
    batches = list(enrolment_batches(pairs))
    assert ([len(batch) for batch in batches], [*chain(*batches)]) == ([31, 3, 32, 10], pairs)


@pytest.mark.parametrize("fault", ["duplicate", "wrong photo"])
def test_a_forced_mistake_costs_the_others_little(engine, probes, fault):
    names = list(probes)
    before, after = [], []
    for victim, *others in (names[:2], names[2:5], names[5:15]):
        for name in (victim, *others):
            engine.add(name, probes[name][:2], force=True)
        faces, truth = zip(*((face, name) for name in others for face in probes[name][2:]), strict=True)
        before += list(np.equal(engine.names(faces), truth))
        engine.add(*(("Again", probes[victim][2:3]) if fault == "duplicate" else (victim, probes[CAI][:1])), force=True)
        after += list(np.equal(engine.names(faces), truth))
        for person in engine.people():
            engine.forget(person.name)
    assert np.mean(before) > 0.6
    assert np.mean(after) >= np.mean(before) - 0.02


def test_the_review_finds_mistakes_and_keeps_them_until_someone_is_forgotten(place, open_engine, models, probes):
    engine, ana, ben = open_engine(place, models.embedder), probes[ANA], probes[BEN]
    engine.add("Ana", ana[:2])
    engine.add("Ana", ana[2:3])
    engine.add("Cai", probes[CAI][:2], force=True)
    engine.add("Anna", ana[3:4], force=True)
    engine.add("Ben", [ben[0], probes[CAI][2], ben[1]], force=True)
    engine.add("Mixed", [probes["s13"][0], probes[list(probes)[-2]][0]], force=True)
    assert engine.reviewer.waiting() == 4
    expected = [(["Ana", "Anna"], ()), (["Ben"], (2,)), (["Mixed"], (1, 2))]
    assert findings(engine) == expected
    engine.close()

    engine = open_engine(place, models.embedder)
    calls = calls_to(engine)
    assert (findings(engine), calls) == (expected, [])
    assert [len(engine.export(name).findings) for name in ("Ana", "Anna", "Ben", "Cai")] == [1, 1, 1, 0]
    assert codes(engine.add("Mixed", probes["s13"][1:2])) == [False]
    engine.forget("Ana")
    engine.forget("Ben")
    assert findings(engine) == [(["Mixed"], (2,))]


def test_a_released_gallery_is_reviewed_and_again_when_it_gains_the_embedder(tmp_path, open_engine, models):
    (tmp_path / "db").write_bytes(lzma.decompress((Path(__file__).parents[2] / "data/stores/0.1.0.db.xz").read_bytes()))
    for embedder in (None, models.embedder):
        engine = open_engine(embedder=embedder)
        assert (engine.reviewer.waiting(), findings(engine), engine.reviewer.waiting()) == (3, [], 0)
        stored = engine.gallery.store.samples(engine.find("s6").id)[0]
        assert engine.gallery.store.owners([replace(stored, digest=b"copy")]) == ["s6"]
        engine.close()


def test_writers_go_on_during_a_review(open_engine, probes):
    engine, finished = open_engine(), []
    engine.add("Ana", probes[ANA][:2])
    engine.add("Anna", probes[ANA][:2], force=True)

    def forget_meanwhile(_, method):
        if method == "cross_scores" and not finished:
            (writer := threading.Thread(target=engine.forget, args=["Anna"])).start()
            writer.join(60)
            finished.append(not writer.is_alive())

    engine.pool.intercept = forget_meanwhile
    assert (findings(engine), finished) == ([], [True])


def test_a_review_that_fails_is_made_again(open_engine, probes):
    engine = open_engine()
    for name in ("Ana", "Anna"):
        engine.add(name, probes[ANA][:2], force=True)
    engine.pool.intercept = lambda *_: Failure.DIED
    with pytest.raises(ServiceError, match="Too few experts"):
        engine.reviewer.catch_up()
    calls_to(engine)
    assert findings(engine) == [(["Ana", "Anna"], ())]
