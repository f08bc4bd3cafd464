"""The stages in which experts are asked, and the rule for stopping early.

The margins are those beyond which the full committee almost never disagreed, on held-out training people. Each stage
has a threshold of its own, fitted for just its experts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from facequorum.experts import Stage
from facequorum.vision import CONDITIONS, Array

from .index import Experts

MIN_SHARE = 0.01
"""An expert to which the gate gives less of the weight than this is asked only for a full ballot."""
_USUAL_THRESHOLD = 2.0
"""A stricter threshold does not settle more strangers early: later experts can add much to a score that is good."""
_MIN_LEAD = 1.0
_MAX_DIFFICULTY = 2.2
"""A face is clear if the weighted sum of its conditions is below this."""
_POOR_LIGHT_OR_COVERED, _SMALL_OR_TURNED = (
    np.array([weights.get(condition, 0) for condition in CONDITIONS])
    for weights in (
        {"side_light": 2.5, "darkness": 2.5, "eyes_covered": 2, "mouth_covered": 1},
        {"smallness": 1, "yaw": 1},
    )
)


@dataclass(frozen=True)
class CascadeStage:
    through: Stage = Stage.LAST
    """It asks the experts of this stage, and of earlier ones."""
    above: float = np.inf
    """A face is settled as known if its best score is this far above the threshold, and well ahead of the next."""
    below: float = np.inf
    """A clear face is settled as a stranger's if every score is this far below the threshold."""
    lenient: bool = False
    """Whether a small or turned face counts as clear, unless its camera is calibrated for such faces."""
    glance: bool = False
    """Whether the experts use only a single view of each face."""
    for_calibrated: bool = True
    """Whether calibrated cameras use it. Their footage may hold enrolled people, and one weak expert cannot tell those
    from look-alikes well enough to set a threshold."""
    experts: tuple[str, ...] = ()

    @property
    def is_final(self) -> bool:
        """Whether every face is settled, if all of its experts answer."""
        return self.through is Stage.LAST

    def settles(self, scores: Array, thresholds: Array, conditions: Array, calibrated: bool) -> Array:
        """Whether each face is settled, given scores and thresholds of faces x candidates."""
        ranked = np.sort(np.column_stack([scores, np.full(len(scores), -np.inf)]), axis=1)
        excess, lead = (scores - thresholds).max(1), ranked[:, -1] - ranked[:, -2]
        shortfall = (np.minimum(thresholds, _USUAL_THRESHOLD) - scores).min(1)
        weights = _POOR_LIGHT_OR_COVERED + (0 if self.lenient and not calibrated else _SMALL_OR_TURNED)
        is_clear = conditions.clip(0) @ weights < _MAX_DIFFICULTY
        return ((excess >= self.above) & (lead >= _MIN_LEAD)) | ((shortfall >= self.below) & is_clear)


_WITH_PRETRAINED = (
    CascadeStage(Stage.FIRST, above=0.35, below=2.5, glance=True),
    CascadeStage(Stage.FIRST, above=0.35, below=0.9),
    CascadeStage(Stage.SECOND, above=0.15, below=0.3, lenient=True),
)
_WITHOUT_PRETRAINED = (
    CascadeStage(Stage.FIRST, above=0.8, glance=True, for_calibrated=False),
    CascadeStage(Stage.SECOND, above=0.3, below=0.8),
)


def has_pretrained(experts: Experts) -> bool:
    return any(kind.pretrained for kind in experts.values())


def without_pretrained(experts: Experts) -> Experts:
    return {name: kind for name, kind in experts.items() if not kind.pretrained}


def plan(experts: Experts, shares: Mapping[str, float]) -> list[CascadeStage]:
    """The stages in order. The last asks every expert.

    `shares` has each expert's usual share of the gate's weight. An expert that is not in it is asked at every stage.
    """
    stages = []
    for stage in (*(_WITH_PRETRAINED if has_pretrained(experts) else _WITHOUT_PRETRAINED), CascadeStage()):
        known = {name for name, kind in experts.items() if name in shares and kind.stage <= stage.through}
        if known := {name for name in known if not stage.is_final or shares[name] >= MIN_SHARE}:
            stages.append(replace(stage, experts=tuple(e for e in experts if e in known or e not in shares)))
    return [*stages, CascadeStage(experts=tuple(experts))]
