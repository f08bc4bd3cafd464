"""The error-rate model: from the experts' weighted scores to how rarely a stranger scores as high.

The weights are scaled so that strangers' weighted sums have the same spread, whichever experts are asked. The level
that one stranger in 100 passes is linear in features of the probe, the enrolled photos and the gallery, with a row of
coefficients for the committee and one for each expert, by its weight. Each further `decade` is passed ten times more
rarely. `background train` fits all of it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facequorum.vision import Array

from .conditions import FLAWS, WIDTH, flaw_levels
from .scores import ScoreTable
from .search import SHORTLIST

ANCHOR = 2.0
"""The score at the fitted level."""
SIZE_TERMS = 3
"""The first features are a constant, and then this many of the gallery's size."""
CLAIM_SCORES = np.array([2, 3], np.float32)
CROWD_KNOTS = np.array([-2, -1, 0], np.float32)
_MAX_NEARNESS = 4
_COLOUR_UNITS = np.array([0.06, 0.06, 0.1, 0.1, 0.3], np.float32)
_YAW = FLAWS.index("yaw")


def size_features(size: Array) -> Array:
    """A constant, and how far the logarithm of the gallery's size lies into each of three decades."""
    decades = np.log10(np.maximum(size, 1))[..., None] - np.arange(SIZE_TERMS)
    parts = np.ones_like(decades[..., :1]), decades.clip(0, [1] * (SIZE_TERMS - 1) + [np.inf])
    return np.concatenate(parts, -1, dtype=np.float32)


def pair_features(conditions: Array, enrolled: Array, size: int) -> Array:
    """Faces x candidates x features: the size, the flaws of each side and those that both have, and their likeness."""
    probe, photos = np.broadcast_arrays(flaw_levels(conditions)[:, None], flaw_levels(enrolled))
    colours = np.abs(conditions[:, None, len(FLAWS) :] - enrolled[..., len(FLAWS) : WIDTH]) / _COLOUR_UNITS
    unlike = colours.mean(-1, keepdims=True)
    turn = np.abs(probe[..., [_YAW]] - photos[..., [_YAW]])
    sizes = np.broadcast_to(size_features(np.array(size)), (*unlike.shape[:2], 1 + SIZE_TERMS))
    likeness = np.exp(-unlike), np.exp(-unlike / 3), np.exp(-4 * turn)
    parts = sizes, probe, photos, np.minimum(probe, photos), *likeness, enrolled[..., WIDTH:].clip(max=1.5)
    return np.concatenate(parts, -1, dtype=np.float32)


def crowding(table: ScoreTable, claims: bool = False) -> Array:
    """Faces x experts x knots: how far the face's median score on its shortlist lies above each knot.

    It is high if the gallery has many of the face's look-alikes, as when all share a camera, a family or a homeland.
    One person enrolled twice does not move a median. It counts for less in a large gallery, where the probe's cohort
    mean has part of this effect, and for `claims` hardly at all, as other look-alikes are no risk to those.
    """
    others = min(table.scores.shape[2], SHORTLIST) - 1
    typical = np.sort(table.scores[..., :SHORTLIST], axis=2)[..., (others - 1) // 2 if others else 0]
    listed = min(SHORTLIST / table.gallery_size, 1) if table.gallery_size else 0
    belief = others / (others + 1) * listed ** (2 if claims else 0.5)
    return np.float32(belief) * (typical[..., None].clip(max=CROWD_KNOTS[-1] + 1) - CROWD_KNOTS).clip(0)


def cohort_features(table: ScoreTable, claims: bool = False) -> Array:
    """Faces x experts x features: the `crowding`, and then the face's nearness to the reference population."""
    return np.concatenate([crowding(table, claims), table.nearness.clip(-_MAX_NEARNESS, _MAX_NEARNESS)], 2)


def as_claims(scores: Array, levels: Array) -> Array:
    """Scores in a gallery of one, as those of claims. False claims pass the `levels` at the rates of `CLAIM_SCORES`."""
    return scores + np.interp(scores, levels, CLAIM_SCORES - levels)


class Tails(NamedTuple):
    """Where strangers' scores lie."""

    shares: Array
    """Faces x experts: the weights, scaled."""
    levels: Array
    """Faces x candidates: the weighted sum that one stranger in 100 passes."""
    decades: Array
    """A column."""

    def scores(self, normalised: Array, claims: bool = False) -> Array:
        """Faces x candidates, from the experts' scores.

        In identification nobody has a lower level than the best match, so that an easy level cannot put them first.
        """
        sums, levels = np.einsum("fe,fec->fc", self.shares, normalised), self.levels
        if not claims:
            levels = np.maximum(levels, np.take_along_axis(levels, sums.argmax(1)[:, None], 1))
        return ANCHOR + (sums - levels) / self.decades


@dataclass(frozen=True)
class RateModel:
    """Tables with a row more than there are experts have the committee's own first."""

    correlation: Array
    """Experts x experts, of strangers' scores."""
    levels: Array
    """A row of coefficients on `pair_features`."""
    cohorts: Array
    """A row of coefficients on `cohort_features`. None on the crowding is negative, so it can only raise a level."""
    decades: Array
    """A row of coefficients on `size_features`, which give the logarithm of the decade."""

    def seated(self, seats: Array) -> "RateModel":
        """For other experts, each a mixture of the fitted ones by its row of `seats`."""
        correlation = seats @ self.correlation @ seats.T
        np.fill_diagonal(correlation, 1)
        levels, decades = (np.vstack([rows[:1], seats @ rows[1:]]) for rows in (self.levels, self.decades))
        return RateModel(correlation, levels, seats @ self.cohorts, decades)

    def shares(self, weights: Array) -> Array:
        return weights / np.sqrt(((weights @ self.correlation) * weights).sum(1, keepdims=True))

    def tails(self, weights: Array, features: Array, cohorts: Array) -> Tails:
        """For weights of faces x experts, and the table's `pair_features` and `cohort_features`."""
        shares = self.shares(weights)
        rows = np.column_stack([np.ones(len(shares)), shares])
        levels = np.einsum("fcn,fn->fc", features, rows @ self.levels)
        levels += np.einsum("fe,fek,ek->f", shares, cohorts, self.cohorts)[:, None]
        decades = np.exp(((rows @ self.decades) * features[:, 0, : 1 + SIZE_TERMS]).sum(1, keepdims=True))
        return Tails(shares, levels, decades)

    def alone(self, scores: Array, features: Array, cohorts: Array) -> Array:
        """Faces x experts x candidates: the scores that each expert would give as a committee of one."""
        levels = (features @ (self.levels[0] + self.levels[1:]).T).transpose(0, 2, 1)
        levels = levels + (cohorts * self.cohorts).sum(2, keepdims=True)
        decades = np.exp(features[:, 0, : 1 + SIZE_TERMS] @ (self.decades[0] + self.decades[1:]).T)
        return ANCHOR + (scores - levels) / decades[..., None]
