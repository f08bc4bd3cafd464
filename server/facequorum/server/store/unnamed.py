"""Files with no name in any folder. The system frees one when its process ends, even by SIGKILL or a power cut."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

import sqlalchemy as sa

from facequorum.common.scratch import scratch_folder

_FORMAT_OFFSET, _WITHOUT_WAL = 18, b"\x01\x01"
"""The bytes of an SQLite file's header that say whether it has a write-ahead log, which would need a file name."""


@contextmanager
def unnamed_sqlite(folder: Path | None, copy_of: Path | None = None) -> Iterator[tuple[sa.Connection, IO[bytes]]]:
    """A connection to a new SQLite database on `folder`'s disk, and that database's file."""
    with ExitStack() as stack:
        # SQLite can only open a file by name, so the file has one for as long as it is empty.
        descriptor, name = tempfile.mkstemp(prefix="facequorum-", dir=folder)
        file = stack.enter_context(os.fdopen(descriptor, "r+b"))
        try:
            driver = stack.enter_context(closing(sqlite3.connect(name)))
        finally:
            Path(name).unlink()
        if copy_of:
            with copy_of.open("rb") as original:
                shutil.copyfileobj(original, file)
            file.seek(_FORMAT_OFFSET)
            file.write(_WITHOUT_WAL)
            file.flush()
        engine = sa.create_engine("sqlite://", creator=lambda: driver, poolclass=sa.StaticPool, hide_parameters=True)
        db = stack.enter_context(engine.connect())
        for setting in ("journal_mode = MEMORY", "synchronous = OFF", "foreign_keys = ON"):
            db.exec_driver_sql(f"PRAGMA {setting}")
        yield db, file


def save_as(content: IO[bytes], path: Path) -> None:
    """Copies `content` to a new file that only its owner can read. The file gets its name once it is all on disk."""
    with ExitStack() as stack:
        folder = os.open(path.parent, os.O_RDONLY)
        stack.callback(os.close, folder)
        try:
            draft, descriptor = None, os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
        except (AttributeError, OSError):  # only Linux has O_TMPFILE, and not on network or FAT drives
            draft = stack.enter_context(scratch_folder(path.parent)) / "draft"
            descriptor = os.open(draft, os.O_CREAT | os.O_WRONLY, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            content.seek(0)
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(descriptor)
            if not draft:
                os.link(f"/proc/self/fd/{descriptor}", path.name, dst_dir_fd=folder)
        if draft:
            draft.rename(path)
        os.fsync(folder)
