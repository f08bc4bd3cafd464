"""What runs in each of Ray's workers. It sees columns and pixels, and never a name."""

import gc
import os
import time
from collections.abc import Sequence
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from facequorum.experts import ExpertSpec, Matcher
from facequorum.vision import Portrait


class ExpertActor:
    def __init__(self, spec: ExpertSpec, synthetic: Sequence[Portrait]) -> None:
        cv2.setNumThreads(1)
        threadpool_limits(1)
        self._bench = Matcher(spec.build(), synthetic)
        gc.freeze()  # or every full collection would walk through all that was imported

    def call(self, method: str, *arguments: Any) -> tuple[Any, float]:
        """The answer of one of the bench's methods, and the seconds that it took."""
        started = time.perf_counter()
        return getattr(self._bench, method)(*arguments), time.perf_counter() - started

    def pid(self) -> int:
        return os.getpid()
