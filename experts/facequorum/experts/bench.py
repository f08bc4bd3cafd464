"""One expert at work: its templates, and the calibration that puts every expert's scores on one scale.

A calibrated score is (raw - (probe's level + template's level) / 2) / spread. A level is the mean of the best scores
against other people, so 0 means "as alike as the nearest other people are". The other people are the synthetic faces
and the gallery. The spread is the standard deviation of scores between synthetic faces.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from facequorum.vision import Array, Portrait

from .contract import Expert

NEIGHBOURS = 5
SLOW_COHORT = 24
"""An expert that cannot scan takes its levels from the shortlist and from this many synthetic faces."""
LIMIT = 30.0
ABSENT = -2 * LIMIT
"""The score in a column that holds nobody, or the probe's own person in a trial."""
_CHUNK = 32

Probes = Sequence[Portrait] | Array
"""Faces; or the columns of cohort members, each to be scored as a stranger to the rest of the gallery."""


class Bench:
    """People are columns, chosen by the caller. The first columns are the synthetic faces."""

    def __init__(self, expert: Expert, synthetic: Sequence[Portrait]) -> None:
        self._expert = expert
        features = self._describe(synthetic)
        self._templates = np.stack([expert.enroll(row[None]) for row in features])
        self._synthetic = features if expert.scans else features[:SLOW_COHORT].copy()
        self._cohort: dict[int, Array] = {}
        self._occupied = np.ones(len(features), bool)
        self._nearest = np.full((len(features), NEIGHBOURS + 1), np.nan, np.float32)

        scores = expert.compare(self._synthetic, self._templates)
        others = scores[np.eye(len(scores), len(features)) == 0]
        self._spread, self._least_level = float(others.std()) + 1e-9, -np.inf
        if expert.impostor_score is not None:
            # Synthetic faces may look less alike to a network than real ones do, so what is known of real ones sets
            # a floor. It can only make the expert more careful.
            self._spread = max(self._spread, (expert.impostor_score - float(others.mean())) / 4)
            self._least_level = expert.impostor_score - 2.2 * self._spread

    def make_templates(self, people: Sequence[Sequence[Portrait]]) -> list[Array]:
        return [self._expert.enroll(self._describe(faces)).astype(np.float32) for faces in people]

    def update(self, templates: Mapping[int, Array | None], cohort: Mapping[int, Portrait | None]) -> None:
        """Seat these templates and take these faces into the cohort. None clears a column."""
        if (missing := max(templates, default=0) + 1 - len(self._occupied)) > 0:
            self._occupied = np.pad(self._occupied, (0, missing))
            self._nearest = np.pad(self._nearest, ((0, missing), (0, 0)))
            if len(self._occupied) > len(self._templates):
                self._templates = np.pad(self._templates, ((0, missing + len(self._templates) // 4), (0, 0)))
        for column, template in templates.items():
            self._templates[column] = 0 if template is None else template
            self._occupied[column], self._nearest[column] = template is not None, np.nan
        for column, face in cohort.items():
            self._cohort.pop(column, None)
            if face is not None:
                self._cohort[column] = self._describe([face])[0]
        if cohort and self._expert.scans:
            self._nearest[:] = np.nan

    def scan(self, probes: Probes) -> Array:
        """Calibrated scores, probes x all columns."""
        columns = np.arange(len(self._occupied))
        raw = self._expert.compare(self._features(probes), self._templates[: len(columns)])
        return self._calibrate(raw, probes, columns)

    def score(self, probes: Probes, shortlists: Array) -> Array:
        """Calibrated scores for each probe's own list of columns."""
        pairs = zip(self._features(probes), shortlists, strict=True)
        raw = np.vstack([self._expert.compare(row[None], self._templates[columns]) for row, columns in pairs])
        return self._calibrate(raw, probes, shortlists)

    def _describe(self, faces: Sequence[Portrait]) -> Array:
        return np.vstack([self._expert.describe(faces[at : at + _CHUNK]) for at in range(0, len(faces), _CHUNK)])

    def _features(self, probes: Probes) -> Array:
        return np.stack([self._cohort[c] for c in probes]) if isinstance(probes, np.ndarray) else self._describe(probes)

    def _calibrate(self, raw: Array, probes: Probes, columns: Array) -> Array:
        if not np.isfinite(raw).all():
            raise ValueError(f"{self._expert.name} gave a score that is not a number.")
        own = probes[:, None] if isinstance(probes, np.ndarray) else None
        seen = self._occupied[columns] & (columns != (-1 if own is None else own))
        # A probe's very best score may be its own person's, so its level leaves that out.
        probe_level = _best(np.where(seen, raw, -np.inf))[:, 1:].mean(1, keepdims=True)
        nearest = self._nearest_others(columns)
        template_level = nearest[..., :-1].mean(-1)
        if own is not None and self._expert.scans:  # a real stranger would have no part in the template's level
            template_level = template_level - (raw - nearest[..., -1]).clip(0) / NEIGHBOURS
        level = (probe_level.clip(self._least_level) + template_level.clip(self._least_level)) / 2
        return np.where(seen, ((raw - level) / self._spread).clip(-LIMIT, LIMIT), ABSENT).astype(np.float32)

    def _nearest_others(self, columns: Array) -> Array:
        """Each template's best scores from other people's faces, worked out when first needed."""
        if len(unknown := np.unique(columns[np.isnan(self._nearest[columns, 0])])):
            cohort = self._cohort if self._expert.scans else {}
            raw = self._expert.compare(np.vstack([self._synthetic, *cohort.values()]), self._templates[unknown]).T
            owners = np.array([*range(len(self._synthetic)), *cohort])
            self._nearest[unknown] = _best(np.where(unknown[:, None] == owners, -np.inf, raw))
        return self._nearest[columns]


def _best(raw: Array) -> Array:
    """Each row's highest scores, the highest first: one more than a level needs."""
    return -np.sort(np.partition(-raw, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1], axis=1)
