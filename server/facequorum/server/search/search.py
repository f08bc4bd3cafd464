"""Faces put to the experts, a few experts at a time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from facequorum.experts import Convnet, Embedding
from facequorum.experts.matching.index import Probes
from facequorum.vision import Array

from .pool import ExpertPool
from .scores import ScoreTable

SHORTLIST = 16
SYNTHETIC_RIVALS = 8
"""Synthetic faces added to a shortlist, from which the slow experts take a probe's level."""
SCOUTING = {Embedding.name: 8.0, Convnet.name: 4.0}
"""Weights in drawing up a shortlist, where not 1."""


@dataclass(frozen=True)
class SlotTable:
    """Who is in which column. The first columns are the synthetic faces."""

    synthetic: int
    people: list[str]
    columns: dict[str, int] = field(default_factory=dict)
    """In order of enrolment."""
    free: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Search:
    """The gallery must keep still until it is over. A person claimed is always on the shortlist."""

    pool: ExpertPool
    seating: SlotTable
    probes: Probes
    conditions: Array
    site: str = ""
    trust: Mapping[str, float] = field(default_factory=dict)
    claim: str = ""
    length: int = SHORTLIST
    trial: bool = False
    scanned: dict[str, Array] = field(default_factory=dict)
    """Each face's scores for every column, by the experts that have been asked."""
    glanced: dict[str, Array] = field(default_factory=dict)
    """Each face's features, by the experts that have had only a first look."""

    def narrowed(self, rows: Sequence[int]) -> "Search":
        """The same hearing, to go on for only some of the faces."""
        scanned, glanced = (
            {expert: own[rows] for expert, own in each.items()} for each in (self.scanned, self.glanced)
        )
        probes = [self.probes[row] for row in rows]
        return replace(self, probes=probes, conditions=self.conditions[rows], scanned=scanned, glanced=glanced)

    def consult(self, experts: Collection[str], glance: bool = False) -> ScoreTable:
        """The scores of those of `experts` that answer. None scans twice, except to follow up a `glance`."""
        if not (len(self.probes) and self.seating.columns):
            return ScoreTable.blank(self.conditions)
        scouts = [e for e in experts if self.pool.scans[e] and (e in self.glanced or e not in self.scanned)]
        if glance:
            for expert, answer in self.pool.ask("glance", dict.fromkeys(scouts, (self.probes, self.site))).items():
                self.scanned[expert], self.glanced[expert] = answer
        elif scouts:
            asked = {expert: (self.probes, self.site, self.glanced.pop(expert, None), self.trial) for expert in scouts}
            self.scanned.update(self.pool.ask("scan", asked))
        if not (scanned := {expert: self.scanned[expert] for expert in experts if expert in self.scanned}):
            return ScoreTable.blank(self.conditions)
        rank = sum(SCOUTING.get(e, 1.0) * self.trust.get(e, 1.0) * scores for e, scores in scanned.items())
        assert isinstance(rank, np.ndarray)
        rank[:, self.seating.free] = -np.inf
        if self.claim:
            rank[:, self.seating.columns[self.claim]] = np.inf
        synthetic = self.seating.synthetic
        listed = synthetic + _best(rank[:, synthetic:], min(self.length, len(self.seating.columns)))
        scores = {expert: _take(row, listed) for expert, row in scanned.items()}
        if slow := [expert for expert in experts if not self.pool.scans[expert]]:
            with_rivals = np.hstack([listed, _best(rank[:, :synthetic], SYNTHETIC_RIVALS)])
            answers = self.pool.ask("score", dict.fromkeys(slow, (self.probes, with_rivals, self.site)))
            scores |= {expert: row[:, : listed.shape[1]] for expert, row in answers.items()}
        answered = tuple(expert for expert in self.pool.scans if expert in scores)
        people = np.array([[self.seating.people[column] for column in row] for row in listed.tolist()], object)
        return ScoreTable(answered, self.conditions, people, np.stack([scores[e] for e in answered], 1))


def _take(table: Array, columns: Array) -> Array:
    return table[np.arange(len(table))[:, None], columns]


def _best(rank: Array, count: int) -> Array:
    """Each row's highest columns, the highest first."""
    columns = np.argpartition(-rank, count - 1, axis=1)[:, :count]
    return _take(columns, np.argsort(-_take(rank, columns), axis=1, kind="stable"))
