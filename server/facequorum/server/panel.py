"""The experts' benches, wherever they run."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from facequorum.experts import Arrays, Bench, Expert
from facequorum.vision import Array, Portrait


class Panel(Protocol):
    scans: Mapping[str, bool]
    """Every expert, and whether it can score a whole gallery."""

    def ask(self, method: str, arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        """Call a `Bench` method on each expert named, with its own arguments. Gives the answers that came."""

    def up(self) -> frozenset[str]:
        """The experts that can be asked now."""


class LocalPanel:
    """Benches in this process, for training and evaluation."""

    def __init__(self, experts: Mapping[str, Expert], synthetic: Sequence[Portrait]) -> None:
        self.scans: Mapping[str, bool] = {name: expert.scans for name, expert in experts.items()}
        self._benches = {name: Bench(expert, synthetic) for name, expert in experts.items()}

    def up(self) -> frozenset[str]:
        return frozenset(self.scans)

    def ask(self, method: str, arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        return {name: getattr(self._benches[name], method)(*values) for name, values in arguments.items()}


class Remembering(Expert):
    """An expert that describes each face once, however often it is scored."""

    def __init__(self, expert: Expert) -> None:
        self._expert, self._twins = expert, list[Remembering]()
        self._features = dict[tuple[int, bool], tuple[Portrait, Array]]()
        traits = ("name", "scans", "competes", "synthetic", "pose_models", "impostor_score")
        vars(self).update({trait: getattr(expert, trait) for trait in traits})

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._recall(faces, False)

    def glance(self, faces: Sequence[Portrait]) -> Array:
        return self._recall(faces, type(self._expert).glance is not Expert.glance)

    def clear(self) -> None:
        for each in (self, *self._twins):
            each._features.clear()

    def warm_up(self, faces: Sequence[Portrait]) -> None:
        self._expert.warm_up(faces)

    def adapted(self, adaptation: Arrays) -> Expert:
        self._twins.append(Remembering(self._expert.adapted(adaptation)))
        return self._twins[-1]

    def enroll(self, features: Array) -> Array:
        return self._expert.enroll(features)

    def compare(self, features: Array, templates: Array) -> Array:
        return self._expert.compare(features, templates)

    def _recall(self, faces: Sequence[Portrait], glance: bool) -> Array:
        if new := [face for face in faces if (id(face), glance) not in self._features]:
            rows = self._expert.glance(new) if glance else self._expert.describe(new)
            self._features |= {(id(face), glance): (face, row) for face, row in zip(new, rows, strict=True)}
        return np.stack([self._features[id(face), glance][1] for face in faces])
