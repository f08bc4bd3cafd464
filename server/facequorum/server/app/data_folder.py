"""The data folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from facequorum.common.errors import Code

from ..errors import ServiceError

log = logging.getLogger(__name__)

_OURS = ("facequorum.db", "admin.token", "lock", "address", "tls", "web-", "lost+found")


def database_in(data: Path) -> Path:
    return data / "facequorum.db"


@contextmanager
def sole_user(data: Path) -> Iterator[None]:
    """Locks the folder against other servers, and makes it private if it holds only our files."""
    try:
        lock = filelock.FileLock(data / "lock", mode=0o600).acquire(blocking=False)
    except filelock.Timeout:
        raise ServiceError(Code.UNAVAILABLE, f"Another server is using the data folder {data}.") from None
    with lock:
        if all(path.name.startswith(_OURS) for path in data.iterdir()):  # never a shared folder, such as /tmp
            with suppress(PermissionError):
                data.chmod(0o700)
        if data.stat().st_mode & 0o077:
            log.warning("Others can list %s, though not read the server's files. Give it a folder of its own.", data)
        yield
