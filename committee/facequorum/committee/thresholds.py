"""How high strangers score on a gallery, which turns an error rate into a threshold.

The best merged score of a stranger has an exponential tail: it passes `location + decade * s` about once in 10^s.
The tail's shape comes from strangers in the training data, called the background here. The gallery's own impostor
scores, from each enrolled person scored as a stranger to the rest, then shift and stretch it. The fewer of those there
are, the wider the safety margin.
"""

from typing import NamedTuple

import numpy as np

from .gates import Array

TAIL = 0.1
"""The share of the background strangers to which the tail is fitted."""
PRIOR_PEOPLE = 1.0
"""The background counts as much as this many of the gallery's people in placing the tail."""
PRIOR_PEOPLE_FOR_SPREAD = 12.0
SAFETY = 1.5
"""The operator's rate is a limit, and the tail is an estimate, so thresholds aim this many times lower."""
ERASED_BY_CHANCE, MAX_SET_ASIDE = 0.015, 0.15
ANCHORS = (0.7, 0.9, 0.95)
"""A camera's impostor scores are compared with the background's at these quantiles. The tail is shifted by the
largest of the differences."""
LOOK_ALIKES = 0.12
"""The tail is lengthened by this share if all the weight goes to experts that confuse look-alikes."""
LOWERING = 0.3
"""A gallery whose impostor scores are lower than the background's lowers the threshold by this share of the gap."""
MAX_CLAIM_GALLERY = 300
"""In verification, a larger gallery lowers the threshold no further: the fit holds only in the tail."""


class ImpostorTail(NamedTuple):
    location: float
    decade: float

    def for_gallery(self, growth: float) -> "ImpostorTail":
        """The tail for a gallery `growth` times as large, on which a stranger has that many times the chances."""
        return ImpostorTail(self.location + self.decade * np.log10(growth), self.decade)

    def for_claims(self, people: int) -> "ImpostorTail":
        """The tail in verification, where a stranger has one chance of a false match, and not one for each person."""
        return ImpostorTail(self.location - self.decade * np.log10(np.clip(people, 1, MAX_CLAIM_GALLERY)), self.decade)


def stranger_tail(
    background: Array, own: Array, same_camera_margin: float, look_alike_share: float = 0
) -> ImpostorTail:
    """The tail from the best merged scores of `background` strangers, and this gallery's `own` impostor scores.

    `same_camera_margin` is how much higher strangers may score here for sharing a camera with the gallery.
    `look_alike_share` is the share of the weight that goes to experts that confuse look-alikes.
    """
    mean, deviation, count = background.mean(), background.std(), len(own)
    # A person enrolled under two names is no stranger to the gallery, and must not set its threshold.
    if count > 4:
        low, median, high = np.quantile(own, [0.25, 0.5, 0.75])
        own = own.clip(max=median + 4 * max(deviation, (high - low) / 1.35 if count > 20 else 0))
    else:
        own = own.clip(max=mean + same_camera_margin + 4 * deviation)
    evidence = max(count - 1, 0)  # two people scored against each other give only one comparison
    belief = evidence / (evidence + PRIOR_PEOPLE)
    shift = belief * (own.mean() - mean) if count else 0
    # A small gallery lowers the typical stranger's score far more than it lowers a look-alike's.
    shift = max(shift, belief * shift * LOWERING)
    scatter = own.var() * count if count else 0
    stretch = np.sqrt((scatter / deviation**2 + PRIOR_PEOPLE_FOR_SPREAD) / (evidence + PRIOR_PEOPLE_FOR_SPREAD))
    margin = same_camera_margin / np.sqrt(1 + evidence / PRIOR_PEOPLE)
    return _moved(background, mean, shift + margin, stretch * (1 + LOOK_ALIKES * look_alike_share))


def camera_tail(background: Array, own: Array, people: int, erased: int, look_alike_share: float = 0) -> ImpostorTail:
    """The tail from the impostor scores of a camera's `own` faces, which show this many different `people`.

    Some of the faces may be enrolled people who were not recognised, and would set the threshold too high. Their number
    is estimated as half of those that were recognised and `erased`, less the few that are erased by chance. That many
    of the highest scores are left out.
    """
    missed = np.clip((erased - ERASED_BY_CHANCE * len(own)) / 2, 0, MAX_SET_ASIDE * len(own))
    own, belief = np.sort(own)[: len(own) - int(missed)], people / (people + PRIOR_PEOPLE_FOR_SPREAD)
    shift = (np.quantile(own, ANCHORS) - np.quantile(background, ANCHORS)).max()
    # Poor faces widen the body of the scores more than they lengthen its tail.
    stretch = max(np.sqrt(own.std() / background.std()) ** belief, 1) * (1 + LOOK_ALIKES * look_alike_share)
    margin = 2 * background.std() / np.sqrt(people)  # roughly the standard error of one of those quantiles
    return _moved(background, float(np.quantile(background, 1 - TAIL)), max(shift, belief * shift) + margin, stretch)


def _moved(background: Array, centre: float, shift: float, stretch: float) -> ImpostorTail:
    start = np.quantile(background, 1 - TAIL)
    decade = (background[background >= start] - start).mean() * np.log(10)
    location = centre + shift + stretch * (start - centre + decade * np.log10(TAIL * SAFETY))
    return ImpostorTail(float(location), float(stretch * decade))
