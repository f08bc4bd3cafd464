"""Temporary folders that last as long as their process needs them, and that are removed even if it is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "facequorum.tmp."


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new private folder, by default among the user's temporary files. First removes any that killed processes left.

    The folder is locked while it is in use. That tells other FaceQuorum processes and systemd-tmpfiles to leave it.
    """
    default = Path(tempfile.gettempdir())
    for place in {default, parent or default}:
        _remove_abandoned(place)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with _locked(folder, fcntl.LOCK_SH):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def refresh(folder: Path) -> None:
    """Marks everything in the folder as new, for cleaners that go by a file's age and ignore locks."""
    for path in [folder, *(Path(top, name) for top, folders, files in os.walk(folder) for name in folders + files)]:
        with suppress(OSError):
            os.utime(path, follow_symlinks=False)


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            # An empty folder may be one that another process has just made, and is about to lock.
            if folder.stat().st_uid == os.geteuid() and any(folder.iterdir()):
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
