"""One expert's templates for one camera, and the normalisation that puts every expert's scores on one scale.

A normalised score is (raw - (probe's level + template's level) / 2) / spread. A level is the mean of the best scores
against other people, so 0 means "as alike as the nearest other people are". A probe's other people are the synthetic
faces and the gallery. So are a template's, except on a calibrated camera, where they are that camera's own strangers.
The spread is the standard deviation of scores between synthetic faces.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from more_itertools import sliced

from facequorum.vision import Array, Portrait

from ..base import Arrays, Expert

NEIGHBOURS = 5
SLOW_COHORT = 24
"""An expert that cannot scan takes its levels from the shortlist and from this many other faces."""
MIN_COHORT = 100
"""A camera with fewer strangers than this has the synthetic faces in its cohort too."""
LIMIT = 30.0
ABSENT = -2 * LIMIT
"""The score in a column that holds nobody, or the probe's own person in a trial."""
_CHUNK, _PEOPLE_BATCH = 32, 8

Probes = Sequence[Portrait] | Array
"""Faces; or the columns of cohort members, each to be scored as a stranger to the rest of the gallery."""


def make_templates(expert: Expert, people: Sequence[Sequence[Portrait]]) -> list[Array]:
    people = [[face for face in faces if expert.synthetic or not face.domain] for faces in people]
    templates: list[Array] = []
    for some in sliced(people, _PEOPLE_BATCH):
        features = _in_chunks(expert.describe, [face for faces in some for face in faces])
        ends = np.cumsum([len(faces) for faces in some[:-1]], dtype=int)
        templates += [expert.enroll(own).astype(np.float32) for own in np.split(features, ends)]
    return templates


def fit_normaliser(expert: Expert, synthetic: Sequence[Portrait], strangers: Sequence[Portrait] = ()) -> Arrays:
    """All that a desk starts with. This is the slow part, so for a camera it is done apart from the actors."""
    features = _in_chunks(expert.describe, synthetic)
    rivals = np.stack([expert.enroll(row[None]) for row in features]).astype(np.float32)
    others = features if expert.scans else features[:SLOW_COHORT].copy()
    if expert.competes:  # a face's own template would take everything
        scores = expert.compare(others, rivals[SLOW_COHORT : 2 * SLOW_COHORT]).ravel()
    else:
        scores = expert.compare(others, rivals)[np.eye(len(others), len(rivals)) == 0]
    spread, least_level = float(scores.std()) + 1e-9, -np.inf
    if expert.impostor_score is not None:
        # Synthetic faces may look less alike to a network than real ones do, so what is known of real ones sets
        # a floor. It can only make the expert more careful.
        spread = max(spread, (expert.impostor_score - float(scores.mean())) / 4)
        least_level = expert.impostor_score - 2.2 * spread
    owners = np.arange(len(others))
    if strangers:
        seen = _in_chunks(expert.describe, strangers if expert.scans else strangers[:SLOW_COHORT])
        kept = 0 if len(seen) >= (MIN_COHORT if expert.scans else SLOW_COHORT) else len(others)
        others, owners = np.vstack([others[:kept], seen]), np.append(owners[:kept], np.full(len(seen), -1))
    return {"rivals": rivals, "others": others, "owners": owners, "scale": np.array([spread, least_level])}


class TemplateIndex:
    """People are columns, chosen by the caller. The first columns are the synthetic faces."""

    def __init__(self, expert: Expert, normaliser: Arrays) -> None:
        self._expert, self._others, self._owners = expert, normaliser["others"], normaliser["owners"]
        self._templates = normaliser["rivals"].copy()
        self._spread, self._least_level = normaliser["scale"].tolist()
        self._cohort: dict[int, Array] = {}
        self._occupied = np.ones(len(self._templates), bool)
        self._nearest = np.full((len(self._templates), NEIGHBOURS + 1), np.nan, np.float32)
        self._levels = np.full(len(self._templates), np.nan, np.float32)

    def update(self, templates: Mapping[int, Array | None], cohort: Mapping[int, Portrait | None] = {}) -> None:
        """Seat these templates and take these faces into the cohort. None clears a column."""
        if (missing := max(templates, default=0) + 1 - len(self._occupied)) > 0:
            self._occupied, self._levels = np.pad(self._occupied, (0, missing)), np.pad(self._levels, (0, missing))
            self._nearest = np.pad(self._nearest, ((0, missing), (0, 0)))
            if len(self._occupied) > len(self._templates):
                self._templates = np.pad(self._templates, ((0, missing + len(self._templates) // 4), (0, 0)))
        for column, template in templates.items():
            self._templates[column] = 0 if template is None else template
            self._occupied[column], self._levels[column] = template is not None, np.nan
        self._cohort = {column: row for column, row in self._cohort.items() if column not in cohort}
        if joining := {column: face for column, face in cohort.items() if face is not None}:
            rows = _in_chunks(self._expert.describe, list(joining.values()))
            self._cohort |= {column: row.copy() for column, row in zip(joining, rows, strict=True)}
        if cohort and self._expert.scans:
            self._levels[:] = np.nan

    def glance(self, faces: Sequence[Portrait]) -> tuple[Array, Array]:
        """As `scan`, at a first look. Also gives the features, for a second."""
        return self._scan(features := _in_chunks(self._expert.glance, faces), faces, False), features

    def scan(self, probes: Probes, glanced: Array | None = None, trial: bool = False) -> Array:
        """Normalised scores, probes x all columns. In a `trial`, the probes are among the templates' other people."""
        if glanced is None or isinstance(probes, np.ndarray):
            return self._scan(self._features(probes), probes, trial)
        return self._scan(self._expert.look_again(probes, glanced), probes, trial)

    def score(self, probes: Probes, shortlists: Array) -> Array:
        """Normalised scores for each probe's own list of columns."""
        pairs = zip(self._features(probes), shortlists, strict=True)
        raw = np.vstack([self._expert.compare(row[None], self._templates[columns]) for row, columns in pairs])
        return self._normalise(raw, probes, shortlists)

    def likeness(self, faces: Sequence[Portrait]) -> Array:
        """Faces x faces, at a glance, each against its own level among the synthetic faces."""
        features = _in_chunks(self._expert.glance, faces)
        raw = self._expert.compare(features, np.stack([self._expert.enroll(row[None]) for row in features]))
        level = _best(self._expert.compare(features, self._templates[: len(self._owners)])).mean(1, keepdims=True)
        return (raw - np.maximum(level, self._least_level)) / self._spread

    def _scan(self, features: Array, probes: Probes, trial: bool) -> Array:
        raw = self._expert.compare(features, self._templates[: len(self._occupied)])
        return self._normalise(raw, probes, np.arange(len(self._occupied)), trial)

    def _features(self, probes: Probes) -> Array:
        if isinstance(probes, np.ndarray):
            return np.stack([self._cohort[column] for column in probes])
        return _in_chunks(self._expert.describe, probes)

    def _normalise(self, raw: Array, probes: Probes, columns: Array, trial: bool = False) -> Array:
        if not np.isfinite(raw).all():
            raise ValueError(f"{self._expert.name} gave a score that is not a number.")
        seen = self._occupied[columns]
        if isinstance(probes, np.ndarray):
            seen = seen & (columns != probes[:, None])
        # A probe's very best score may be its own person's, so its level leaves that out.
        probe_level = _best(np.where(seen, raw, -np.inf))[:, 1:].mean(1, keepdims=True)
        template_level = probe_level if self._expert.competes else self._template_levels(columns)
        if trial:  # a real stranger would have no part in the template's level
            template_level = template_level - (raw - self._nearest[columns, -1]).clip(0) / NEIGHBOURS
        level = (np.maximum(probe_level, self._least_level) + np.maximum(template_level, self._least_level)) / 2
        return np.where(seen, ((raw - level) / self._spread).clip(-LIMIT, LIMIT), ABSENT).astype(np.float32, copy=False)

    def _template_levels(self, columns: Array) -> Array:
        """From each template's best scores against other people's faces, worked out when first needed."""
        if len(unknown := columns[np.isnan(self._levels[columns])]):
            unknown, cohort = np.unique(unknown), self._cohort if self._expert.scans else {}
            raw = self._expert.compare(np.vstack([self._others, *cohort.values()]), self._templates[unknown]).T
            owners = np.array([*self._owners, *cohort])
            self._nearest[unknown] = _best(np.where(unknown[:, None] == owners, -np.inf, raw))
            self._levels[unknown] = self._nearest[unknown, :-1].mean(1)
        return self._levels[columns]


def _in_chunks(describe: Callable[[Sequence[Portrait]], Array], faces: Sequence[Portrait]) -> Array:
    return np.vstack([describe(batch) for batch in sliced(faces, _CHUNK)])


def _best(raw: Array) -> Array:
    """Each row's highest scores, the highest first: one more than a level needs."""
    return -np.sort(np.partition(-raw, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1], axis=1)
