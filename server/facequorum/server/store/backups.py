"""Backing up and restoring, beside any running server. A backup is an SQLite store, whatever it was taken from."""

import sqlite3
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from facequorum.common.errors import Code

from ..errors import ServiceError
from .audit import ERASURES, FORGOT, OPERATOR, RESTORED, AuditLog, last_number, record
from .database import Database, migrate
from .people import erase
from .schema import audit, keys, metadata, people
from .unnamed import save_as, unnamed_sqlite

_COPY_BATCH = 200


@dataclass(frozen=True)
class Restored:
    people: int
    left_out: int
    """Those in the backup who have been forgotten since."""
    calibrations_dropped: bool


def back_up(database: Database, file: Path) -> int:
    """Returns the number of people. Writers wait meanwhile, so nobody can be forgotten and yet end up in the file."""
    if file.exists():
        raise ServiceError(Code.INVALID_REQUEST, f"{file} exists already, and a backup never overwrites.")
    with unnamed_sqlite(file.parent) as (copy, content), database.writer_lock(patient=True):
        with database.snapshot() as source, _disk_errors():
            migrate(copy)
            for table in metadata.sorted_tables:
                _copy(table, source, copy)
            copy.commit()
        save_as(content, file)
        AuditLog(database).record(OPERATOR, "backed_up")
        return _count(copy, people)


def restore(database: Database, file: Path, replace: bool, leave_out: Collection[str] | None = None) -> Restored:
    """Restores all or nothing. The audit log is kept and added to, so whoever it says was forgotten stays forgotten.

    `leave_out` names people in the backup to forget. Without it, the restore stops if it cannot tell who was forgotten.
    """
    with _open_copy(file) as source, database.writer_lock(patient=True):
        with database.transaction() as target:
            if (present := _count(target, people)) and not replace:
                raise ServiceError(
                    Code.INVALID_REQUEST, f"The backup would take the place of {present} people: add --replace."
                )
            if leave_out is None:
                _refuse_if_in_doubt(source, target)
            for person_id in {_id_of(source, name) for name in leave_out or ()}:
                record(target, OPERATOR, FORGOT, person_id)
            restored = _restore(source, target)
        database.empty_journal()
    return restored


@contextmanager
def _disk_errors() -> Iterator[None]:
    """Reports an SQLite error in the working copy, such as a full disk, and lets PostgreSQL's errors pass."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        if not isinstance(error.orig, sqlite3.Error):
            raise
        raise ServiceError(Code.STORAGE, f"The database could not be copied: {error.orig}.") from None


@contextmanager
def _open_copy(file: Path) -> Iterator[sa.Connection]:
    """A restore migrates the backup and erases people from it, so it works on a copy."""
    with ExitStack() as stack:
        try:
            db, _ = stack.enter_context(unnamed_sqlite(None, copy_of=file))
            is_sound = db.scalar(sa.text("PRAGMA quick_check")) == "ok" and sa.inspect(db).has_table("alembic_version")
        except sa.exc.DBAPIError:
            is_sound = False
        if not is_sound:
            raise ServiceError(Code.INVALID_REQUEST, f"{file} is not a FaceQuorum backup, or is damaged.")
        with _disk_errors():
            migrate(db)
            db.commit()
        yield db


def _refuse_if_in_doubt(source: sa.Connection, target: sa.Connection) -> None:
    """Someone enrolled twice has two ids, and the audit log keeps nothing that could link them.

    So if an id that the backup lacks has been forgotten since, it may belong to anyone whom the restore would add.
    """
    backed_up = {row.id: row.name for row in source.execute(sa.select(people.c.id, people.c.name))}
    forgotten = _forgotten_since(source, target)
    added = backed_up.keys() - forgotten - set(target.scalars(sa.select(people.c.id)))
    if added and forgotten - backed_up.keys():
        raise ServiceError(
            Code.INVALID_REQUEST,
            "Nothing was restored. Someone has been forgotten under an id that this backup does not have, and may be "
            f"one of the people whom it would bring back: {', '.join(sorted(backed_up[each] for each in added))}. "
            "Add --leave-out NAME for each who must stay forgotten, or --keep-all if there is none.",
        )


def _id_of(source: sa.Connection, name: str) -> str:
    if not (found := source.scalar(sa.select(people.c.id).where(people.c.name == unicodedata.normalize("NFC", name)))):
        raise ServiceError(Code.NOT_FOUND, f'Nobody in the backup is named "{name}".')
    return found


def _forgotten_since(source: sa.Connection, target: sa.Connection) -> set[str]:
    return _subjects(target, ERASURES) - _subjects(source, ERASURES)


def _restore(source: sa.Connection, target: sa.Connection) -> Restored:
    forgotten_since = _forgotten_since(source, target)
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
    record(target, OPERATOR, RESTORED)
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
