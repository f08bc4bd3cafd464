"""The rules of calibration, with the experts in this process."""

from contextlib import suppress

import numpy as np
import pytest

from facequorum import vision
from facequorum.server.calibration.screening import FACES_A_STRANGER
from facequorum.server.errors import ServiceError
from facequorum.v1 import calibration_pb2 as pb


def footage(probes, names, each=2):
    return [(name, probe) for name in names for probe in probes[name][-each:]]


def calibrate(engine, seen):
    return engine.calibrations.begin("door", [probe for _, probe in seen], [0] * len(seen))


def serving_as_strangers(engine, seen):
    images = {face.image for face in engine.calibrations.store.faces("door") if not face.resembles}
    return {name for name, probe in seen if vision.encode_crop(probe.portrait.crop) in images}


def on_disk(folder, probe):
    return vision.encode_crop(probe.portrait.crop)[500:540] in b"".join(p.read_bytes() for p in folder.glob("db*"))


def test_enrolled_people_never_serve_as_strangers_and_undoing_leaves_nothing(open_engine, probes, cast, tmp_path):
    engine, (known, newcomer, others) = open_engine(), cast
    for name in known:
        engine.add(name, probes[name][:2])
    seen, asked = footage(probes, [*known, newcomer, *others[:12]]), [probes[name][3] for name in known]
    before = [decision.person.score for decision in engine.decide(asked, camera="door")]
    assert calibrate(engine, seen) >= 4
    assert serving_as_strangers(engine, seen).isdisjoint(known)
    assert newcomer in serving_as_strangers(engine, seen)

    engine.add(newcomer, probes[newcomer][:2])
    assert engine.calibrations.statuses()[0].state == pb.CALIBRATION_STATE_WORKING
    engine.calibrations.catch_up()
    assert newcomer not in serving_as_strangers(engine, seen)
    assert engine.calibrations.statuses()[0].state == pb.CALIBRATION_STATE_READY
    there, elsewhere = (engine.decide([*asked, probes[newcomer][3]], camera=camera) for camera in ("door", "hall"))
    assert [decision.person.name for decision in there] == [*known, newcomer]
    assert all(a.candidates[0].score != b.candidates[0].score for a, b in zip(there, elsewhere, strict=True))
    strangers = engine.decide([face for name in others[12:] for face in probes[name]], camera="door")
    assert np.mean([decision.HasField("person") for decision in strangers]) <= 0.02

    engine.forget(newcomer)
    assert not any(on_disk(tmp_path, probe) for name, probe in seen if name == newcomer)
    assert engine.calibrations.statuses()[0].state == pb.CALIBRATION_STATE_READY
    assert engine.decide(probes[newcomer][3:4], camera="door")[0].person.name == ""
    assert any(on_disk(tmp_path, probe) for _, probe in seen)
    assert [engine.calibrations.undo("door") for _ in range(2)] == [True, False]
    assert not any(on_disk(tmp_path, probe) for _, probe in seen)
    assert [d.person.score for d in engine.decide(asked, camera="door")] == pytest.approx(before, abs=0.01)


def test_someone_forgotten_before_the_work_began_leaves_the_footage(open_engine, probes, cast, tmp_path):
    engine, (known, newcomer, others) = open_engine(), cast
    calibrate(engine, seen := footage(probes, [newcomer, *others[:10]]))
    for name in (*known, newcomer):
        engine.add(name, probes[name][:2])
    assert on_disk(tmp_path, seen[0][1])
    engine.forget(newcomer)
    assert [on_disk(tmp_path, probe) for _, probe in seen[:2]] == [False, False]


def test_too_little_footage_is_refused_and_the_earlier_calibration_stays(open_engine, probes, cast):
    engine, others = open_engine(), cast[2]
    calibrate(engine, footage(probes, others[:6]))
    for seen in (footage(probes, others[:2]), footage(probes, others[:1], 1) * 100):
        with pytest.raises(ServiceError, match="at least 10 faces"):
            calibrate(engine, seen)
    assert [each.faces for each in engine.calibrations.statuses()] == [12]
    calibrate(engine, footage(probes, others[:6]) + footage(probes, others[6:7], 1) * 100)
    assert [each.faces for each in engine.calibrations.statuses()] == [12 + FACES_A_STRANGER]


def test_a_failure_is_tried_again_before_the_footage_is_given_up(open_engine, probes, cast):
    def broken(*_):
        raise MemoryError

    engine, states = open_engine(), []
    calibrate(engine, footage(probes, cast[2][:6]))
    for _ in range(5):
        with suppress(ServiceError):
            engine.calibrations.catch_up(broken)
        states += [(each.state, each.faces) for each in engine.calibrations.statuses()]
    assert states == [(pb.CALIBRATION_STATE_WORKING, 12)] * 4 + [(pb.CALIBRATION_STATE_FAILED, 0)]
