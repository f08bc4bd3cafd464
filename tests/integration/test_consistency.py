"""Recognition beside writers, other gateways and failing experts. The experts run in this process."""

import asyncio
import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from facequorum.experts import specs
from facequorum.experts.matching.normalisation import LIMIT
from facequorum.server.errors import ServiceError
from facequorum.server.gateway.recent_faces import RecentFaces
from facequorum.server.gateway.services.console import ConsoleService
from facequorum.server.recognition import gallery as gallery_module
from facequorum.server.recognition.requests import RecognitionRequest
from facequorum.server.search.pool import Failure
from facequorum.server.store import DecisionStore, Scope
from facequorum.server.store.calibrations import StoredFace
from facequorum.v1 import calibration_pb2, console_pb2
from facequorum.v1 import committee_pb2 as pb

PATIENCE = 60
"""Only a call that would have waited for ever takes this long."""


@pytest.fixture
def elsewhere():
    """Runs a function on another thread, and gives its future."""
    pool = ThreadPoolExecutor(4)
    yield pool.submit
    pool.shutdown(wait=False)


def enrol(engine, probes, *names):
    for name in names:
        engine.add(name, probes[name][:2])
    return engine


@contextmanager
def stuck(engine, elsewhere, method, work):
    """While the block runs, `work` is in the middle of a call to that method of an expert."""
    reached, release, threads = threading.Event(), threading.Event(), []

    def intercept(_, called):
        if called == method and threading.get_ident() in threads:
            reached.set()
            release.wait(2 * PATIENCE)

    engine.pool.intercept = intercept
    running = elsewhere(lambda: threads.append(threading.get_ident()) or work())
    try:
        assert reached.wait(PATIENCE)
        yield running
    finally:
        release.set()
    running.result(PATIENCE)


def calibrated(engine, probes, names):
    footage = [probe for name in names for probe in probes[name][-2:]]
    engine.calibrations.begin("door", footage, [0] * len(footage))
    engine.calibrations.catch_up()
    return engine


def test_a_request_id_is_for_one_change(place, open_engine, probes):
    engine = enrol(open_engine(place), probes, "s1", "s5", "s6")
    engine.forget("s1", "r")
    engine.update("s5", {"name": "Ana"}, "u")
    for reused in (
        lambda: engine.forget("s6", "r"),
        lambda: engine.forget("s6", "u"),
        lambda: engine.update("s6", {"name": "Ben"}, "r"),
        lambda: engine.update("s6", {"name": "Ben"}, "u"),
        lambda: engine.update("s5", {"name": "Anna"}, "u"),
    ):
        with pytest.raises(ServiceError, match="used for another change"):
            reused()
    assert [person.name for person in engine.people()] == ["Ana", "s6"]
    engine.forget("Ana")
    with pytest.raises(ServiceError, match="forgotten since"):
        engine.update("s5", {"name": "Ana"}, "u")
    with engine.database.snapshot() as db:  # with the id itself, a guess at the forgotten name could be tested
        kept = set(db.exec_driver_sql("SELECT request_id FROM receipts").scalars())
    assert kept == {hashlib.sha256(own).hexdigest() for own in (b"r", b"u")}


def test_votes_and_renames_go_on_during_a_background_search(open_engine, probes, elsewhere):
    engine, face = enrol(open_engine(), probes, "s1", "s5", "s6", "s40"), probes["s5"][0]
    with stuck(
        engine, elsewhere, "scan", lambda: engine.recogniser.top_matches(engine.gallery.read(), [face.portrait])
    ):
        elsewhere(engine.update, "s5", {"name": "Ana"}).result(PATIENCE)
        assert elsewhere(engine.names, [face], all_votes=True).result(PATIENCE) == ["Ana"]


def test_a_gateway_follows_while_another_has_the_writer_lock(place, open_engine, probes, elsewhere):
    busy, other = open_engine(place), open_engine(place)
    console = ConsoleService(other, None, None, RecentFaces(False, {}.keys))
    enrol(busy, probes, "s1", "s5")
    with stuck(busy, elsewhere, "make_templates", lambda: busy.add("s6", probes["s6"][:1])):
        assert elsewhere(other.names, probes["s5"][:1]).result(PATIENCE) == ["s5"]
        assert len(elsewhere(other.people).result(PATIENCE)) == 2
        listing = console.ListDecisions(console_pb2.ListDecisionsRequest(), None)
        assert len(elsewhere(asyncio.run, listing).result(PATIENCE).decisions) == 1


def test_a_very_large_change_is_loaded_beside_the_votes(open_engine, probes, monkeypatch):
    monkeypatch.setattr(gallery_module, "LOAD_BATCH", 2)
    busy, other = open_engine(), open_engine()
    enrol(busy, probes, "s1", "s5", "s6")
    faces = [probes[name][0] for name in ("s1", "s5", "s6")]
    assert other.names(faces) == ["s1", "s5", ""]
    assert other.vote([RecognitionRequest(faces[2:], claimed_name="s6")])[0].code == "UNAVAILABLE"
    other.gallery.load_remaining()
    assert other.names(faces) == ["s1", "s5", "s6"]


def test_a_vote_under_way_never_takes_a_newcomer_for_the_slots_last_owner(open_engine, probes, elsewhere):
    engine = enrol(open_engine(), probes, "s1", "s5", "s6")
    gone = engine.find("s5")
    slot = engine.gallery.snapshot.index.entries[gone.id].slot
    with stuck(engine, elsewhere, "scan", lambda: engine.decide(probes["s40"][:1])) as vote:
        engine.forget("s5")
        enrol(engine, probes, "s40")
        assert engine.gallery.snapshot.index.entries[engine.find("s40").id].slot == slot
    assert {candidate.name for candidate in vote.result()[0].candidates} == {"s1", "s6"}


def test_someone_forgotten_during_a_vote_is_not_in_its_record(open_engine, probes, elsewhere):
    engine = enrol(open_engine(), probes, "s1", "s5", "s6")
    gone = engine.find("s5")
    with stuck(engine, elsewhere, "score", lambda: engine.decide(probes["s5"][:1], all_votes=True)) as vote:
        engine.forget("s5")
    engine.decisions.flush()
    record = DecisionStore(engine.database).get(vote.result()[0].decision_id)
    assert engine.find("s1").id in record.people
    assert gone.id not in record.people + record.accepted


def test_a_forget_and_the_periodic_flush_may_scrub_at_once(open_engine, elsewhere, monkeypatch):
    decisions, blanked = open_engine().decisions, []
    monkeypatch.setattr(DecisionStore, "blank", lambda _, people: (time.sleep(0.2), blanked.extend(people)))
    decisions.note_removed(["gone"])
    for running in [elsewhere(decisions.scrub) for _ in range(2)]:
        running.result(PATIENCE)
    assert blanked == ["gone"]


def test_a_vote_under_way_outlives_its_cameras_calibration(open_engine, probes, elsewhere, cast):
    engine = calibrated(enrol(open_engine(), probes, *cast[0]), probes, cast[2][:8])
    with stuck(engine, elsewhere, "scan", lambda: engine.decide(probes[cast[0][0]][:1], camera="door")) as vote:
        engine.calibrations.undo("door")
    assert (vote.result()[0].person.name, vote.result()[0].missing_experts) == (cast[0][0], [])


def test_without_experts_an_enrolment_is_not_taken_as_checked(open_engine, probes):
    engine = enrol(open_engine(), probes, "s1", "s5")
    engine.pool.intercept = lambda *_: Failure.LATE
    with pytest.raises(ServiceError, match="Too few experts") as caught:
        engine.add("Impostor", probes["s5"][2:3])
    assert (caught.value.code, len(engine.people())) == ("UNAVAILABLE", 2)


def test_an_expert_without_someones_template_is_missing_until_it_has_made_it(open_engine, probes, elsewhere):
    engine, faces = enrol(open_engine(), probes, "s1", "s6"), probes["s5"][:1]
    engine.pool.intercept = lambda *call: call == ("svm", "make_templates") and Failure.RAISED
    enrol(engine, probes, "s5")
    (result,) = engine.vote([RecognitionRequest(faces, all_votes=True)])
    assert (result.decisions[0].person.name, result.terms.missing_experts) == ("s5", ["svm"])
    assert min(score for ballot in result.polls[0].ballots for score in ballot.scores) >= -LIMIT
    with engine.gallery.writer_lock(), pytest.raises(ServiceError, match="svm"):  # trying again takes no lock
        elsewhere(engine.backfill).result(PATIENCE)
    engine.pool.intercept = lambda *_: None
    engine.backfill()
    (decision,) = engine.decide(faces, all_votes=True)
    assert (decision.missing_experts, {v.expert: v.choice.name for v in decision.votes}["svm"]) == ([], "s5")


def test_an_awaited_expert_is_missing_and_then_joins_as_if_it_had_been_there(open_engine, probes, background, models):
    engine, faces = enrol(open_engine(awaited=["embedding"]), probes, "s1", "s5", "s6"), probes["s5"][3:5]
    for step in (lambda: engine.add_expert(specs(background, models.embedder)["embedding"]), engine.backfill):
        assert [(d.person.name, d.missing_experts) for d in engine.decide(probes["s5"][:1])] == [("s5", ["embedding"])]
        step()
        engine.load_replica(engine.pool)
    fresh = open_engine(embedder=models.embedder)
    for ours, theirs in zip(engine.decide(faces), fresh.decide(faces), strict=True):
        assert (ours.missing_experts, [v.expert for v in ours.votes]) == ([], [v.expert for v in theirs.votes])
        assert ours.person.score == pytest.approx(theirs.person.score, abs=0.01)


def test_feedback_counts_even_if_a_vote_was_reading_the_old_feedback(open_engine, probes, elsewhere, monkeypatch):
    engine = enrol(open_engine(), probes, "s1", "s5")
    (decision,) = engine.decide(probes["s5"][:1], camera="door")
    read, has_read, release = DecisionStore.feedback, threading.Event(), threading.Event()

    def slow_read(store, camera):
        found = read(store, camera)
        has_read.set()
        release.wait(PATIENCE)
        return found

    monkeypatch.setattr(DecisionStore, "feedback", slow_read)
    engine.feedback_cache.invalidate()
    vote = elsewhere(engine.decide, probes["s5"][:1], camera="door")
    assert has_read.wait(PATIENCE)
    engine.feedback(decision.decision_id, None)
    release.set()
    vote.result(PATIENCE)
    assert engine.feedback_cache.stats(Scope("door"), engine.experts).threshold_offset > 0


def test_a_rename_on_another_gateway_leaves_calibrations_in_force(open_engine, probes, cast):
    engine = calibrated(enrol(open_engine(), probes, *cast[0]), probes, cast[2][:8])
    open_engine().update(cast[0][0], {"name": "Ana", "consent": "Signed"})
    assert engine.names(probes[cast[0][0]][:1], camera="door") == ["Ana"]
    assert [each.state for each in engine.calibrations.statuses()] == [calibration_pb2.CALIBRATION_STATE_READY]


def test_an_export_has_what_calibrations_hold_about_the_person(open_engine, probes, cast):
    name, other, _ = cast[0]
    engine = calibrated(enrol(open_engine(), probes, *cast[0]), probes, cast[2][:8])
    footage = [StoredFace(at, at, 84, own.encode(), engine.find(own).id) for at, own in enumerate([name, other])]
    engine.calibrations.store.put("hall", footage)
    door, hall = engine.export(name).cameras
    assert (door.camera, set(door.templates)) == ("door", set(engine.experts))
    assert (hall.camera, hall.templates, hall.faces) == ("hall", {}, footage[:1])


def test_someone_who_has_expired_is_gone_before_they_can_be_erased(open_engine, probes, monkeypatch):
    engine, soon = enrol(open_engine(), probes, "s1", "s5", "s6"), time.time() + 100
    engine.update("s5", {"expires": soon})
    monkeypatch.setattr(time, "time", lambda: soon)
    expired, other = engine.decide([probes["s5"][0], probes["s6"][0]])
    assert (expired.reason, {each.name for each in expired.candidates}) == (pb.REASON_UNKNOWN, {"s1", "s6"})
    assert (other.person.name, [person.name for person in engine.people()]) == ("s6", ["s1", "s6"])
    assert engine.vote([RecognitionRequest(probes["s5"][:1], claimed_name="s5")])[0].code == "NOT_FOUND"
    assert len(engine.gallery.store.everyone()) == 3
    assert engine.add("s5", probes["s5"][:1]).person.samples == 1  # the name is free for a new enrolment
