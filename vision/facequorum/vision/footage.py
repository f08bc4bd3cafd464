"""A fair sample of the faces that a camera sees."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, TypeVar

from .detectors import Detector
from .faces import Face

if TYPE_CHECKING:
    from .video import Frame, Source

T = TypeVar("T")

SECONDS = 180.0
MOST_FACES = 400
FIRST_GAP = 0.25
"""Seconds between a track's first two faces. Each later gap is longer by as much, so nobody who lingers dominates."""


def sample_footage(source: "Source", detector: Detector, seconds: float = SECONDS) -> Iterator[tuple[int, Face]]:
    """Faces with their tracks' numbers, from the whole of a file or from `seconds` of a live camera."""
    from .tracks import Tracker

    tracker, due = Tracker(detector), dict[int, tuple[float, int]]()
    for frame in _frames(source, seconds):
        for sighting in tracker.update(frame) or ():
            when, taken = due.get(sighting.track, (frame.time, 0))
            if frame.time >= when:
                due[sighting.track] = frame.time + FIRST_GAP * (taken + 1), taken + 1
                yield sighting.track, sighting.face


def thin(items: Iterable[T], on_item: Callable[[int], None] = lambda count: None) -> list[T]:
    """An even sample of at most `MOST_FACES`, the same each time, in bounded memory."""
    kept, rng = list[T](), random.Random(0)
    for count, item in enumerate(items, 1):
        if count <= MOST_FACES:
            kept.append(item)
        elif (place := rng.randrange(count)) < MOST_FACES:
            kept[place] = item
        on_item(count)
    return kept


def _frames(source: "Source", seconds: float) -> Iterator["Frame"]:
    from .video import LiveFeed

    if not source.is_live:
        yield from source.frames()
        return
    next(source.frames(), None)  # a camera that cannot be reached is an error now, and not after a long wait
    end = time.monotonic() + seconds
    with closing(LiveFeed(source, source.label)) as feed:
        while time.monotonic() < end:
            if frame := feed.take(0.5):
                yield frame
