"""The stages in which experts are asked, and the rule for stopping early. `background train` fits its margins."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from facequorum.experts import Stage
from facequorum.vision import Array

from .index import Experts
from .rates import ANCHOR

MIN_SHARE = 0.015
"""An expert to which the gate gives less of the weight than this is asked only for a full ballot."""
MIN_LEAD = 1.0


@dataclass(frozen=True)
class CascadeStage:
    through: Stage = Stage.LAST
    """It asks the experts of this stage, and of earlier ones."""
    glance: bool = False
    """Whether the experts use only a single view of each face."""
    for_calibrated: bool = True
    """Whether calibrated cameras use it. Their footage may hold enrolled people, and one weak expert cannot tell those
    from look-alikes well enough to set a threshold."""
    number: int = -1
    """Its row in the fitted margins, if it is an early stage."""
    experts: tuple[str, ...] = ()

    @property
    def is_final(self) -> bool:
        """Whether every face is settled, if all of its experts answer."""
        return self.through is Stage.LAST


_WITH_PRETRAINED = (CascadeStage(Stage.FIRST, glance=True), CascadeStage(Stage.FIRST), CascadeStage(Stage.SECOND))
_WITHOUT_PRETRAINED = (CascadeStage(Stage.FIRST, glance=True, for_calibrated=False), CascadeStage(Stage.SECOND))


def settles(margins: Array, scores: Array, thresholds: Array, unasked: Array) -> Array:
    """Whether each face is settled, given scores and thresholds of faces x candidates.

    It is settled as known if its best score is far enough above the threshold, and well ahead of the next. It is
    settled as a stranger's if every score is far enough below, which depends on the share of the gate's weight that
    is still `unasked`. A stricter threshold settles no more strangers, as later experts can add much to a good score.
    """
    above, below, slope = margins
    ranked = np.sort(np.column_stack([scores, np.full(len(scores), -np.inf)]), axis=1)
    excess, lead = (scores - thresholds).max(1), ranked[:, -1] - ranked[:, -2]
    shortfall = (np.minimum(thresholds, ANCHOR) - scores).min(1)
    return ((excess >= above) & (lead >= MIN_LEAD)) | (shortfall >= below + slope * unasked)


def has_pretrained(experts: Experts) -> bool:
    return any(kind.pretrained for kind in experts.values())


def without_pretrained(experts: Experts) -> Experts:
    return {name: kind for name, kind in experts.items() if not kind.pretrained}


def plan(experts: Experts, fitted: Collection[str], shares: Mapping[str, float]) -> list[CascadeStage]:
    """The stages in order. The last asks every expert.

    An expert that the gate was not `fitted` with is asked at every stage. `shares` has each expert's usual share of the
    gate's weight, where that is known.
    """
    stages, early = [], _WITH_PRETRAINED if has_pretrained(experts) else _WITHOUT_PRETRAINED
    for stage in (*(replace(stage, number=number) for number, stage in enumerate(early)), CascadeStage()):
        known = {name for name, kind in experts.items() if name in fitted and kind.stage <= stage.through}
        if known := {name for name in known if not stage.is_final or shares.get(name, 1) >= MIN_SHARE}:
            stages.append(replace(stage, experts=tuple(e for e in experts if e in known or e not in fitted)))
    return [*stages, CascadeStage(experts=tuple(experts))]
