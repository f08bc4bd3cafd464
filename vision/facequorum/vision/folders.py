"""The pictures in a folder, without what operating systems and cameras leave beside them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .heic .heif .avif .gif .bmp .tif .tiff .pgm .ppm .pnm".split()  # noqa: SIM905
)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def pictures_in(folder: Path, suffixes: frozenset[str] = SUFFIXES) -> Iterator[Path]:
    """Every picture below a folder, in a stable order. Links are followed, each folder once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(f for f in folders if not _is_litter(f) and Path(parent, f).resolve() not in seen)
        paths = (Path(parent, name) for name in sorted(names) if not _is_litter(name))
        yield from (path for path in paths if path.suffix.lower() in suffixes)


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
