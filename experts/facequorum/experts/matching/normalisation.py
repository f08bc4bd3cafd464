"""Adaptive symmetric score normalisation (a form of AS-norm), which puts every expert's scores on one scale.

    normalised = (raw - (probe's cohort mean + template's cohort mean) / 2) / scale

A cohort mean is the mean of a face's best few scores against other people, so 0 means "as alike as its look-alikes
are". Both cohorts hold the reference population. A probe's also holds the gallery, and on a calibrated camera a
template's also holds that camera's strangers. These can only raise a mean.
"""

import numpy as np

from facequorum.vision import Array

from ..base import Expert
from .references import References, best_scores, nearness, neighbours

LIMIT = 30.0
"""Normalised scores are clipped to this."""


class ScoreNormaliser:
    def __init__(self, expert: Expert, references: References, strangers: Array | None = None) -> None:
        """`strangers` are the features of a calibrated camera's own faces."""
        self._expert, self.references, self._count = expert, references, neighbours(expert)
        self._cohort = references.features if strangers is None else np.vstack([references.features, strangers])

    def probe_means(self, to_references: Array, to_gallery: Array) -> Array:
        """A column of cohort means."""
        return best_scores(self.probe_cohorts(to_references, to_gallery), self._count).mean(1, keepdims=True)

    def probe_cohorts(self, to_references: Array, to_gallery: Array) -> Array:
        """The references come first. A probe's best score in the gallery may be its own person's, and is left out."""
        others = (
            best_scores(to_gallery, min(to_gallery.shape[1], self._count + 1))[:, 1:] if to_gallery.size else to_gallery
        )
        return np.hstack([to_references, others])

    def nearness(self, to_references: Array) -> Array:
        """How well the reference population covers each face's kind, in normalised units. 0 is as for its own faces."""
        found = nearness(to_references, self._count) - self.references.typical
        return (found / self.references.scale).astype(np.float32)

    def template_levels(self, templates: Array) -> Array:
        """For each template, its cohort mean, and its best score that is not in that mean."""
        best = best_scores(self._expert.compare(self._cohort, templates).T, self._count + 1)
        return np.column_stack([best[:, :-1].mean(1), best[:, -1]])

    def normalise(self, raw: Array, probe_means: Array, levels: Array | None, in_cohort: bool = False) -> Array:
        """`levels` are those of `raw`'s templates. `in_cohort` says that the probes are in the templates' cohort."""
        if not np.isfinite(raw).all():
            raise ValueError(f"{self._expert.name} gave a score that is not a number.")
        means = probe_means if levels is None else levels[..., 0]
        if in_cohort and levels is not None:  # a real stranger would have no part in a template's mean
            means = means - (raw - levels[..., 1]).clip(0) / self._count
        return ((raw - (probe_means + means) / 2) / self.references.scale).clip(-LIMIT, LIMIT)
