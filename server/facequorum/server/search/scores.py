"""Tables of the experts' normalised scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from facequorum.committee.thresholds import ImpostorTail
from facequorum.experts import Arrays
from facequorum.vision import Array


@dataclass(frozen=True)
class ScoreTable:
    """Normalised scores for some faces."""

    experts: tuple[str, ...]
    conditions: Array
    """Faces x conditions."""
    people: Array
    """Faces x candidates, as ids."""
    scores: Array
    """Faces x experts x candidates."""

    def of(self, experts: Sequence[str]) -> Array:
        """The scores of these experts. One that has none here is taken to echo the others' mean."""
        if tuple(experts) == self.experts:
            return self.scores
        echo = self.scores.mean(1)
        return np.stack([self.scores[:, self.experts.index(e)] if e in self.experts else echo for e in experts], 1)

    def anonymous(self) -> "ScoreTable":
        return replace(self, people=np.empty(0))

    @classmethod
    def join(cls, sheets: Sequence["ScoreTable"]) -> "ScoreTable":
        """With the experts that all of them have."""
        experts = tuple(e for e in sheets[0].experts if all(e in sheet.experts for sheet in sheets))
        conditions = np.concatenate([sheet.conditions for sheet in sheets])
        if not experts:
            return cls.blank(conditions)
        scores = np.concatenate([sheet.of(experts) for sheet in sheets])
        return cls(experts, conditions, np.concatenate([sheet.people for sheet in sheets]), scores)

    @classmethod
    def blank(cls, conditions: Array) -> "ScoreTable":
        return cls((), conditions, np.empty((len(conditions), 0), str), np.empty((len(conditions), 0, 0)))


TRIAL_DRIFT = 0.05
"""The trial is held again when the cohort changes, or the gallery's size does by this share."""


@dataclass(frozen=True, eq=False)
class ImpostorScores:
    """How some strangers scored on the gallery."""

    sheet: ScoreTable
    gallery_size: int
    strangers: int | None = None
    """How many different people they were, if they were a camera's own."""
    erased: int = 0
    """How many more of that camera's faces there were, which were erased as enrolled people's."""
    tails: dict[Any, ImpostorTail] = field(default_factory=dict)
    """Those that have been fitted to it."""

    def pack(self) -> Arrays:
        sheet, counts = self.sheet, np.array([self.gallery_size, self.strangers, self.erased])
        return {
            "experts": np.array(sheet.experts, str),
            "conditions": sheet.conditions,
            "scores": sheet.scores,
            "counts": counts,
        }

    @classmethod
    def unpack(cls, arrays: Arrays) -> "ImpostorScores":
        sheet = ScoreTable(tuple(arrays["experts"].tolist()), arrays["conditions"], np.empty(0), arrays["scores"])
        return cls(sheet, *arrays["counts"].tolist())

    def fits(self, size: int, experts: Collection[str]) -> bool:
        heard = not len(self.sheet.conditions) or set(experts) <= set(self.sheet.experts)
        return heard and abs(size - self.gallery_size) <= TRIAL_DRIFT * size
