"""The experts' benches, wherever they run."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from facequorum.experts import Bench, Expert
from facequorum.vision import Array, Portrait


class Panel(Protocol):
    scans: Mapping[str, bool]
    """Every expert, and whether it can score a whole gallery."""

    def ask(self, method: str, arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        """Call a `Bench` method on each expert named, with its own arguments. Gives the answers that came."""


class LocalPanel:
    """Benches in this process, for training and evaluation."""

    def __init__(self, experts: Mapping[str, Expert], synthetic: Sequence[Portrait]) -> None:
        self.scans: Mapping[str, bool] = {name: expert.scans for name, expert in experts.items()}
        self._benches = {name: Bench(expert, synthetic) for name, expert in experts.items()}

    def ask(self, method: str, arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        return {name: getattr(self._benches[name], method)(*values) for name, values in arguments.items()}


class Remembering(Expert):
    """An expert that describes each face once, however often it is scored."""

    def __init__(self, expert: Expert) -> None:
        self._expert, self._features = expert, dict[int, tuple[Portrait, Array]]()
        vars(self).update(name=expert.name, scans=expert.scans, impostor_score=expert.impostor_score)

    def describe(self, faces: Sequence[Portrait]) -> Array:
        if new := [face for face in faces if id(face) not in self._features]:
            self._features |= {id(f): (f, row) for f, row in zip(new, self._expert.describe(new), strict=True)}
        return np.stack([self._features[id(face)][1] for face in faces])

    def clear(self) -> None:
        self._features.clear()

    def enroll(self, features: Array) -> Array:
        return self._expert.enroll(features)

    def compare(self, features: Array, templates: Array) -> Array:
        return self._expert.compare(features, templates)
