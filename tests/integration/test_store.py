"""What is kept about people, on SQLite and on PostgreSQL alike. The experts run in this process."""

import hashlib
import lzma
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from facequorum.committee.feedback import WINDOW, FeedbackRecord
from facequorum.server.errors import ServiceError
from facequorum.server.gateway.services.status import StatusService
from facequorum.server.recognition.requests import EnrolmentRequest, NewSample
from facequorum.server.store import ChallengeStore, Database, DecisionStore, Key, KeyStore, Record, Scope, challenges
from facequorum.server.store.backups import back_up, restore
from facequorum.server.store.calibrations import StoredFace
from facequorum.server.store.schema import metadata

RELEASED = Path(__file__).parents[1] / "data/stores/0.1.0.db.xz"
"""Written by version 0.1.0, from ORL faces (AT&T Laboratories Cambridge)."""


def rows(database):
    with database.snapshot() as db:
        return {
            table.name: db.execute(table.select().order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
        }


def holding(database, text):
    return {name for name, found in rows(database).items() if text in str(found)}


def deeds(engine):
    return [(entry.actor, entry.action) for entry in engine.gallery.audit.entries()]


def key(name):
    return Key(f"id-{name}", name, 1, 0.0, name.encode())


def test_migrations_build_the_schema_and_leave_a_newer_store_alone(place):
    with closing(Database(place)) as database, database.transaction() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
        db.execute(sa.text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(ServiceError, match="newer"):
        Database(place)


def test_a_released_store_opens_whole(tmp_path, open_engine, probes):
    (place := tmp_path / "db").write_bytes(lzma.decompress(RELEASED.read_bytes()))
    with closing(sqlite3.connect(place)) as db:
        tables = ("people", "samples", "templates", "receipts", "decisions", "lessons", "keys")
        before = {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in tables}
    Database(place).close()
    before["receipts"] = [(hashlib.sha256(own.encode()).hexdigest(), *rest) for own, *rest in before["receipts"]]
    with closing(sqlite3.connect(place)) as db:
        for name, old in before.items():
            assert old == [row[: len(old[0])] for row in db.execute(f"SELECT * FROM {name}")]
    engine = open_engine(place)
    found = [(person.name, person.samples, person.false_alarm_rate, person.expires) for person in engine.people()]
    assert found == [("Zoë", 2, 0, 0), ("s6", 1, 0, 0), ("李明", 1, 0.05, 0)]
    assert engine.names([probes[name][0] for name in ("s5", "s6", "s1", "s40")]) == ["Zoë", "s6", "李明", ""]
    assert [each.digest for each in KeyStore(engine.database).all()] == [hashlib.sha256(b"fq_released").digest()]
    assert [each.liveness_mode for each in KeyStore(engine.database).all()] == [0]
    assert len(DecisionStore(engine.database).feedback(Scope("door"))) == 1
    engine.forget("Zoë")
    assert [person.name for person in engine.people()] == ["s6", "李明"]


def test_a_keys_mode_and_its_challenges_are_shared_by_gateways_and_run_out(place, monkeypatch):
    with closing(Database(place)) as first, closing(Database(place)) as second:
        KeyStore(first).put(key("door"))
        KeyStore(first).set_liveness_mode("door", 4)
        assert [each.liveness_mode for each in KeyStore(second).all()] == [4]
        one, other = ChallengeStore(first), ChallengeStore(second)
        monkeypatch.setattr(challenges, "MAX_OPEN", 2)
        taken, late = one.add("door", [1, 2]), one.add("door", [2, 1])
        with pytest.raises(ServiceError, match="2 challenges open"):
            other.add("door", [1, 2])
        assert [other.take(taken, "gate"), other.take(taken, "door"), one.take(taken, "door")] == [None, [1, 2], None]
        assert [one.use_photos([b"a", b"a"]), other.use_photos([b"b", b"a"]), one.use_photos([b"b"])] == [1, 0, 1]
        later = time.time() + challenges.PHOTO_LIFE + 1
        monkeypatch.setattr(time, "time", lambda: later)
        assert one.take(late, "door") is None
        one.add("door", [1, 2])
        assert (len(rows(first)["challenges"]), rows(first)["challenge_photos"]) == (1, [])


def test_a_life_from_enrolment_to_expiry(place, open_engine, probes, monkeypatch):
    engine, soon, face = open_engine(place), time.time() + 1000, probes["s5"][0]
    samples = [NewSample.of(probe, bytes([index])) for index, probe in enumerate(probes["s5"][:2])]
    engine.add("s6", probes["s6"][:1])
    ana = engine.enroll_all(
        [EnrolmentRequest("Ana", samples, details={"consent": "Signed form", "expires": soon})], "desk"
    )[0].person
    with pytest.raises(ServiceError, match="Only an admin"):
        engine.enroll_all([EnrolmentRequest("Ana", samples, details={"expires": 0})], may_amend=False)
    with pytest.raises(ServiceError, match="already named"):
        engine.update("Ana", {"name": "s6"})
    engine.feedback(engine.decide([face], camera="door")[0].decision_id, "Ana")
    engine.close()

    engine = open_engine(place)
    export = engine.export("Ana", "clerk")
    assert (export.person, export.samples) == (ana, [sample.stored for sample in samples])
    assert (set(export.templates), [camera for *_, camera in export.sightings]) == (set(engine.experts), ["door"])
    assert [entry.action for entry in export.audit] == ["enrolled", "exported"]
    assert len(DecisionStore(engine.database).feedback(Scope("door"))) == 1
    assert engine.names([face]) == ["Ana"]
    assert {"people", "samples", "templates", "decisions"} < holding(engine.database, ana.id)

    purged = []
    monkeypatch.setattr(engine.calibrations, "purge", purged.append)
    monkeypatch.setattr(time, "time", lambda: soon)
    assert engine.names([face]) == [""]
    engine.erase_expired()
    assert purged == [ana]
    engine.flush()
    assert (holding(engine.database, ana.id), holding(engine.database, "Signed form")) == ({"audit"}, set())
    if engine.database.shared:
        with engine.database.snapshot() as db:
            assert db.scalar(sa.text("SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'samples'")) == 1
    assert deeds(engine) == [("owner", "enrolled"), ("desk", "enrolled"), ("clerk", "exported"), ("server", "expired")]


def test_a_flood_of_one_keys_answers_displaces_no_admins_and_shows_what_it_did(place, open_engine):
    engine = open_engine(place)
    store, status = DecisionStore(engine.database), StatusService(engine, None, None, None)
    KeyStore(engine.database).put(Key("id", "kiosk", 1, 0, b""))
    for number, key_id in enumerate(["", "revoked", *["id"] * (WINDOW + 1)]):
        answer = FeedbackRecord(time.time(), {}, {"convnet": 1, "egm": -1} if key_id else {}, False)
        store.put_feedback(Record(str(number), 0, "door", key_id, "", "", False, b""), answer, None, key_id)
    shown = [(each.key_name, each.answers, set(each.lowered_trust)) for each in status._feedback(None)]
    assert shown == [("", 1, set()), ("kiosk", WINDOW, {"egm"})]
    assert engine.trust("door", "id")["egm"] < engine.trust("door", "other")["egm"] == 1
    assert (engine.feedback_cache.reset("door"), engine.trust("door", "id")["egm"]) == (WINDOW + 2, 1)


def test_the_journal_is_emptied_once_another_program_stops_reading(tmp_path, open_engine, probes):
    engine = open_engine(tmp_path / "db")
    engine.add("Forgotten", probes["s5"][:1])
    with engine.database.snapshot() as db:
        db.exec_driver_sql("PRAGMA busy_timeout = 0")  # for the pool's one connection, so that the test need not wait
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM people").fetchall()
        engine.forget("Forgotten")
        assert b"Forgotten" in (tmp_path / "db-wal").read_bytes()
    engine.flush()
    assert not any(b"Forgotten" in path.read_bytes() for path in tmp_path.glob("db*"))


def test_a_live_restore_brings_back_nobody_forgotten_and_no_revoked_key(place, open_engine, probes, tmp_path):
    engine, file = open_engine(place), tmp_path / "backup"
    keys, faces = KeyStore(engine.database), [probes[name][0] for name in ("s1", "s5", "s6", "s40")]
    for name, face in zip(("Kept", "Forgotten", "Renamed"), faces, strict=False):
        engine.add(name, [face])
    keys.put(key("revoked"))
    engine.decide(faces)
    engine.flush()
    engine.calibrations.store.put("door", [StoredFace(0, 0, 84, b"a passer-by")])
    with closing(Database(place)) as other:
        assert back_up(other, file) == 3
        assert file.stat().st_mode & 0o077 == 0
        engine.calibrations.store.delete("door")
        assert not restore(other, file, True).calibrations_dropped
        assert holding(other, "a passer-by") == {"calibration_faces"}
        engine.calibrations.store.delete("door")
        saved, forgotten = file.read_bytes(), engine.find("Forgotten")
        engine.forget("Forgotten")
        engine.update("Renamed", {"name": "Other"})
        engine.add("Later", faces[3:])
        keys.delete("revoked")
        keys.put(key("newer"))
        (damaged := tmp_path / "damaged").write_bytes(saved[: len(saved) // 2])
        before = rows(other)
        for cause, refused in {
            "never overwrites": lambda: back_up(other, file),
            "--replace": lambda: restore(other, file, False),
            "damaged": lambda: restore(other, damaged, True),
            "not a FaceQuorum backup": lambda: restore(other, RELEASED, True),
        }.items():
            with pytest.raises(ServiceError, match=cause):
                refused()
        assert rows(other) == before
        restored = restore(other, file, True)
    assert (restored.people, restored.left_out, file.read_bytes() == saved) == (2, 1, True)
    assert (restored.calibrations_dropped, holding(engine.database, "a passer-by")) == (True, set())
    assert engine.names(faces) == ["Kept", "", "Renamed", ""]
    assert (holding(engine.database, forgotten.id), [each.name for each in keys.all()]) == ({"audit"}, ["newer"])
    assert not any(b"Forgotten" in path.read_bytes() for path in tmp_path.glob("db*"))
    engine.add("Next", faces[3:])
    assert [action for _, action in deeds(engine)[-3:]] == ["made_key", "restored", "enrolled"]


def test_a_backup_moves_a_store_to_postgresql_and_carries_who_was_forgotten(postgres, open_engine, probes, tmp_path):
    engine = open_engine(tmp_path / "db")
    for name in ("s5", "s6"):
        engine.add(name, probes[name][:1])
    KeyStore(engine.database).put(key("door"))
    back_up(engine.database, tmp_path / "older")
    engine.forget("s6")
    engine.feedback(engine.decide(probes["s5"][:1])[0].decision_id, "s5")
    back_up(engine.database, tmp_path / "newer")
    with closing(Database(postgres.new_database())) as moved:
        restore(moved, tmp_path / "newer", False)
        assert rows(moved) | {"audit": []} == rows(engine.database) | {"audit": []}
        assert restore(moved, tmp_path / "older", True).left_out == 1


def test_a_gateway_that_has_missed_many_changes_catches_up(postgres, open_engine, probes):
    busy, idle = map(open_engine, [postgres.new_database()] * 2)
    people = list(probes)[:7]
    for name in people[:6]:
        busy.add(name, probes[name][:1])
    faces = [probes[name][0] for name in people]
    assert idle.names(faces) == [*people[:6], ""]
    for name in people[:3]:
        busy.forget(name)
    for old, new in [(people[3], "spare"), (people[4], people[3]), ("spare", people[4])]:
        busy.update(old, {"name": new})
    busy.add(people[0], faces[6:])
    assert idle.names(faces) == ["", "", "", people[4], people[3], people[5], people[0]]
    assert idle.find(people[3]) == busy.find(people[3])
    scores = [[d.candidates[0].score for d in each.decide(faces)] for each in (idle, busy)]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)
