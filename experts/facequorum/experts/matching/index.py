"""One expert's templates for one camera, and normalised scores against them.

The index knows people only by slot: a row number that the gateway chooses. The first slots hold the synthetic faces.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from facequorum.vision import Array

from ..base import Expert
from .normalisation import LIMIT, NormaliserState, ScoreNormaliser

ABSENT = -2 * LIMIT
"""The score for an empty slot, and for a cohort member's own slot when their face is scored as a stranger's."""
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
    """Probes x candidates: the synthetic faces, then the best people in no order. One row, if it is everyone."""
    scores: Array
    """Probes x candidates."""
    features: Array
    cohort_means: Array
    """These two let a later call score the same probes without describing them again."""


class TemplateIndex:
    """Not thread-safe. `own`, where it is given, is a column of the probes' own slots, which are then left out."""

    def __init__(self, expert: Expert, state: NormaliserState) -> None:
        self.expert, self.normaliser = expert, ScoreNormaliser(expert, state)
        self._synthetic = len(state.synthetic_templates)
        self._storage = state.synthetic_templates.copy()
        self._since = np.zeros(self._synthetic, np.int64)
        self._removed: dict[int, int] = {}
        """By slot, the `since` of the last person who was removed from it."""

    def upsert(self, templates: Mapping[Entry, Array]) -> None:
        slots = [entry.slot for entry in templates]
        if (missing := max(slots, default=0) + 1 - len(self._since)) > 0:
            self._since = np.pad(self._since, (0, missing), constant_values=_EMPTY)
            if len(self._since) > len(self._storage):
                self._storage = np.pad(self._storage, ((0, missing + len(self._storage) // 4), (0, 0)))
        for (slot, since), template in templates.items():
            self._storage[slot], self._since[slot] = template, since
        self.normaliser.reset(slots, len(self._since))

    def remove(self, entry: Entry) -> None:
        self._removed[slot := entry.slot] = entry.since
        self.normaliser.remove_member(slot, self._templates)
        if slot < len(self._since):
            self._storage[slot], self._since[slot] = 0, _EMPTY
            self.normaliser.reset([slot], len(self._since))

    def was_removed(self, entry: Entry) -> bool:
        return entry.since <= self._removed.get(entry.slot, -1)

    def add_to_cohort(self, entry: Entry, features: Array) -> None:
        """Does nothing if the person was removed while their face was being described."""
        if not self.was_removed(entry):
            self.normaliser.add_member(entry.slot, features, self._templates)

    def scan(self, features: Array, query: Query, own: Array | int = -1) -> Candidates:
        """Score everyone, and keep the best."""
        slots = np.flatnonzero(self._since <= query.version)
        raw, valid = self.expert.compare(features, self._templates).take(slots, 1), slots != own
        means = self.normaliser.probe_means(raw, valid)
        scores = self._normalise(raw, means, slots, valid, query.in_cohort)
        if len(slots) <= self._synthetic + MAX_CANDIDATES:
            return Candidates(slots[None], scores, features, means)
        priority = np.negative(scores)
        priority[:, : self._synthetic] = -np.inf
        count = self._synthetic + MAX_CANDIDATES
        kept = np.sort(np.argpartition(priority, count - 1, axis=1)[:, :count], axis=1)
        return Candidates(slots[kept], np.take_along_axis(scores, kept, 1), features, means)

    def score(
        self, features: Array, shortlists: Array, query: Query, own: Array | int = -1, means: Array | None = None
    ) -> Array:
        """Score each probe against its own row of slots. Without `means` from a scan, those slots are its cohort."""
        pairs = zip(features, shortlists, strict=True)
        raw = np.vstack([self.expert.compare(row[None], self._templates[slots]) for row, slots in pairs])
        valid = (self._since[shortlists] <= query.version) & (shortlists != own)
        if means is None:  # only a scan has the probes in a template's cohort
            return self._normalise(raw, self.normaliser.probe_means(raw, valid), shortlists, valid, False)
        return self._normalise(raw, means, shortlists, valid, query.in_cohort)

    @property
    def _templates(self) -> Array:
        return self._storage[: len(self._since)]

    def _normalise(self, raw: Array, means: Array, slots: Array, valid: Array, in_cohort: bool) -> Array:
        scores = self.normaliser.normalise(raw, means, slots, self._templates, in_cohort)
        return np.where(valid, scores, ABSENT).astype(np.float32, copy=False)
