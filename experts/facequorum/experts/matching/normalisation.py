"""Adaptive symmetric score normalisation (a form of AS-norm), which puts every expert's scores on one scale.

    normalised = (raw - (probe's cohort mean + template's cohort mean) / 2) / scale

A cohort mean is the mean of the best few scores against other people, so 0 means "as alike as the nearest other people
are". A probe's cohort is the synthetic faces and the gallery. A template's cohort is the synthetic faces and one face
of each of the first people enrolled or, on a calibrated camera, that camera's own strangers. The scale is the standard
deviation of scores between synthetic faces.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Expert
from .templates import describe

NEIGHBOURS = 5
"""How many of the best scores make a cohort mean."""
SLOW_COHORT = 24
"""The cohort's size for an expert that cannot scan."""
MIN_COHORT = 100
"""A camera with fewer strangers than this has the synthetic faces in its cohort too."""
LIMIT = 30.0
"""Normalised scores are clipped to this."""
_ROUNDING = 1e-3
"""How much one score may differ between two batches, in normalised units."""


class NormaliserState(NamedTuple):
    """What an index starts with. Fitting it is slow, so a camera's is fitted in a task, and stored."""

    synthetic_templates: Array
    cohort_features: Array
    cohort_slots: Array
    """For each row of `cohort_features`, the slot of the same synthetic face, or -1 for a camera's stranger."""
    scale: float
    min_mean: float
    """A floor under every cohort mean."""

    def pack(self) -> Arrays:
        return {
            "rivals": self.synthetic_templates,
            "others": self.cohort_features,
            "owners": self.cohort_slots,
            "scale": np.array([self.scale, self.min_mean]),
        }

    @classmethod
    def unpack(cls, arrays: Arrays) -> "NormaliserState":
        return cls(arrays["rivals"], arrays["others"], arrays["owners"], *arrays["scale"].tolist())


def fit_normaliser(
    expert: Expert, synthetic: Sequence[Portrait], strangers: Sequence[Portrait] = ()
) -> NormaliserState:
    """For cameras in general or, given its `strangers`, for one camera."""
    features = describe(expert, synthetic)
    templates = np.stack([expert.enroll(row[None]) for row in features]).astype(np.float32)
    cohort = features if expert.scans else features[:SLOW_COHORT].copy()
    if expert.competes:  # a face's own template would win outright, so other faces' templates are used
        scores = expert.compare(cohort, templates[SLOW_COHORT : 2 * SLOW_COHORT]).ravel()
    else:
        scores = expert.compare(cohort, templates)[np.eye(len(cohort), len(templates)) == 0]
    scale, min_mean = float(scores.std()) + 1e-9, -np.inf
    if expert.impostor_score is not None:
        # Synthetic faces may look less alike to a network than real ones do, so what is known of real ones sets
        # a floor. It can only make the expert more careful.
        scale = max(scale, (expert.impostor_score - float(scores.mean())) / 4)
        min_mean = expert.impostor_score - 2.2 * scale
    slots = np.arange(len(cohort))
    if strangers:
        own = describe(expert, strangers if expert.scans else strangers[:SLOW_COHORT])
        kept = 0 if len(own) >= (MIN_COHORT if expert.scans else SLOW_COHORT) else len(cohort)
        cohort, slots = np.vstack([cohort[:kept], own]), np.append(slots[:kept], np.full(len(own), -1))
    return NormaliserState(templates, cohort, slots, scale, min_mean)


class ScoreNormaliser:
    """The cohort, and each template's best scores against it. `templates` is always the index's table, by slot."""

    def __init__(self, expert: Expert, state: NormaliserState) -> None:
        self._expert, self._state = expert, state
        self.cohort: dict[int, Array] = {}
        """The features of one face of each enrolled cohort member, by slot."""
        self._best = np.full((len(state.synthetic_templates), NEIGHBOURS + 1), np.nan, np.float32)
        """A row is NaN until it is needed, and again once it is out of date."""

    def reset(self, slots: Sequence[int], size: int) -> None:
        """Call it when these slots' templates have changed, in a table that now has `size` rows."""
        if (missing := size - len(self._best)) > 0:
            self._best = np.pad(self._best, ((0, missing), (0, 0)), constant_values=np.nan)
        self._best[slots] = np.nan

    def add_member(self, slot: int, features: Array, templates: Array) -> None:
        self.cohort[slot] = features.copy()
        self._reset_near(features, templates)

    def remove_member(self, slot: int, templates: Array) -> None:
        if slot in self.cohort:
            self._reset_near(self.cohort.pop(slot), templates)

    def probe_means(self, raw: Array, valid: Array) -> Array:
        """A column of cohort means. A probe's very best score may be its own person's, so that is left out."""
        return _best(np.where(valid, raw, -np.inf))[:, 1:].mean(1, keepdims=True)

    def normalise(self, raw: Array, probe_means: Array, slots: Array, templates: Array, in_cohort: bool) -> Array:
        """`raw` has the scores against `slots`. `in_cohort` says that the probes are in the templates' cohort."""
        if not np.isfinite(raw).all():
            raise ValueError(f"{self._expert.name} gave a score that is not a number.")
        means = probe_means if self._expert.competes else self._template_means(slots, templates)
        if in_cohort:  # a real stranger would have no part in a template's mean, so the probe's part is taken out
            means = means - (raw - self._best[slots, -1]).clip(0) / NEIGHBOURS
        floor = self._state.min_mean
        centre = (np.maximum(probe_means, floor) + np.maximum(means, floor)) / 2
        return ((raw - centre) / self._state.scale).clip(-LIMIT, LIMIT)

    def normalise_by_synthetic(self, raw: Array, features: Array) -> Array:
        """A rough normalisation that needs no gallery: each probe's mean is taken among the synthetic faces alone."""
        means = _best(self._expert.compare(features, self._state.synthetic_templates)).mean(1, keepdims=True)
        return (raw - np.maximum(means, self._state.min_mean)) / self._state.scale

    def _template_means(self, slots: Array, templates: Array) -> Array:
        if len(unknown := np.unique(slots[np.isnan(self._best[slots, 0])])):
            members = self.cohort if self._expert.scans else {}
            features = np.vstack([self._state.cohort_features, *members.values()])
            raw = self._expert.compare(features, templates[unknown]).T
            is_own = unknown[:, None] == np.array([*self._state.cohort_slots, *members])
            self._best[unknown] = _best(np.where(is_own, -np.inf, raw))
        return self._best[slots, :-1].mean(-1)

    def _reset_near(self, features: Array, templates: Array) -> None:
        """A face that joins or leaves the cohort affects only the templates that have it among their best scores."""
        if self._expert.scans and not np.isnan(self._best[:, 0]).all():
            raw = self._expert.compare(features[None], templates)[0]
            self._best[raw >= self._best[:, -1] - _ROUNDING * self._state.scale] = np.nan


def _best(raw: Array) -> Array:
    """Each row's highest scores, the highest first: one more than a cohort mean needs."""
    return -np.sort(np.partition(-raw, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1], axis=1)
