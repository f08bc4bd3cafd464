"""A feature cache, for training and evaluation, which score each face many times."""

from collections.abc import Sequence

import numpy as np

from facequorum.experts import Arrays, Expert
from facequorum.experts.base import ExpertWrapper
from facequorum.vision import Array, Portrait


class CachedExpert(ExpertWrapper):
    """An expert that describes each face once, however often it is scored."""

    def __init__(self, expert: Expert) -> None:
        super().__init__(expert)
        self._has_glance = type(expert).glance is not Expert.glance
        self._twins = list[CachedExpert]()
        self._features = dict[tuple[int, bool], tuple[Portrait, Array]]()

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._recall(faces, False)

    def glance(self, faces: Sequence[Portrait]) -> Array:
        return self._recall(faces, self._has_glance)

    def clear(self) -> None:
        for each in (self, *self._twins):
            each._features.clear()

    def warm_up(self, faces: Sequence[Portrait]) -> None:
        self._expert.warm_up(faces)

    def adapted(self, adaptation: Arrays) -> Expert:
        self._twins.append(CachedExpert(self._expert.adapted(adaptation)))
        return self._twins[-1]

    def enroll(self, features: Array) -> Array:
        return self._expert.enroll(features)

    def compare(self, features: Array, templates: Array) -> Array:
        return self._expert.compare(features, templates)

    def _recall(self, faces: Sequence[Portrait], glance: bool) -> Array:
        if new := [face for face in faces if (id(face), glance) not in self._features]:
            if self._has_glance and not glance:
                rows = self._expert.look_again(new, self._recall(new, True))
            else:
                rows = self._expert.glance(new) if glance else self._expert.describe(new)
            self._features |= {(id(face), glance): (face, row) for face, row in zip(new, rows, strict=True)}
        return np.stack([self._features[id(face), glance][1] for face in faces])
