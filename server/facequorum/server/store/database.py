"""Opening, migrating and writing to the SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from ..errors import Refusal


class Database:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._lock = threading.Lock()
        self._engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), hide_parameters=True)
        sa.event.listen(self._engine, "connect", _configure)
        # Python's driver would otherwise leave schema changes outside the transaction.
        sa.event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        try:
            with self.transaction() as config.attributes["connection"]:
                command.upgrade(config, "head")
        except CommandError as error:
            raise Refusal("STORAGE", f"{path} was written by a newer FaceQuorum: upgrade this one.") from error

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """All of it is on disk when the block ends, or none of it."""
        try:
            with self._lock, self._engine.begin() as connection:
                yield connection
        except sa.exc.DatabaseError as error:
            raise Refusal("STORAGE", f"The database refused, and nothing was changed: {error.orig}.") from error

    def empty_journal(self) -> None:
        """The write-ahead log holds old copies of pages, deleted rows and all."""
        with self._lock, closing(self._engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {setting}")
