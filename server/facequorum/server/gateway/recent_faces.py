"""The faces of recent decisions, for an operator who has asked to see them."""

import time
from collections import OrderedDict
from collections.abc import Callable, KeysView

import cv2

from facequorum.vision import Array

from ..recognition.requests import RecognitionRequest, RecognitionResult
from ..store.decisions import LIFE

MAX_KEPT = 5000


class RecentFaces:
    """The faces stay in memory, so no disk or backup ever holds one. All of it runs on the event loop.

    When anyone is forgotten, all of them go: nobody can tell which of the unknown faces were that person's.
    """

    def __init__(self, on: bool, enrolled: Callable[[], KeysView[str]]) -> None:
        self.on, self._enrolled = on, enrolled
        self._kept = OrderedDict[str, tuple[float, bytes]]()
        self._people: set[str] = set()

    def keep(self, request: RecognitionRequest, result: RecognitionResult) -> None:
        if self.on:
            for probe, poll in zip(request.probes, result.polls, strict=True):
                self._kept[poll.decision_id] = time.time(), jpeg(probe.portrait.crop)
                self._people.update(candidate.person_id for candidate in poll.candidates)

    def current(self) -> dict[str, bytes]:
        """JPEG files, by decision id."""
        self.sweep()
        return {decision_id: picture for decision_id, (_, picture) in self._kept.items()}

    def sweep(self) -> None:
        """Drop the faces that must go. Call it every second or two."""
        if not self.on:
            return
        earlier, self._people = self._people, set(self._enrolled())
        if not earlier <= self._people:
            self._kept.clear()
        while self._kept and (len(self._kept) > MAX_KEPT or next(iter(self._kept.values()))[0] <= time.time() - LIFE):
            self._kept.popitem(last=False)


def jpeg(crop: Array) -> bytes:
    return cv2.imencode(".jpg", crop[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
