"""The order in which experts are asked, and when the rest can no longer change a decision.

The order is by value for cost, and the margins are those beyond which the full committee all but never disagreed, both
on held-out training people. Each stage has a threshold of its own, fitted for just its experts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from facequorum.experts import Convnet, Embedding
from facequorum.vision import CONDITIONS, Array


@dataclass(frozen=True)
class Stage:
    experts: tuple[str, ...]
    above: float = np.inf
    """A face is settled if its best score is this far above the threshold, and as far above the next,"""
    below: float = np.inf
    """or if it is clear and every score is this far below."""
    lenient: bool = False
    """Whether a small or turned face counts as clear, unless its camera is calibrated for such faces."""
    glance: bool = False
    final: bool = False
    """Every face is settled, if all of these experts answer."""

    def settles(self, scores: Array, thresholds: Array, conditions: Array, calibrated: bool) -> Array:
        """For faces x candidates, whether each face is settled."""
        ranked = np.sort(np.column_stack([scores, np.full(len(scores), -np.inf)]), axis=1)
        best, lead = (scores - thresholds).max(1), ranked[:, -1] - ranked[:, -2]
        short = (np.minimum(thresholds, _USUAL) - scores).min(1)
        is_clear = conditions.clip(0) @ (_SHADE if self.lenient and not calibrated else _SHADE + _DISTANCE) < _CLEAR
        return ((best >= self.above) & (lead >= _LEAD)) | ((short >= self.below) & is_clear)


_USUAL = 2.0
"""A higher threshold settles no more strangers: the other experts can add much to a score that is already good."""
_LEAD, _CLEAR = 1.0, 2.2
_SHADE, _DISTANCE = (
    np.array([weights.get(condition, 0) for condition in CONDITIONS])
    for weights in (
        {"side_light": 2.5, "darkness": 2.5, "eyes_covered": 2, "mouth_covered": 1},
        {"smallness": 1, "yaw": 1},
    )
)
_NETWORKS, _QUICK = (Convnet.name, Embedding.name), ("eigenface", "fisherface", "svm")
WITH_EMBEDDER = (
    Stage(_NETWORKS, above=0.35, below=2.5, glance=True),
    Stage(_NETWORKS, above=0.35, below=0.9),
    Stage(_NETWORKS + _QUICK, above=0.15, below=0.3, lenient=True),
)
WITHOUT = (
    Stage((Convnet.name,), above=0.8, glance=True),
    Stage((Convnet.name, *_QUICK), above=0.3, below=0.8),
)
MIN_SHARE = 0.01
"""An expert to which the gate gives less of the weight than this is asked only when everyone is."""


def stages(experts: Sequence[str], shares: Mapping[str, float]) -> list[Stage]:
    """The last is everyone. `shares` has each expert's usual share of the weight. One that it lacks is always asked."""
    worthwhile = tuple(expert for expert, share in shares.items() if share >= MIN_SHARE)
    plan = [
        replace(stage, experts=tuple(e for e in experts if e in stage.experts or e not in shares))
        for stage in (*(WITH_EMBEDDER if Embedding.name in experts else WITHOUT), Stage(worthwhile, final=True))
        if any(expert in experts and expert in shares for expert in stage.experts)
    ]
    return [*plan, Stage(tuple(experts), final=True)]
