"""One expert's templates for one camera, and normalised scores against them.

The index knows people only by slot: a row number that the gateway chooses.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from facequorum.vision import Array

from ..base import Expert
from ..population import CLEAR
from .normalisation import LIMIT, ScoreNormaliser
from .references import Measurement

ABSENT = -2 * LIMIT
"""The score for an empty slot."""
MAX_CANDIDATES = 1024
"""A scan returns at most this many people for each probe, however large the gallery is."""
_EMPTY = np.iinfo(np.int64).max


class Entry(NamedTuple):
    """A person's place in the index."""

    slot: int
    since: int
    """The gallery's version when the person was given the slot. A search of an earlier version finds the slot empty,
    so it cannot take them for whoever had the slot before."""


class Query(NamedTuple):
    """Which gallery to search, and how."""

    version: int
    profile: str = ""
    """The key of a camera's calibration, or "" for cameras in general."""
    in_cohort: bool = False
    """Whether the probes are themselves in the templates' cohort."""


class Candidates(NamedTuple):
    """The result of a scan."""

    slots: Array
    """Probes x candidates: the best people, in no order. One row, if it is everyone."""
    scores: Array
    """Probes x candidates."""
    likeness: Array
    """Probes x the clear reference faces. The best of them are the cohort for the experts that cannot scan."""
    nearness: Array
    """See `ScoreNormaliser.nearness`."""
    features: Array
    cohort_means: Array
    """These two let a later call score the same probes without describing them again."""
    measurement: Measurement | None

    def of(self, rows: list[int]) -> "Candidates":
        """For only some of the probes."""
        slots = self.slots if len(self.slots) == 1 else self.slots[rows]
        parts = self.scores, self.likeness, self.nearness, self.features, self.cohort_means
        scores, likeness, nearness, features, means = (part[rows] for part in parts)
        return Candidates(slots, scores, likeness, nearness, features, means, self.measurement)


class TemplateIndex:
    """Not thread-safe."""

    def __init__(self, expert: Expert, normaliser: ScoreNormaliser) -> None:
        self.expert, self.normaliser, self._references = expert, normaliser, normaliser.references
        self._templates = np.zeros((0, self._references.templates.shape[1]), np.float32)
        self._levels = np.zeros((0, 2), np.float32)
        """See `ScoreNormaliser.template_levels`. A row is NaN until it is worked out."""
        self._since = np.zeros(0, np.int64)
        self._size = 0
        """One more than the highest slot so far. The arrays have spare rows."""

    def upsert(self, templates: Mapping[Entry, Array]) -> None:
        slots = np.array([entry.slot for entry in templates], int)
        self._reserve(int(slots.max(initial=0)))
        for (slot, since), template in templates.items():
            self._templates[slot], self._since[slot], self._levels[slot] = template, since, np.nan
        if self.expert.scans:  # a scan needs them all, and should not have to wait
            self._levels_of(slots)

    def remove(self, entry: Entry) -> None:
        if (slot := entry.slot) < self._size:
            self._templates[slot], self._since[slot], self._levels[slot] = 0, _EMPTY, 0

    def scan(self, features: Array, query: Query) -> Candidates:
        """Score everyone, and keep the best."""
        slots = np.flatnonzero(self._since[: self._size] <= query.version)
        raw = self.expert.compare(features, self._templates[: self._size]) if len(slots) else features
        raw, to_references = raw.take(slots, 1), self.expert.compare(features, self._references.templates)
        means = self.normaliser.probe_means(to_references, raw)
        scores = self.normaliser.normalise(raw, means, self._levels[slots], query.in_cohort).astype(np.float32)
        likeness = (to_references[:, :CLEAR] / self._references.scale).astype(np.float32)
        nearness = self.normaliser.nearness(to_references)
        found = Candidates(slots[None], scores, likeness, nearness, features, means, self._references.measurement)
        if len(slots) <= MAX_CANDIDATES:
            return found
        kept = np.sort(np.argpartition(-scores, MAX_CANDIDATES - 1, axis=1)[:, :MAX_CANDIDATES], axis=1)
        return found._replace(slots=slots[kept], scores=np.take_along_axis(scores, kept, 1))

    def rescore(self, features: Array, means: Array, shortlists: Array, query: Query) -> Array:
        """Score each probe against its own row of slots, given the cohort means from its scan."""
        self._reserve(int(shortlists.max()))
        pairs = zip(features, shortlists, strict=True)
        raw = np.vstack([self.expert.compare(row[None], self._templates[slots]) for row, slots in pairs])
        return self._normalise(raw, means, shortlists, query)

    def score(self, features: Array, shortlist: Array, cohort: Array, query: Query) -> Array:
        """Score one probe against some slots. `cohort` has the numbers of the reference faces that it is most like."""
        self._reserve(int(shortlist.max()))
        templates = np.vstack([self._templates[shortlist], self._references.templates[cohort]])
        raw, to_references = np.split(self.expert.compare(features[None], templates), [len(shortlist)], axis=1)
        means = self.normaliser.probe_means(to_references, raw[:, self._since[shortlist] <= query.version])
        return self._normalise(raw, means, shortlist[None], query)[0]

    def _normalise(self, raw: Array, means: Array, slots: Array, query: Query) -> Array:
        levels = None if self.expert.competes else self._levels_of(slots)
        scores = self.normaliser.normalise(raw, means, levels, query.in_cohort)
        return np.where(self._since[slots] <= query.version, scores, ABSENT).astype(np.float32, copy=False)

    def _levels_of(self, slots: Array) -> Array:
        if len(unknown := np.unique(slots[np.isnan(self._levels[slots, 0])])):
            self._levels[unknown] = self.normaliser.template_levels(self._templates[unknown])
        return self._levels[slots]

    def _reserve(self, slot: int) -> None:
        self._size = max(self._size, slot + 1)
        if (missing := self._size - len(self._since)) > 0:
            rows = (0, missing + len(self._since) // 4)
            self._templates, self._levels = (np.pad(table, (rows, (0, 0))) for table in (self._templates, self._levels))
            self._since = np.pad(self._since, rows, constant_values=_EMPTY)
