"""Backups and restores that are killed, and people who were forgotten under another id."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

from facequorum.server.errors import ServiceError
from facequorum.server.store import AuditLog, Database, audit
from facequorum.server.store.backups import back_up, restore
from facequorum.server.store.people import erase
from facequorum.server.store.schema import people
from tools.testkit.processes import COMMAND

SIGNALLED = """
import os, sys
from facequorum.cli import main
from facequorum.server.store import backups

number, owner, name = int(sys.argv.pop()), eval(sys.argv.pop()), sys.argv.pop()
setattr(owner, name, lambda *_, **__: os.kill(os.getpid(), number))
main()
"""
"""The command line, which sends itself a signal on reaching the function that its last arguments name."""


@pytest.fixture
def database(tmp_path):
    (tmp_path / "data").mkdir()
    with closing(Database(tmp_path / "data/facequorum.db")) as database:
        yield database


def enrol(database, person_id, name):
    with database.transaction() as db:
        db.execute(people.insert().values(id=person_id, name=name, false_alarm_rate=0))
        audit.record(db, "", "enrolled", person_id)


def forget(database, person_id):
    with database.transaction() as db:
        erase(db, person_id)
        audit.record(db, "", "forgot", person_id)


def names(database):
    with database.snapshot() as db:
        return set(db.scalars(sa.select(people.c.name)))


def copies(folder):
    """The files outside the data folder that hold Xenia."""
    found = (path for path in folder.rglob("*") if path.is_file() and b"Xenia" in path.read_bytes())
    return {path.name for path in found if path.parent.name != "data"}


@pytest.mark.parametrize(
    ("command", "place", "number"),
    [
        (["backup", "second"], ["fsync", "os"], signal.SIGKILL),
        (["backup", "second"], ["save_as", "backups"], signal.SIGTERM),
        (["restore", "first", "--replace"], ["_merge_keys", "backups"], signal.SIGKILL),
    ],
)
def test_a_killed_command_leaves_no_copy(database, tmp_path, command, place, number):
    enrol(database, "x", "Xenia")
    back_up(database, tmp_path / "first")
    enrol(database, "y", "Yann")
    arguments = [sys.executable, "-c", SIGNALLED, *command, "--data", "data", *place, str(number.value)]
    assert subprocess.run(arguments, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}).returncode == -number
    assert (copies(tmp_path), names(database)) == ({"first"}, {"Xenia", "Yann"})


def test_without_unnamed_files_the_next_backup_clears_a_killed_ones_draft(database, tmp_path, monkeypatch):
    enrol(database, "x", "Xenia")
    script = f"import os; del os.O_TMPFILE\n{SIGNALLED}"
    subprocess.run(
        [sys.executable, "-c", script, "backup", "first", "--data", "data", "fsync", "os", "9"], cwd=tmp_path
    )
    assert copies(tmp_path) == {"draft"}
    monkeypatch.delattr(os, "O_TMPFILE")
    back_up(database, tmp_path / "second")
    assert (copies(tmp_path), (tmp_path / "second").stat().st_mode & 0o777) == ({"second"}, 0o600)
    assert restore(database, tmp_path / "second", True).people == 1


def test_a_backup_with_a_write_ahead_log_setting_is_restored(database, tmp_path):
    """Version 0.1.0 wrote its backups so."""
    with closing(Database(tmp_path / "old")) as old:
        enrol(old, "x", "Xenia")
    assert (tmp_path / "old").read_bytes()[18:20] == b"\x02\x02"
    restore(database, tmp_path / "old", False)
    assert names(database) == {"Xenia"}


@pytest.fixture
def gone_back(database, tmp_path):
    """The database is at an older backup, and a newer one has two more people."""
    enrol(database, "a", "Ana")
    back_up(database, tmp_path / "older")
    enrol(database, "x1", "Xenia")
    enrol(database, "y", "Yann")
    back_up(database, tmp_path / "newer")
    restore(database, tmp_path / "older", True)
    return tmp_path / "newer"


def test_a_restore_asks_about_someone_forgotten_under_another_id(database, gone_back, tmp_path):
    def command(*options):
        arguments = [*COMMAND, "restore", gone_back, "--replace", "--json", "--data", tmp_path / "data", *options]
        return json.loads(subprocess.run(arguments, capture_output=True).stdout)

    enrol(database, "x2", "Xenia")
    forget(database, "x2")
    assert "bring back: Xenia, Yann. Add --leave-out" in command()["error"]["message"]
    with pytest.raises(ServiceError, match="Nobody in the backup"):
        restore(database, gone_back, True, ["Yann", "Zenia"])
    assert names(database) == {"Ana"}
    assert command("--leave-out", "Xenia") == {"people": 2, "left_out": 1, "calibrations_dropped": False}
    assert restore(database, gone_back, True).left_out == 1  # the answer is remembered
    assert names(database) == {"Ana", "Yann"}
    assert {entry.subject for entry in AuditLog(database).entries()} == {"", "a", "x1", "x2", "y"}


def test_the_answer_can_be_that_it_was_someone_else(database, gone_back):
    enrol(database, "z", "Zoe")
    forget(database, "z")
    restore(database, gone_back, True, leave_out=[])
    assert names(database) == {"Ana", "Xenia", "Yann"}


def test_a_restore_does_not_ask_when_the_backup_has_the_forgotten_id(database, gone_back):
    forget(database, "a")
    restore(database, gone_back, True)
    assert names(database) == {"Xenia", "Yann"}
