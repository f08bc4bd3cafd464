"""Fitting the error-rate model, by quantile regression on the scores of strangers.

At each of several rates, the loss is the sum of how far strangers' scores pass their thresholds, plus the rate times
the thresholds themselves. At its minimum strangers pass at that rate, both overall and where any one feature is high.

No feature may tell harder strangers from easier ones, and the rate must hold for both. So the fit is repeated, with a
higher cost on the false alarms of any training folder or condition where the rate is not yet safely met.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from facequorum.vision import Array

from ..search.conditions import FLAWS
from ..search.rates import ANCHOR, CLAIM_SCORES, CROWD_KNOTS, SIZE_TERMS, RateModel
from ..search.search import SHORTLIST
from .development import Development
from .mock_galleries import FRONTAL_YAW

SCORES = np.array([1, 1.5, 2, 2.5, 3], np.float32)
"""The fit is at the rates 10^-score."""
RIDGE, EXPERT_RIDGE = 0.01, 0.05
_SMOOTHING = 0.1
"""The loss's corner is rounded over this distance, in normalised units."""
_NEAREST = 0.35
"""Only the pairs that are nearest to passing, so many for each stranger, are used in a round. The rest add nothing."""
_SIZES = 1 + SIZE_TERMS
_ROUNDS, _STEPS, _MAX_COST = 8, 30, 8
_MIN_FALSE_CLAIMS = 2
_MIN_SLOPE, _SLOPE_COST = 0.1, 1.0
"""A tenfold gallery raises the level by at least this, so that no size is taken to be safer than a smaller one."""
_DEVIATIONS = 1.28
"""A rate is safely met if its 90% upper bound is."""


class Weighting(NamedTuple):
    """One way in which the committee may be asked."""

    weights: Array
    """Faces x experts."""
    importance: float
    claims: bool = False


def correlation_of(dev: Development) -> Array:
    """Between the experts' scores of strangers, in the small galleries, whose shortlists select nobody."""
    pairs = dev.is_listed & ~dev.is_true & (dev.sizes <= SHORTLIST)[:, None]
    return np.corrcoef(dev.scores.transpose(1, 0, 2)[:, pairs]).astype(np.float32)


def fit_rates(dev: Development, weightings: Sequence[Weighting], rows: Array) -> RateModel:
    """On the strangers in these `rows`. The first weighting is the default one."""
    experts, width = len(dev.experts), dev.features.shape[2]
    levels, decades = np.zeros((1 + experts, width)), np.zeros((1 + experts, _SIZES))
    model = RateModel(correlation_of(dev), levels, np.zeros(dev.cohorts.shape[1:]), decades)
    cases, costs = [_Cases(dev, model, weighting, rows) for weighting in weightings], np.ones(len(dev.sizes))
    kinds = _kinds(dev)[rows]
    strata = [rows[kinds == kind] for kind in np.unique(kinds)]
    for done in range(_ROUNDS):
        if done > 1:
            tails = model.tails(weightings[0].weights, dev.features, dev.cohorts)
            scores = np.where(dev.is_listed, tails.scores(dev.scores), -np.inf)
            is_named, chosen = scores.max(1) >= ANCHOR, dev.candidates[np.arange(len(scores)), scores.argmax(1)]
            for own in strata:
                excess = _upper_bound(is_named[own], dev.people[own], chosen[own].astype(int)) * 10**ANCHOR
                costs[own] = (costs[own] * np.clip(excess, 0.5, 3) ** 0.7).clip(1, _MAX_COST)
        model = _minimise(model, cases, costs)
    return model


def _kinds(dev: Development) -> Array:
    """Each face's stratum. In a small gallery, frontal faces have one of their own, as most faces at a desk are."""
    is_frontal = dev.conditions[:, FLAWS.index("yaw")] < FRONTAL_YAW
    within = np.where(dev.sizes > SHORTLIST, " large", np.where(is_frontal, " frontal", " turned"))
    return np.where(dev.is_clear, np.char.add(dev.folders.astype(str), within), dev.pairings)


def fit_claim_levels(dev: Development, model: RateModel, weights: Array) -> Array:
    """The scores that false claims pass at each rate, in the worst training folder, or in the poor conditions.

    Hardly any stranger of a mock gallery is near to passing as a claim, so `fit_rates` leaves these far too high.
    """
    features = dev.features.copy()
    features[..., 1:_SIZES] = 0
    scores = model.tails(weights, features, dev.cohorts).scores(dev.scores, claims=True)
    rates = 10.0**-CLAIM_SCORES
    is_false = dev.is_listed & (dev.is_stranger & (dev.sizes <= SHORTLIST))[:, None]
    kinds, levels = np.where(dev.is_clear, dev.folders, -1), []
    for rows in (kinds == kind for kind in np.unique(kinds)):
        if len(own := scores[is_false & rows[:, None]]) * rates.min() >= _MIN_FALSE_CLAIMS:
            levels.append(np.quantile(own, 1 - rates))
    return np.max(levels, 0) if levels else CLAIM_SCORES


def _upper_bound(is_named: Array, strangers: Array, chosen: Array) -> float:
    """On the share that is named. Errors come in clusters, both by the stranger and by whom they are taken for."""
    rate = is_named.mean()
    residuals = [np.bincount(people, is_named - rate) for people in (strangers, chosen)]
    return float(rate + _DEVIATIONS * np.linalg.norm(np.concatenate(residuals)) / len(is_named))


class _Cases:
    """The strangers under one weighting."""

    def __init__(self, dev: Development, model: RateModel, weighting: Weighting, rows: Array) -> None:
        kept = dev.sizes[rows] <= SHORTLIST if weighting.claims else np.ones(len(rows), bool)
        self._dev, self._rows, self._claims = dev, rows[kept], weighting.claims
        shares, self._is_listed = model.shares(weighting.weights[self._rows]), dev.is_listed[self._rows]
        self.mixes = np.column_stack([np.ones(len(shares)), shares]).astype(np.float32)
        self.cohorts = (shares[..., None] * dev.cohorts[self._rows]).reshape(len(shares), -1).astype(np.float32)
        self._sums = np.einsum("fe,fec->fc", shares, dev.scores[self._rows])
        features, counts = self._features(), self._is_listed.sum(1)
        self.sizes, self.mean_features = features[:, 0, :_SIZES].copy(), features.sum(1) / counts[:, None].astype("f4")
        # Every candidate is a false claim of its own, where an identification can go wrong only once.
        chances = counts if weighting.claims else np.ones(len(counts))
        self.budgets = (weighting.importance * chances / chances.sum()).astype(np.float32)
        self._cost = weighting.importance / chances.sum()
        self._count = int(_NEAREST * chances.sum())

    def nearest(self, model: RateModel, costs: Array) -> tuple[Array, Array, Array, Array]:
        """The row, features, weighted sum and cost of each pair that is near to passing."""
        features = self._features()
        levels = np.einsum("fcn,fn->fc", features, (self.mixes @ model.levels).astype(np.float32))
        margins = self._sums - levels - (self.cohorts @ model.cohorts.ravel())[:, None]
        order = np.argsort(-np.where(self._is_listed, margins, -np.inf), axis=None, kind="stable")[: self._count]
        pairs = np.unravel_index(np.sort(order), margins.shape)
        return (
            pairs[0],
            features[pairs],
            self._sums[pairs].astype(np.float32),
            (self._cost * costs[self._rows[pairs[0]]]).astype(np.float32),
        )

    def _features(self) -> Array:
        features = self._dev.features[self._rows]
        features[..., 1:_SIZES] *= not self._claims
        return features


def _minimise(model: RateModel, cases: Sequence[_Cases], row_costs: Array) -> RateModel:
    mixes, cohorts, sizes, means, budgets = (
        np.concatenate([getattr(each, part) for each in cases])
        for part in ("mixes", "cohorts", "sizes", "mean_features", "budgets")
    )
    near, starts = (
        [each.nearest(model, row_costs) for each in cases],
        np.cumsum([0, *(len(each.mixes) for each in cases)]),
    )
    rows = np.concatenate([own[0] + start for own, start in zip(near, starts, strict=False)])
    features, sums, costs = (np.concatenate([own[part] for own in near]) for part in (1, 2, 3))
    rates, above = 10**-SCORES, SCORES - np.float32(ANCHOR)
    emphasis, pair_mixes = rates**-0.5, mixes[rows]  # a rare rate has few cases, and would otherwise count for little
    spent = (emphasis @ rates) * budgets
    level_prices, cohort_prices = (mixes * spent[:, None]).T @ means, spent @ cohorts
    shapes = [model.levels.shape, model.cohorts.shape, model.decades.shape]
    splits = np.cumsum([np.prod(shape) for shape in shapes])[:-1]
    ridges = [np.full(shape, EXPERT_RIDGE) for shape in shapes]
    ridges[0][0], ridges[1][:], ridges[2][0] = RIDGE, RIDGE, RIDGE
    ridges[0][0, :_SIZES] = ridges[2][0, 0] = 0
    ridges[0][1:, 0] = ridges[2][1:, 0] = RIDGE / 10
    ridge, floors = np.concatenate(ridges, axis=None), np.full(shapes[0], -np.inf)
    floors[0, 1:_SIZES], floors[1:, 1:_SIZES] = _MIN_SLOPE, 0
    # The search converges far sooner in coordinates in which the experts' shares, and the features, are uncorrelated.
    by_mix, by_feature, by_size = map(_whitening, (pair_mixes, features, sizes))
    is_crowding = np.broadcast_to(np.arange(shapes[1][1]) < len(CROWD_KNOTS), shapes[1]).ravel()
    by_cohort, is_free = np.diag(3.0 * is_crowding), np.ix_(~is_crowding, ~is_crowding)  # bounded ones stay unmixed
    by_cohort[is_free] = _whitening(cohorts[rows][:, ~is_crowding])
    start = np.concatenate([model.levels, model.cohorts, model.decades], axis=None)

    def unflatten(flat: Array) -> list[Array]:
        return [part.reshape(shape) for part, shape in zip(np.split(flat, splits), shapes, strict=True)]

    def unwhitened(flat: Array) -> Array:
        """The map is symmetric, so it also carries a gradient the other way."""
        levels, on_cohorts, decades = unflatten(flat)
        parts = by_mix @ levels @ by_feature, by_cohort @ on_cohorts.ravel(), by_mix @ decades @ by_size
        return np.concatenate(parts, axis=None)

    def loss(step: Array) -> tuple[float, Array]:
        flat = start + unwhitened(step)
        levels, on_cohorts, decades = unflatten(flat.astype(np.float32))
        decade = np.exp(((mixes @ decades) * sizes).sum(1).clip(-5, 5))
        level = ((features @ levels.T) * pair_mixes).sum(1) + (cohorts @ on_cohorts.ravel())[rows]
        excess = (sums - level)[:, None] - decade[rows, None] * above + _SMOOTHING / 2
        passed = (excess / _SMOOTHING).clip(0, 1)
        value = costs @ (passed * (excess - passed * _SMOOTHING / 2) @ emphasis).astype(float)
        decade_prices = ((emphasis * rates) @ above) * budgets
        value += np.vdot(level_prices, levels.astype(float)) + cohort_prices @ on_cohorts.ravel().astype(float)
        value += decade_prices @ decade.astype(float)
        at_level = costs * (passed @ emphasis)
        at_decade = (decade_prices - np.bincount(rows, costs * (passed @ (emphasis * above)), len(decade))) * decade
        shortfall = (levels - floors).clip(max=0)
        value += _SLOPE_COST * np.sum(shortfall**2)
        gradients = [
            level_prices - (pair_mixes * at_level[:, None]).T @ features + 2 * _SLOPE_COST * shortfall,
            cohort_prices - np.bincount(rows, at_level, len(decade)).astype(np.float32) @ cohorts,
            (mixes * at_decade[:, None].astype(np.float32)).T @ sizes,
        ]
        return value + ridge @ flat**2, unwhitened(np.concatenate(gradients, axis=None) + 2 * ridge * flat)

    lowest = [
        np.full(shapes[0], -np.inf),
        np.where(is_crowding, -model.cohorts.ravel() / 3, -np.inf),
        np.full(shapes[2], -np.inf),
    ]
    bounds, options = Bounds(np.concatenate(lowest, axis=None)), {"maxiter": _STEPS, "ftol": 0}
    step = minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    levels, on_cohorts, decades = unflatten(start + unwhitened(step))
    on_cohorts[:, : len(CROWD_KNOTS)] = on_cohorts[:, : len(CROWD_KNOTS)].clip(0)
    return replace(model, levels=levels, cohorts=on_cohorts, decades=decades)


def _whitening(rows: Array) -> Array:
    variances, axes = np.linalg.eigh(rows.T.astype(float) @ rows / len(rows))
    return axes / np.sqrt(variances + RIDGE) @ axes.T
