"""Tables of the experts' normalised scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from facequorum.committee.thresholds import ImpostorTail
from facequorum.experts import Arrays
from facequorum.vision import Array

MAX_DRIFT = 0.05
"""Impostor scores are out of date once the gallery's size has changed by this share."""


@dataclass(frozen=True)
class ScoreTable:
    """Each expert's normalised scores for some faces, against a shortlist for each face."""

    experts: tuple[str, ...]
    conditions: Array
    """Faces x conditions."""
    people: Array
    """Faces x candidates, as ids."""
    scores: Array
    """Faces x experts x candidates."""

    def of(self, experts: Sequence[str]) -> Array:
        """The scores of these experts. For one that is not in the table, the mean of those that are stands in."""
        if tuple(experts) == self.experts:
            return self.scores
        mean = self.scores.mean(1)
        return np.stack([self.scores[:, self.experts.index(e)] if e in self.experts else mean for e in experts], 1)

    def anonymous(self) -> "ScoreTable":
        return replace(self, people=np.empty(0))

    @classmethod
    def join(cls, tables: Sequence["ScoreTable"]) -> "ScoreTable":
        """The faces of all the tables, without ids, for the experts and the length of shortlist that all have."""
        if not (tables := [table for table in tables if table.experts]):
            return cls.blank()
        if not (experts := tuple(e for e in tables[0].experts if all(e in table.experts for table in tables))):
            return cls.blank()
        length = min(table.scores.shape[2] for table in tables)
        scores = np.concatenate([table.of(experts)[..., :length] for table in tables])
        return cls(experts, np.concatenate([table.conditions for table in tables]), np.empty(0), scores)

    @classmethod
    def blank(cls, conditions: Array | None = None) -> "ScoreTable":
        """No expert and no candidate, for the faces that have these conditions."""
        conditions = np.empty((0, 0)) if conditions is None else conditions
        return cls((), conditions, np.empty((len(conditions), 0), str), np.empty((len(conditions), 0, 0)))


@dataclass(frozen=True, eq=False)
class ImpostorScores:
    """How faces of people who are not in the gallery score against it. Thresholds are set from these.

    The faces are a calibrated camera's own strangers, or else the cohort's, each with its own person left out.
    """

    table: ScoreTable = field(default_factory=ScoreTable.blank)
    gallery_size: int = 0
    strangers: int | None = None
    """For a camera, how many different people the faces show."""
    erased: int = 0
    """For a camera, how many more faces its footage had, which were erased as being enrolled people's."""
    tails: dict[Any, ImpostorTail] = field(default_factory=dict)
    """A cache of the tails fitted to these scores."""

    def pack(self) -> Arrays:
        table, counts = self.table, np.array([self.gallery_size, self.strangers, self.erased])
        experts = np.array(table.experts, str)
        return {"experts": experts, "conditions": table.conditions, "scores": table.scores, "counts": counts}

    @classmethod
    def unpack(cls, arrays: Arrays) -> "ImpostorScores":
        table = ScoreTable(tuple(arrays["experts"].tolist()), arrays["conditions"], np.empty(0), arrays["scores"])
        return cls(table, *arrays["counts"].tolist())

    def fits(self, size: int, experts: Collection[str]) -> bool:
        """Whether they still describe a gallery of this size, as scored by these experts."""
        has_experts = (size < 2 and not self.table.experts) or set(experts) <= set(self.table.experts)
        return has_experts and abs(size - self.gallery_size) <= MAX_DRIFT * size

    def growth(self, size: int) -> float:
        """How many times more people a stranger may be mistaken for now, if these scores are out of date; or 1."""
        outgrown = self.table.experts and size - self.gallery_size > MAX_DRIFT * size
        return size / self.gallery_size if outgrown else 1.0
