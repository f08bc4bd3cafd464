"""Opening, migrating and writing to the database: an SQLite file, or PostgreSQL for several gateways."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from facequorum.common.errors import Code
from facequorum.common.network import resolves_to_loopback

from ..errors import ServiceError
from .schema import metadata

TURN_SECONDS = 60
_ADVISORY_LOCK = 0x466163655175
_KEEPALIVES = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
"""With these, PostgreSQL notices a gateway whose machine has vanished, and releases its locks."""


class Database:
    def __init__(self, place: Path | str) -> None:
        """`place` is a file, or a postgresql:// URL."""
        self.shared = isinstance(place, str)
        """Whether other gateways may be using it."""
        self._writing: AbstractContextManager[Any] = nullcontext() if self.shared else threading.Lock()
        self._turn, self._turns_held = threading.RLock(), 0
        self._place, self._journal_is_empty = place, self.shared
        self._engine = _postgres(place) if isinstance(place, str) else _sqlite(place)
        with self.writer_lock(patient=True), self.transaction() as db:
            migrate(db)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """All of it is on disk when the block ends, or none of it."""
        with self._refusals(), self._writing, self._engine.begin() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """For reading one state of the database, while others write."""
        options: Any = {"isolation_level": "REPEATABLE READ"} if self.shared else {"only_reads": True}
        with self._refusals(), self._engine.connect() as connection:
            yield connection.execution_options(**options)

    def number(self, query: str) -> int:
        """One number, or 0. Each batch of votes asks for one, so this goes straight to the driver."""
        with self._refusals(), closing(self._engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return next((row[0] for row in cursor.fetchall()), 0)

    @contextmanager
    def writer_lock(self, patient: bool = False) -> Iterator[None]:
        """The sole right to change people and keys, among all threads, gateways and commands. Re-entrant."""
        with self._turn, nullcontext() if self._turns_held else self._turn_among_processes(patient):
            self._turns_held += 1
            try:
                yield
            finally:
                self._turns_held -= 1

    def empty_journal(self) -> None:
        """Call it after erasing. SQLite's log has old copies of pages, and PostgreSQL keeps rows until a vacuum.

        The vacuum is left to `finish_emptying`, as the turn's own transaction could keep the rows from it.
        """
        self._journal_is_empty = False
        if not self.shared:
            self._empty()

    def finish_emptying(self) -> None:
        """Call it now and then. Another program's reading, a full disk or a kill can put off the work."""
        if not self._journal_is_empty:
            self._empty()

    def close(self) -> None:
        with suppress(ServiceError):
            self.finish_emptying()
        self._engine.dispose()

    def _empty(self) -> None:
        with self._writing:
            self._journal_is_empty = True  # first, in case another thread erases more meanwhile
            try:
                if self.shared:
                    with self._refusals(), self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
                        db.exec_driver_sql(f"VACUUM {', '.join(metadata.tables)}")
                elif self.number("PRAGMA wal_checkpoint(TRUNCATE)"):
                    self._journal_is_empty = False
            except ServiceError:
                self._journal_is_empty = False
                raise

    @contextmanager
    def _turn_among_processes(self, patient: bool) -> Iterator[None]:
        seconds = 86400 if patient else TURN_SECONDS
        if self.shared:
            with self.transaction() as db:
                db.exec_driver_sql(f"SET LOCAL lock_timeout = '{seconds}s'")
                db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
                yield
            return
        try:
            held = filelock.FileLock(f"{self._place}-turn", mode=0o600).acquire(seconds)
        except filelock.Timeout:
            raise ServiceError(
                Code.OVERLOADED, "A backup or a restore is using the database: try again shortly."
            ) from None
        except OSError as error:
            raise ServiceError(Code.STORAGE, f"The disk refused, and nothing was changed: {error.strerror}.") from error
        with held:
            yield

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            original: Any = getattr(error, "orig", error)
            cause = str(original).partition("\n")[0]  # PostgreSQL's further lines quote the row
            if self.shared and (getattr(error, "connection_invalidated", False) or not original.sqlstate):
                raise ServiceError(Code.UNAVAILABLE, f"The database is out of reach: {cause}.") from None
            raise ServiceError(Code.STORAGE, f"The database refused, and nothing was changed: {cause}.") from None
        except sa.exc.TimeoutError:
            raise ServiceError(Code.OVERLOADED, "The database is too busy: try again shortly.") from None


def migrate(db: sa.Connection) -> None:
    """Creates the tables, or brings them up to date, within the connection's transaction."""
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", f"{__package__}:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise ServiceError(Code.STORAGE, "The database was written by a newer FaceQuorum: upgrade this one.") from error


def _sqlite(path: Path) -> sa.Engine:
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None
        for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {setting}")

    def begin(connection: sa.Connection) -> None:
        """Python's driver would leave schema changes outside the transaction."""
        connection.exec_driver_sql("BEGIN" if "only_reads" in connection.get_execution_options() else "BEGIN IMMEDIATE")

    path.touch(mode=0o600)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), hide_parameters=True, max_overflow=-1)
    sa.event.listen(engine, "connect", configure)
    sa.event.listen(engine, "begin", begin)
    return engine


def _postgres(text: str) -> sa.Engine:
    def configure(connection: Any, _record: object) -> None:
        """Statements, because PgBouncer refuses a connection that has these settings in its `options`."""
        connection.execute(_KEEPALIVES)
        connection.commit()

    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if not url or url.get_backend_name() not in ("postgresql", "postgres"):
        raise ServiceError(
            Code.INVALID_REQUEST, "A database's URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME."
        )
    defaults = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "10"}
    if url.host and not resolves_to_loopback(url.host):
        defaults["sslmode"] = "require"  # faces cross it
    url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
    engine = sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, max_overflow=15, pool_timeout=10)
    sa.event.listen(engine, "connect", configure)
    return engine
