"""Tables of the experts' normalised scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from facequorum.experts import Arrays
from facequorum.experts.matching.references import Measurement
from facequorum.vision import Array

from .conditions import WIDTH

MAX_DRIFT = 0.05
"""A camera's impostor scores are out of date once the gallery's size has changed by this share."""
_STORED = ("scores", "nearness", "conditions", "enrolled")


@dataclass(frozen=True)
class ScoreTable:
    """Each expert's normalised scores for some faces, against a shortlist for each face."""

    experts: tuple[str, ...]
    scores: Array
    """Faces x experts x candidates."""
    nearness: Array
    """Faces x experts x 2, as `ScoreNormaliser.nearness` gives it, and 0 for an expert that cannot scan."""
    conditions: Array
    """Faces x conditions."""
    enrolled: Array
    """Faces x candidates x the conditions of their enrolled photos."""
    people: Array
    """Faces x candidates, as ids."""
    gallery_size: int = 0
    """0 if the candidates are no gallery, but faces to compare."""
    measurements: Mapping[str, Measurement] = field(default_factory=dict)
    """Those of the pretrained experts."""

    def of(self, experts: Collection[str]) -> "ScoreTable":
        """With only those of these experts that it has."""
        if len(kept := [number for number, expert in enumerate(self.experts) if expert in experts]) == len(
            self.experts
        ):
            return self
        names = tuple(self.experts[number] for number in kept)
        measurements = {expert: own for expert, own in self.measurements.items() if expert in names}
        scores, nearness = self.scores[:, kept], self.nearness[:, kept]
        return replace(self, experts=names, scores=scores, nearness=nearness, measurements=measurements)

    def rows(self, rows: slice) -> "ScoreTable":
        """For only some of the faces."""
        return replace(self, **{name: getattr(self, name)[rows] for name in (*_STORED, "people")})

    @classmethod
    def join(cls, tables: Sequence["ScoreTable"]) -> "ScoreTable":
        """The faces of all the tables, without ids, for the experts and the length of shortlist that all have."""
        tables = [table for table in tables if table.experts]
        if not (tables and (experts := set.intersection(*(set(table.experts) for table in tables)))):
            return cls.blank()
        tables, length = [table.of(experts) for table in tables], min(table.scores.shape[2] for table in tables)
        return replace(
            tables[0],
            scores=np.concatenate([table.scores[..., :length] for table in tables]),
            nearness=np.concatenate([table.nearness for table in tables]),
            conditions=np.concatenate([table.conditions for table in tables]),
            enrolled=np.concatenate([table.enrolled[:, :length] for table in tables]),
            people=np.empty(0),
        )

    @classmethod
    def blank(cls, conditions: Array | None = None) -> "ScoreTable":
        """No expert and no candidate, for the faces that have these conditions."""
        conditions = np.empty((0, WIDTH)) if conditions is None else conditions
        scores, nearness, enrolled = (np.empty((len(conditions), 0, width)) for width in (0, 2, WIDTH + 1))
        return cls((), scores, nearness, conditions, enrolled, np.empty((len(conditions), 0), str))


@dataclass(frozen=True, eq=False)
class ImpostorScores:
    """How a calibrated camera's own strangers score against the gallery. They move that camera's threshold."""

    table: ScoreTable
    gallery_size: int
    strangers: int
    """How many different people the faces show."""
    erased: int
    """How many more faces the footage had, which were erased as being enrolled people's."""
    shifts: dict[Any, float] = field(default_factory=dict)
    """A cache of the shifts that were worked out from these scores."""

    def pack(self) -> Arrays:
        table, counts = self.table, np.array([self.gallery_size, self.strangers, self.erased])
        parts = {name: getattr(table, name) for name in _STORED}
        return parts | {"experts": np.array(table.experts, str), "counts": counts}

    @classmethod
    def unpack(cls, arrays: Arrays) -> "ImpostorScores":
        size, strangers, erased = arrays["counts"].tolist()
        scores, nearness, conditions, enrolled = (arrays[name] for name in _STORED)
        table = ScoreTable(tuple(arrays["experts"].tolist()), scores, nearness, conditions, enrolled, np.empty(0), size)
        return cls(table, size, strangers, erased)

    def fits(self, size: int, experts: Collection[str]) -> bool:
        """Whether they still describe a gallery of this size, as scored by these experts."""
        has_experts = not size or set(experts) <= set(self.table.experts)
        return has_experts and abs(size - self.gallery_size) <= MAX_DRIFT * size
