"""One 1:N search for a batch of faces, to which more experts can be added stage by stage."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from facequorum.experts.matching.index import Candidates, Query
from facequorum.vision import Array, Portrait

from .index import GalleryIndex
from .pool import Failure, Replies
from .scores import ScoreTable

T = TypeVar("T")

SHORTLIST = 16
SLOW_REFERENCES = 8
"""The experts that cannot scan also score a face against this many reference faces, as its cohort."""


@dataclass(frozen=True)
class Search:
    """The experts that scan choose a shortlist for each face, and the others score only that."""

    index: GalleryIndex
    faces: Sequence[Portrait]
    conditions: Array
    profile: str = ""
    in_cohort: bool = False
    background: bool = False
    """Whether nobody is waiting at a camera for it, so that it should give way to other searches."""
    trust: Mapping[str, float] = field(default_factory=dict)
    claim: str = ""
    """A person who must be on the shortlist."""
    excluded: Collection[str] = ()
    """People who must not be."""
    length: int = SHORTLIST
    failures: dict[str, Failure] = field(default_factory=dict)
    """The experts that were asked, and gave no result."""
    _scans: dict[str, Candidates] = field(default_factory=dict)
    _glanced: set[str] = field(default_factory=set)
    """The experts whose scan used only a glance."""

    def narrowed(self, rows: list[int]) -> "Search":
        """The same search, to be continued for only some of the faces."""
        scans = {expert: scan.of(rows) for expert, scan in self._scans.items()}
        return replace(self, faces=[self.faces[row] for row in rows], conditions=self.conditions[rows], _scans=scans)

    def run(self, experts: Collection[str], glance: bool = False) -> ScoreTable:
        """The scores of those of `experts` that answer. None scans twice, except to follow up a `glance`."""
        index, blank = self.index, ScoreTable.blank(self.conditions)
        if not (len(self.faces) and index.entries):
            return blank
        if not (scans := self._scan([e for e in experts if index.experts[e].scans], glance)):
            return blank
        slots, tables = self._align(scans)
        if not (slots.size and (listed := self._shortlist(slots, self._rank(scans, tables))).size):
            return blank
        scores, shortlists = {expert: _take(table, listed) for expert, table in tables.items()}, slots[listed]
        # In a large gallery, someone on the shortlist may not have been among an expert's own best candidates.
        if incomplete := {expert: scans[expert] for expert, own in scores.items() if np.isnan(own).any()}:
            scores |= self._results(index.pool.rescore(incomplete, shortlists, self._query, self.background))
        if slow := [expert for expert in experts if not index.experts[expert].scans]:
            likeness = np.sum([self._weight(expert) * scan.likeness for expert, scan in scans.items()], 0)
            cohorts = _best(likeness, SLOW_REFERENCES)
            scores |= self._results(
                index.pool.score(slow, self.faces, shortlists, cohorts, self._query, self.background)
            )
        if not (answered := tuple(e for e in index.experts if e in scores and e not in self.failures)):
            return blank
        people = [[index.people[slot] for slot in row] for row in shortlists.tolist()]
        return ScoreTable(
            answered,
            np.stack([scores[expert] for expert in answered], 1),
            np.stack(
                [scans[e].nearness if e in scans else np.zeros((len(self.faces), 2), np.float32) for e in answered], 1
            ),
            self.conditions,
            np.array([[index.conditions[person] for person in row] for row in people]),
            np.array(people, object),
            len(index.entries),
            {e: scan.measurement for e, scan in scans.items() if scan.measurement and e in answered},
        )

    @property
    def _query(self) -> Query:
        return Query(self.index.version, self.profile, self.in_cohort)

    def _weight(self, expert: str) -> float:
        return self.index.experts[expert].shortlist_weight * self.trust.get(expert, 1.0)

    def _results(self, replies: Replies[T]) -> dict[str, T]:
        self.failures.update({expert: reply for expert, reply in replies.items() if isinstance(reply, Failure)})
        return {expert: reply for expert, reply in replies.items() if not isinstance(reply, Failure)}

    def _scan(self, experts: Sequence[str], glance: bool) -> dict[str, Candidates]:
        asked = {
            expert: self._scans.pop(expert).features if expert in self._scans else None
            for expert in experts
            if expert not in self.failures and (expert not in self._scans or (expert in self._glanced and not glance))
        }
        if asked:
            replies = self.index.pool.scan(asked, self.faces, self._query, glance, self.background)
            self._scans.update(self._results(replies))
            (self._glanced.update if glance else self._glanced.difference_update)(asked)
        return {expert: self._scans[expert] for expert in experts if expert in self._scans}

    def _align(self, scans: Mapping[str, Candidates]) -> tuple[Array, dict[str, Array]]:
        """Every slot that any scan returned, and each expert's scores for those: NaN where it returned none."""
        claimed = [[self.index.entries[self.claim].slot]] if self.claim else []
        slots, tables = np.unique(np.concatenate([*(scan.slots.ravel() for scan in scans.values()), *claimed])), {}
        for expert, scan in scans.items():
            if scan.slots.shape == (1, len(slots)):
                tables[expert] = scan.scores
            else:
                tables[expert] = np.full((len(self.faces), len(slots)), np.nan, np.float32)
                np.put_along_axis(tables[expert], np.searchsorted(slots, scan.slots), scan.scores, 1)
        return slots, tables

    def _rank(self, scans: Mapping[str, Candidates], tables: Mapping[str, Array]) -> Array:
        """A weighted sum. A score that an expert did not return counts as the lowest one that it did."""
        rank = np.zeros_like(next(iter(tables.values())))
        for expert, table in tables.items():
            if table is not scans[expert].scores:
                table = np.where(np.isnan(table), scans[expert].scores.min(1, keepdims=True, initial=0), table)
            rank += self._weight(expert) * table
        return rank

    def _shortlist(self, slots: Array, rank: Array) -> Array:
        """For each face, positions in `slots`, the best first."""
        eligible = np.arange(len(slots))
        if excluded := [self.index.entries[person].slot for person in self.excluded if person in self.index.entries]:
            eligible = eligible[~np.isin(slots, excluded)]
        if self.claim:
            rank[:, np.searchsorted(slots, self.index.entries[self.claim].slot)] = np.inf
        return eligible[_best(rank[:, eligible], min(self.length, len(eligible)))] if len(eligible) else eligible


def _take(table: Array, columns: Array) -> Array:
    return table[np.arange(len(table))[:, None], columns]


def _best(rank: Array, count: int) -> Array:
    """Each row's highest columns, the highest first."""
    columns = np.argpartition(-rank, count - 1, axis=1)[:, :count]
    return _take(columns, np.argsort(-_take(rank, columns), axis=1, kind="stable"))
