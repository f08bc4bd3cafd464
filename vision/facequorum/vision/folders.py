"""The pictures in a folder, without what operating systems, drives and cameras leave beside them."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .pictures import has_picture_header

log = logging.getLogger(__name__)

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .heic .heif .hif .avif .gif .bmp .tif .tiff .pgm .ppm .pnm .jxl .jp2".split()  # noqa: SIM905
)
"""A file with one of these is meant as a picture, so it is an error if it cannot be decoded."""
SYSTEM_NAMES = re.compile(
    r"\..*|__MACOSX|Network Trash Folder|Temporary Items|Icon\r|.*\.(aae|xmp)"
    r"|\$RECYCLE\.BIN|RECYCLE[RD]|System Volume Information|FOUND\.\d{3}|(eh)?thumbs\.db|desktop\.ini"
    r"|.*:Zone\.Identifier|lost\+found|LOST\.DIR|[#@]recycle|Recycle Bin|trashbox|[#~]snapshot"
    r"|@(eaDir|tmp|sharebin|Recently-Snapshot|Transcode|__thumb)",
    re.IGNORECASE,
)
"""The files and folders that macOS, Windows, Linux, Android and NAS boxes make. The console's files.js has a copy."""


def pictures_in(folder: Path, suffixes: frozenset[str] = SUFFIXES) -> Iterator[Path]:
    """Every picture below a folder, in a stable order. Links are followed, each folder once.

    A file counts by its suffix or by its content. Any other that is not a system's own is named in a logged warning.
    """
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=lambda e: _skip(e.filename, e.strerror), followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = [name for name in _users_own(folders) if Path(parent, name).resolve() not in seen]
        for path in (Path(parent, name) for name in _users_own(names)):
            if path.suffix.lower() in suffixes or (os.path.isfile(path) and has_picture_header(path)):  # noqa: PTH113
                yield path
            else:
                _skip(str(path), "It is not a picture in a format that can be read")


def people_in(folder: Path) -> dict[str | None, list[Path]]:
    """The pictures of each subfolder, by its name. Those that lie in the folder itself are under None."""
    people: dict[str | None, list[Path]] = {}
    for path in pictures_in(folder):
        first, *rest = path.relative_to(folder).parts
        people.setdefault(first if rest else None, []).append(path)
    return people


def expand(paths: Iterable[Path]) -> list[Path]:
    """Files as they are, and folders as the pictures in them."""
    return [picture for path in paths for picture in (pictures_in(path) if path.is_dir() else [path])]


def _users_own(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if not SYSTEM_NAMES.fullmatch(name))


def _skip(path: str, why: str | None) -> None:
    log.warning("%s: Skipped. %s.", path if path.isprintable() else ascii(path), why)
