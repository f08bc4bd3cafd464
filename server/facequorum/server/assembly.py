"""The gallery as the experts see it: who is in which column, and how a face is put to the vote."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from facequorum.experts import Embedding
from facequorum.experts.bench import Probes
from facequorum.vision import CONDITIONS, Array, Portrait

from .panel import Panel

SHORTLIST = 16
SYNTHETIC_RIVALS = 8
"""Synthetic faces added to a shortlist, from which the slow experts take a probe's level."""
COHORT = 256
"""The first people enrolled, one face of each, serve as other people in calibration and in the trial."""
SCOUTING = {Embedding.name: 8.0}
"""Weights in drawing up a shortlist, where not 1."""
TRIAL_DRIFT = 0.05
"""The trial is held again when the cohort changes, or the gallery's size does by this share."""

Templates = Mapping[str, Array]
"""One person's, by expert."""


@dataclass(frozen=True)
class Sheet:
    """Calibrated scores for some faces."""

    experts: tuple[str, ...]
    conditions: Array
    """Faces x conditions."""
    people: Array
    """Faces x candidates, as ids."""
    scores: Array
    """Faces x experts x candidates."""

    def of(self, experts: Sequence[str]) -> Array:
        """The scores of these experts. One that has none here is taken to echo the others' mean."""
        echo = self.scores.mean(1)
        return np.stack([self.scores[:, self.experts.index(e)] if e in self.experts else echo for e in experts], 1)


class Assembly:
    """Not thread-safe. `first_face` gives the earliest face of an enrolled person."""

    def __init__(self, panel: Panel, synthetic: int, first_face: Callable[[str], Portrait]) -> None:
        self._panel, self._synthetic, self._first_face = panel, synthetic, first_face
        self._columns: dict[str, int] = {}  # in order of enrolment
        self._people: list[str] = [""] * synthetic
        self._free: list[int] = []
        self._cohort: dict[str, Portrait] = {}
        self._trial: tuple[int, Sheet] | None = None
        self.changed = 0.0
        """When someone was last seated, by `time.monotonic`."""

    def make_templates(self, people: Sequence[Sequence[Portrait]], experts: Collection[str]) -> list[Templates]:
        made = self._panel.ask("make_templates", dict.fromkeys(experts, (people,)))
        return [{expert: templates[index] for expert, templates in made.items()} for index in range(len(people))]

    def seat(self, people: Mapping[str, Templates]) -> None:
        """Add people, or replace their templates."""
        for person in people:
            if person not in self._columns:
                if not self._free:
                    self._free.append(len(self._people))
                    self._people.append("")
                self._columns[person] = self._free.pop()
                self._people[self._columns[person]] = person
        self.changed = time.monotonic()
        if people.keys() & self._cohort.keys():
            self._trial = None
        self._update(people, self._panel.scans, self._fill_cohort())

    def unseat(self, person: str) -> None:
        column = self._columns.pop(person)
        self._people[column] = ""
        self._free.append(column)
        self._cohort.pop(person, None)
        self._trial = None
        cohort = {column: None} | self._fill_cohort()
        self._panel.ask("update", dict.fromkeys(self._panel.scans, ({column: None}, cohort)))

    def brief(self, expert: str, people: Mapping[str, Templates]) -> None:
        """Give the whole gallery to an expert that has just started."""
        self._update(people, [expert], {self._columns[person]: face for person, face in self._cohort.items()})
        self._panel.ask("update", {expert: (dict.fromkeys(self._free), {})})
        self._trial = None

    def poll(
        self, faces: Sequence[Portrait], trust: Mapping[str, float] = {}, claim: str = "", length: int = SHORTLIST
    ) -> Sheet:
        """Score faces on one shortlist each. A person claimed is always on it."""
        return self._score(faces, faces, trust, claim, length)

    def trial(self) -> Sheet:
        """The cohort's faces, each scored as a stranger to everyone else."""
        size = len(self._columns)
        if self._trial is None or abs(size - self._trial[0]) > TRIAL_DRIFT * size:
            people = list(self._cohort) if size > 1 else []
            columns = np.array([self._columns[person] for person in people])
            self._trial = size, self._score(columns, [self._cohort[person] for person in people], {}, "", SHORTLIST)
        return self._trial[1]

    def _fill_cohort(self) -> dict[int, Portrait | None]:
        joining = {p: self._first_face(p) for p in islice(self._columns, len(self._cohort), COHORT)}
        self._cohort |= joining
        if joining:
            self._trial = None
        return {self._columns[person]: face for person, face in joining.items()}

    def _update(
        self, people: Mapping[str, Templates], experts: Collection[str], cohort: Mapping[int, Portrait | None]
    ) -> None:
        seats = {e: {self._columns[person]: templates.get(e) for person, templates in people.items()} for e in experts}
        self._panel.ask("update", {expert: (seats[expert], cohort) for expert in experts})

    def _score(
        self, probes: Probes, faces: Sequence[Portrait], trust: Mapping[str, float], claim: str, length: int
    ) -> Sheet:
        conditions = np.reshape([face.conditions.vector() for face in faces], (len(faces), len(CONDITIONS)))
        scouts = [expert for expert, scans in self._panel.scans.items() if scans and faces and self._columns]
        scanned = self._panel.ask("scan", dict.fromkeys(scouts, (probes,)))
        if not scanned:
            return Sheet((), conditions, np.empty((len(faces), 0), str), np.empty((len(faces), 0, 0)))
        rank = np.sum([SCOUTING.get(e, 1.0) * trust.get(e, 1.0) * scores for e, scores in scanned.items()], axis=0)
        rank[:, self._free] = -np.inf
        if claim:
            rank[:, self._columns[claim]] = np.inf
        listed = self._synthetic + _best(rank[:, self._synthetic :], min(length, len(self._columns)))
        with_rivals = np.hstack([listed, _best(rank[:, : self._synthetic], SYNTHETIC_RIVALS)])
        slow = [expert for expert, scans in self._panel.scans.items() if not scans]
        scores = {expert: np.take_along_axis(row, listed, 1) for expert, row in scanned.items()}
        for expert, row in self._panel.ask("score", dict.fromkeys(slow, (probes, with_rivals))).items():
            scores[expert] = row[:, : listed.shape[1]]
        experts = tuple(expert for expert in self._panel.scans if expert in scores)
        people = np.array([[self._people[column] for column in row] for row in listed])
        return Sheet(experts, conditions, people, np.stack([scores[e] for e in experts], 1))


def _best(rank: Array, count: int) -> Array:
    """Each row's highest columns, the highest first."""
    columns = np.argpartition(-rank, count - 1, axis=1)[:, :count]
    return np.take_along_axis(columns, np.argsort(-np.take_along_axis(rank, columns, 1), axis=1, kind="stable"), 1)
