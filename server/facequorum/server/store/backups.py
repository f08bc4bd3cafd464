"""Backing up and restoring, beside any running server. A backup is an SQLite store, whatever it was taken from."""

import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from facequorum.common.errors import Code

from ..errors import ServiceError
from .audit import ERASURES, OPERATOR, AuditLog, last_number, record
from .database import Database
from .people import erase
from .schema import audit, keys, metadata, people

_COPY_BATCH = 200


@dataclass(frozen=True)
class Restored:
    people: int
    left_out: int
    """Those in the backup who have been forgotten since."""
    calibrations_dropped: bool


def back_up(database: Database, file: Path) -> int:
    """Gives the number of people. Changes wait meanwhile, so the file holds nobody forgotten before it was finished."""
    if file.exists():
        raise ServiceError(Code.INVALID_REQUEST, f"{file} exists already, and a backup never overwrites.")
    with (
        tempfile.TemporaryDirectory(prefix=".facequorum-", dir=file.parent) as scratch,
        database.writer_lock(patient=True),
    ):
        with closing(Database(Path(scratch, "db"))) as copy:
            with database.snapshot() as source, copy.transaction() as target:
                for table in metadata.sorted_tables:
                    _copy(table, source, target)
                count = _count(target, people)
            copy.empty_journal()
        shutil.move(Path(scratch, "db"), file)
        folder = os.open(file.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
        AuditLog(database).record(OPERATOR, "backed_up")
    return count


def restore(database: Database, file: Path, replace: bool) -> Restored:
    """All or nothing. The audit log is kept and added to, so whoever it says was forgotten stays so."""
    with (
        tempfile.TemporaryDirectory(prefix="facequorum-") as scratch,
        closing(_open_copy(file, Path(scratch, "db"))) as backup,
        database.writer_lock(patient=True),
    ):
        with backup.transaction() as source, database.transaction() as target:
            if (present := _count(target, people)) and not replace:
                raise ServiceError(
                    Code.INVALID_REQUEST, f"The backup would take the place of {present} people: add --replace."
                )
            restored = _restore(source, target)
        database.empty_journal()
    return restored


def _open_copy(file: Path, copy: Path) -> Database:
    """Opening migrates it, and the backup itself must not change."""
    shutil.copyfile(file, copy)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(copy)))
    try:
        with engine.connect() as db:
            is_sound = db.scalar(sa.text("PRAGMA quick_check")) == "ok" and sa.inspect(db).has_table("alembic_version")
    except sa.exc.DBAPIError:
        is_sound = False
    engine.dispose()
    if not is_sound:
        raise ServiceError(Code.INVALID_REQUEST, f"{file} is not a FaceQuorum backup, or is damaged.")
    return Database(copy)


def _restore(source: sa.Connection, target: sa.Connection) -> Restored:
    forgotten_since = _subjects(target, ERASURES) - _subjects(source, ERASURES)
    before = _count(source, people)
    for person_id in forgotten_since:
        erase(source, person_id)
    # A calibration may hold the face of someone forgotten, from before they were ever enrolled.
    dropped = [table for table in metadata.sorted_tables if forgotten_since and table.name.startswith("calibration")]
    replaced = [table for table in metadata.sorted_tables if table not in (audit, keys)]
    for table in reversed(replaced):
        target.execute(table.delete())
    for table in replaced:
        if table not in dropped:
            _copy(table, source, target)
    _merge_keys(source, target)
    _merge_audit(source, target)
    record(target, OPERATOR, "restored")
    after = _count(target, people)
    return Restored(after, before - after, any(_count(source, table) for table in dropped))


def _merge_keys(source: sa.Connection, target: sa.Connection) -> None:
    """Present keys stay, and revoked ones stay revoked."""
    barred = _subjects(target, ["revoked_key"]) | set(target.scalars(sa.select(keys.c.id)))
    names = set(target.scalars(sa.select(keys.c.name)))
    for key in source.execute(keys.select()).mappings():
        if key["id"] not in barred and key["name"] not in names:
            target.execute(keys.insert(), dict(key))


def _merge_audit(source: sa.Connection, target: sa.Connection) -> None:
    known = set(target.scalars(sa.select(audit.c.id)))
    entries = (row for row in source.execute(audit.select().order_by("number")).mappings() if row["id"] not in known)
    if rows := [{**entry, "number": number} for number, entry in enumerate(entries, last_number(target) + 1)]:
        target.execute(audit.insert(), rows)


def _copy(table: sa.Table, source: sa.Connection, target: sa.Connection) -> None:
    for rows in source.execute(table.select().execution_options(yield_per=_COPY_BATCH)).mappings().partitions():
        target.execute(table.insert(), [dict(row) for row in rows])
    if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
        target.execute(sa.select(sa.func.setval(sequence, sa.func.coalesce(sa.func.max(serial), 0) + 1, False)))


def _subjects(db: sa.Connection, actions: Collection[str]) -> set[str]:
    return set(db.scalars(sa.select(audit.c.subject).where(audit.c.action.in_(actions))))


def _count(db: sa.Connection, table: sa.Table) -> int:
    return db.scalar(sa.select(sa.func.count()).select_from(table)) or 0
