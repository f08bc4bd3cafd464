"""Finds the faces in callers' photos, within a budget of decoded pixels.

A file's size says little of its cost: a PNG of 200 KB can hold 100 million pixels, which take 400 MB and seconds to
decode. So the header is read first. Memory belongs to the whole process, and so does the budget.
"""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from facequorum import vision
from facequorum.v1 import face_pb2
from facequorum.vision.pictures import MAX_PIXELS, pixels_to_decode

T = TypeVar("T")

LARGE_PIXELS = 4_000_000
"""A photo that decodes to more is large. Smaller ones never wait for the budget, as few threads decode them."""
BUDGET_PIXELS = MAX_PIXELS + 50_000_000
"""For all the large photos that are open at once: the largest allowed, and a phone's largest beside it."""


class PixelBudget:
    def __init__(self, pixels: int) -> None:
        self._free, self._changed = pixels, threading.Condition()

    @contextmanager
    def holding(self, pixels: int) -> Iterator[None]:
        """Waits until so many are free. Smaller photos that fit go ahead meanwhile."""
        with self._changed:
            self._changed.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            with self._changed:
                self._free += pixels
                self._changed.notify_all()


_budget = PixelBudget(BUDGET_PIXELS)
_threads = defaultdict[str, ThreadPoolExecutor](lambda: ThreadPoolExecutor(1, "photos"))


@contextmanager
def opened(photo: face_pb2.Photo, detector: vision.Detector) -> Iterator[tuple[vision.Picture, list[vision.Face]]]:
    """The picture and its faces. The picture counts against the budget until the block ends."""
    pixels = pixels_to_decode(data := photo.data)
    with _budget.holding(pixels if pixels > LARGE_PIXELS else 0):
        picture = vision.load(data)
        yield picture, vision.find_faces(picture, detector, photo.cropped)


def faces_in(photo: face_pb2.Photo, detector: vision.Detector) -> list[vision.Face]:
    with opened(photo, detector) as (_, faces):
        return faces


async def on_own_thread(key: str, work: Callable[[], T]) -> T:
    """Each key has one thread for headers and slow reading, so however long that takes, only that key waits."""
    return await asyncio.get_running_loop().run_in_executor(_threads[key], work)


async def read_if_large(photo: face_pb2.Photo, key: str, read: Callable[[], T]) -> T | None:
    return await on_own_thread(key, lambda: read() if pixels_to_decode(photo.data) > LARGE_PIXELS else None)
