"""95% intervals for rates, where one person's trials are not independent."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from facequorum.vision import Array

RESAMPLES = 1000


def rate_interval(hits: Array, people: Array) -> list[float]:
    """For the share of trials that are hits. `people` says whose each trial is."""
    person = np.unique(people, return_inverse=True)[1]
    own_hits, own_trials = np.bincount(person, hits), np.bincount(person)
    draws = np.random.default_rng(0).integers(len(own_trials), size=(RESAMPLES, len(own_trials)))
    return interval(float(hits.mean()), own_hits[draws].sum(1) / own_trials[draws].sum(1), people)


def interval(rate: float, resampled: Sequence[float], people: Array) -> list[float]:
    low, high = _exact_interval(rate, _effective_size(rate, resampled, people))
    return [min(low, float(np.quantile(resampled, 0.025))), max(high, float(np.quantile(resampled, 0.975)))]


def _effective_size(rate: float, resampled: Sequence[float], people: Array) -> float:
    """How many independent trials the photos of `people` are worth: at least one a person, and at most one a photo.

    It is the number for which a binomial rate would vary as the resampled one does. Where
    that did not vary, nothing shows that one person's photos are independent, so each person counts once.
    """
    count, variance = len(set(people)), float(np.var(resampled))
    if variance < 1e-12 or count < 2:
        return count
    few_people = (stats.t.ppf(0.975, len(people) - 1) / stats.t.ppf(0.975, count - 1)) ** 2
    return float(np.clip(rate * (1 - rate) / variance * few_people, count, len(people)))


def _exact_interval(rate: float, trials: float) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    hits, misses = rate * trials, (1 - rate) * trials
    low = stats.beta.ppf(0.025, hits, misses + 1) if hits else 0
    high = stats.beta.ppf(0.975, hits + 1, misses) if misses else 1
    return float(low), float(high)
