"""Samples the faces that a camera sees, for calibration."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from .detectors import Detector
from .errors import PictureError
from .faces import Face, find_faces
from .live import LiveFeed
from .pictures import PictureSource, load
from .tracks import Tracker
from .video import SUFFIXES, Frame, Source, Stalled

T = TypeVar("T")

SECONDS = 180.0
MAX_FACES = 400
FIRST_GAP = 0.25
"""Seconds between a track's first two faces. Each later gap is longer by the same amount, so that someone who
stays long does not fill the sample."""


def faces_of(
    sources: Iterable[PictureSource], detector: Detector, cropped: bool, on_error: Callable[[str, PictureError], None]
) -> Iterator[tuple[int, Face]]:
    """Faces from pictures and videos, each with its track's number (0 for a picture). `on_error` gets bad files."""
    numbers = defaultdict[tuple[int, int], int](count(1).__next__)
    for index, source in enumerate(sources):
        path = str(source) if isinstance(source, str | Path) else ""
        try:
            if Path(path).suffix.lower() in SUFFIXES:
                yield from ((numbers[index, track], face) for track, face in sample_footage(Source(path), detector))
            else:
                yield from ((0, face) for face in find_faces(load(source), detector, cropped))
        except PictureError as error:
            on_error(path or f"Picture {index + 1}", error)


def sample_footage(source: Source, detector: Detector, seconds: float = SECONDS) -> Iterator[tuple[int, Face]]:
    """Faces with their tracks' numbers, from the whole of a file or from `seconds` of a live camera."""
    tracker, due = Tracker(detector), dict[int, tuple[float, int]]()
    for frame in _frames(source, seconds):
        for sighting in tracker.update(frame) or ():
            when, taken = due.get(sighting.track, (frame.time, 0))
            if frame.time >= when:
                due[sighting.track] = frame.time + FIRST_GAP * (taken + 1), taken + 1
                yield sighting.track, sighting.face


def thin(items: Iterable[T], on_item: Callable[[int], None] = lambda seen: None) -> list[T]:
    """A uniform sample of at most `MAX_FACES` items, by seeded reservoir sampling."""
    kept, rng = list[T](), random.Random(0)
    for seen, item in enumerate(items, 1):
        if seen <= MAX_FACES:
            kept.append(item)
        elif (place := rng.randrange(seen)) < MAX_FACES:
            kept[place] = item
        on_item(seen)
    return kept


def _frames(source: Source, seconds: float) -> Iterator[Frame]:
    if not source.is_live:
        yield from source.frames()
        return
    with suppress(Stalled):  # a silent camera may only be a slow one
        next(source.frames(), None)  # a camera that cannot be reached is an error now, and not after a long wait
    end = time.monotonic() + seconds
    with closing(LiveFeed(source, source.label)) as feed:
        while time.monotonic() < end:
            if frame := feed.take(0.5):
                yield frame
