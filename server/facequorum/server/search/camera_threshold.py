"""How far a calibrated camera's own strangers move its threshold."""

import numpy as np

from facequorum.vision import Array

from .rates import ANCHOR

ERASED_BY_CHANCE, MAX_SET_ASIDE = 0.015, 0.15
ANCHORS = np.array([0.7, 0.9, 0.95])
"""The strangers' scores are compared at these quantiles with what the error-rate model expects."""
PRIOR_PEOPLE = 12
"""The error-rate model counts as much as this many of the camera's strangers."""


def camera_shift(best: Array, people: int, erased: int) -> float:
    """What to take off every score, given the `best` score of each of the camera's faces, which show so many `people`.

    It is the upper confidence bound on the largest difference at the anchors, drawn toward 0 if the people are few,
    and never below a difference that was seen. So it lowers the threshold only where many strangers all scored low.
    A difference that grows from anchor to anchor shows a longer tail, and then the threshold is lowered less.

    Some of the faces may be enrolled people who were not recognised, and would set the threshold too high. Their number
    is estimated as half of those that were recognised and `erased`, less the few that are erased by chance. That many
    of the highest scores are left out.
    """
    missed = np.clip((erased - ERASED_BY_CHANCE * len(best)) / 2, 0, MAX_SET_ASIDE * len(best))
    found, expected = np.quantile(np.sort(best)[: len(best) - int(missed)], ANCHORS), -np.log10(1 - ANCHORS)
    errors, differences = np.sqrt(ANCHORS / (1 - ANCHORS) / people) / np.log(10), found - expected
    shift = float(max((differences + 2 * errors).max() * people / (people + PRIOR_PEOPLE), differences.max()))
    growth = max(np.polyfit(expected, differences, 1)[0], 0)
    return shift if shift >= 0 else min(shift + float(growth * (ANCHOR - expected[-1])), 0)
