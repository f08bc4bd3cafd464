"""A feature cache, for training and evaluation, which score each face many times."""

import hashlib
import math
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence

import numpy as np

from facequorum.experts import Arrays, Expert
from facequorum.experts.base import ExpertWrapper
from facequorum.vision import Array, Portrait


class FeatureCache:
    """Thread-safe. Beyond `max_bytes`, it drops the rows that were used longest ago."""

    def __init__(self, max_bytes: float = math.inf) -> None:
        self._rows, self._room, self._lock = OrderedDict[Hashable, Array](), max_bytes, threading.Lock()

    def get(self, key: Hashable) -> Array | None:
        with self._lock:
            if key in self._rows:
                self._rows.move_to_end(key)
            return self._rows.get(key)

    def put(self, key: Hashable, row: Array) -> None:
        with self._lock:
            if key not in self._rows:
                self._rows[key] = row.copy()  # a view would keep its whole batch alive
                self._room -= row.nbytes
            while self._room < 0:
                self._room += self._rows.popitem(last=False)[1].nbytes


class CachedExpert(ExpertWrapper):
    """An expert that describes each face once, and makes each template once. Experts may share one `cache`.

    A face is known by its content, so one that has been stored and read again is not described again.
    """

    def __init__(self, expert: Expert, cache: FeatureCache | None = None) -> None:
        super().__init__(expert)
        self._has_glance = type(expert).glance is not Expert.glance
        self._cache, self._owner = cache or FeatureCache(), object()

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._recall(faces, False)

    def glance(self, faces: Sequence[Portrait]) -> Array:
        return self._recall(faces, self._has_glance)

    def warm_up(self, faces: Sequence[Portrait]) -> None:
        self._expert.warm_up(faces)

    def adapted(self, adaptation: Arrays) -> Expert:
        return CachedExpert(self._expert.adapted(adaptation), self._cache)

    def enroll(self, features: Array) -> Array:
        key = self._owner, _digest(features)
        if (template := self._cache.get(key)) is not None:
            return template.copy()
        self._cache.put(key, template := self._expert.enroll(features))
        return template

    def compare(self, features: Array, templates: Array) -> Array:
        return self._expert.compare(features, templates)

    def _recall(self, faces: Sequence[Portrait], glance: bool) -> Array:
        keys = [(self._owner, glance, _content(face)) for face in faces]
        found = {key: row for key in keys if (row := self._cache.get(key)) is not None}
        if missing := {key: face for key, face in zip(keys, faces, strict=True) if key not in found}:
            new = list(missing.values())
            if self._has_glance and not glance:
                rows = self._expert.look_again(new, self._recall(new, True))
            else:
                rows = self._expert.glance(new) if glance else self._expert.describe(new)
            for key, row in zip(missing, rows, strict=True):
                found[key] = row
                self._cache.put(key, row)
        return np.stack([found[key] for key in keys])


def _content(face: Portrait) -> Hashable:
    return _digest(face.crop), _digest(face.landmarks), face.conditions, face.domain


def _digest(array: Array) -> bytes:
    return hashlib.sha1(array.tobytes(), usedforsecurity=False).digest()
