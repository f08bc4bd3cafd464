"""Cutting an expert's long calls into short steps, between which other threads can use the expert."""

from collections.abc import Callable, Sequence

import numpy as np
from more_itertools import sliced

from facequorum.common.locks import FairLock
from facequorum.vision import Array, Portrait

from ..base import Expert, ExpertWrapper
from .templates import FACE_BATCH

STEP_MILLISECONDS = 20.0


class TimeSliced(ExpertWrapper):
    """Holds `lock` for each step. A step's size comes from the expert's `cost`, so that results can be repeated."""

    def __init__(self, expert: Expert, lock: FairLock) -> None:
        super().__init__(expert)
        self._lock, self._step = lock, int(np.clip(STEP_MILLISECONDS / max(expert.cost, 1e-3), 1, FACE_BATCH))

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._in_steps(self._expert.describe, faces)

    def glance(self, faces: Sequence[Portrait]) -> Array:
        return self._in_steps(self._expert.glance, faces)

    def look_again(self, faces: Sequence[Portrait], glanced: Array) -> Array:
        return self._in_steps(self._expert.look_again, faces, glanced)

    def enroll(self, features: Array) -> Array:
        with self._lock:
            return self._expert.enroll(features)

    def compare(self, features: Array, templates: Array) -> Array:
        with self._lock:
            return self._expert.compare(features, templates)

    def _in_steps(self, method: Callable[..., Array], *arguments: Sequence[Portrait] | Array) -> Array:
        rows = []
        for batches in zip(*(sliced(argument, self._step) for argument in arguments), strict=True):
            with self._lock:
                rows.append(method(*batches))
        return np.vstack(rows)
