"""How far a calibrated camera's own strangers move its threshold."""

import numpy as np

from facequorum.vision import Array

ERASED_BY_CHANCE, MAX_SET_ASIDE = 0.015, 0.15
ANCHORS = np.array([0.7, 0.9, 0.95])
"""The strangers' scores are compared at these quantiles with what the error-rate model expects."""
PRIOR_PEOPLE = 12
"""The error-rate model counts as much as this many of the camera's strangers."""


def camera_shift(best: Array, people: int, erased: int) -> float:
    """What to take off every score, given the `best` score of each of the camera's faces, which show so many `people`.

    It is the upper confidence bound on the largest difference at the anchors, drawn toward 0 if the people are few,
    and never below a difference that was seen. So it lowers the threshold only where many strangers all scored low.

    Some of the faces may be enrolled people who were not recognised, and would set the threshold too high. Their number
    is estimated as half of those that were recognised and `erased`, less the few that are erased by chance. That many
    of the highest scores are left out.
    """
    missed = np.clip((erased - ERASED_BY_CHANCE * len(best)) / 2, 0, MAX_SET_ASIDE * len(best))
    found, expected = np.quantile(np.sort(best)[: len(best) - int(missed)], ANCHORS), -np.log10(1 - ANCHORS)
    errors = np.sqrt(ANCHORS / (1 - ANCHORS) / people) / np.log(10)
    bound = (found - expected + 2 * errors).max() * people / (people + PRIOR_PEOPLE)
    return float(max(bound, (found - expected).max()))
