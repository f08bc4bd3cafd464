"""The gallery as the experts see it: who is in which column, on cameras in general and on each calibrated one."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from facequorum.experts import Background
from facequorum.experts.adaptation.domains import Domain
from facequorum.vision import CONDITIONS, Array, Portrait

from .pool import ExpertPool
from .scores import ImpostorScores, ScoreTable
from .search import SCOUTING, SHORTLIST, Search, SlotTable

COHORT = 256
"""The first people enrolled, one face of each, serve as other people in normalisation and in the trial."""

Templates = Mapping[str, Array]
"""One person's, by expert."""


@dataclass(eq=False)
class CameraProfile:
    """A calibration that the experts have open. It serves its camera only while it has everyone, and a trial."""

    key: str
    domains: Sequence[Domain]
    missing: set[str]
    trial: ImpostorScores | None = None


class GalleryIndex:
    """Hearings may run together, but a change must keep them out. `first_face` gives a person's earliest face."""

    def __init__(self, pool: ExpertPool, background: Background, first_face: Callable[[str], Portrait]) -> None:
        self.pool, self._first_face, self._synthesiser = pool, first_face, background.synthesiser
        synthetic = len(background.sections["synthetic"])
        self.seating = SlotTable(synthetic, [""] * synthetic)
        self._cohort: dict[str, Portrait] = {}
        self._trials: dict[tuple[str, ...], ImpostorScores] = {}
        self._trying = threading.Lock()
        self.sites: dict[str, CameraProfile] = {}
        """By camera."""
        self.on_brief: Callable[[str], None] = lambda expert: None
        self.changed = 0.0
        """When someone was last seated, by `time.monotonic`."""

    def make_templates(self, people: Sequence[Sequence[Portrait]], experts: Collection[str]) -> list[Templates]:
        albums = [[*faces, *self._synthesiser.synthesise(faces)] for faces in people]
        made = self.pool.ask("make_templates", dict.fromkeys(experts if albums else (), (albums,)))
        return [{expert: templates[index] for expert, templates in made.items()} for index in range(len(people))]

    def likeness(self, faces: Sequence[Portrait]) -> Array:
        """Faces x faces, roughly, by the best expert that is up. With none, they are all taken to be alike."""
        scouts = [expert for expert in self.pool.scans if self.pool.scans[expert] and expert in self.pool.up()]
        best = sorted(scouts, key=lambda expert: -SCOUTING.get(expert, 1))[:1]
        answers = self.pool.ask("likeness", dict.fromkeys(best, (faces,)))
        return next(iter(answers.values()), np.full((len(faces),) * 2, np.inf))

    def seat(self, people: Mapping[str, Templates]) -> None:
        """Add people, or replace their templates."""
        seating = self.seating
        for person in people:
            if person not in seating.columns:
                if not seating.free:
                    seating.free.append(len(seating.people))
                    seating.people.append("")
                seating.columns[person] = seating.free.pop()
                seating.people[seating.columns[person]] = person
        self.changed = time.monotonic()
        for site in self.sites.values():
            site.missing.update(people)
        if people.keys() & self._cohort.keys():
            self._trials.clear()
        cohort = self._fill_cohort()
        self.pool.ask("update", {e: (self.seats(people, e), cohort) for e in self.pool.scans})

    def unseat(self, person: str) -> None:
        column = self.seating.columns.pop(person)
        self.seating.people[column] = ""
        self.seating.free.append(column)
        if self._cohort.pop(person, None):
            self._trials.clear()
        for site in self.sites.values():
            site.missing.discard(person)
        cohort = {column: None} | self._fill_cohort()
        self.pool.ask("update", dict.fromkeys(self.pool.scans, ({column: None}, cohort)))

    def brief(self, expert: str, people: Mapping[str, Templates]) -> None:
        """Give the whole gallery to an expert that has just started."""
        cohort = {self.seating.columns[person]: face for person, face in self._cohort.items()}
        self.pool.ask("update", {expert: (dict.fromkeys(self.seating.free) | self.seats(people, expert), cohort)})
        self.on_brief(expert)

    def seats(self, people: Mapping[str, Templates], expert: str) -> dict[int, Array | None]:
        return {self.seating.columns[person]: templates.get(expert) for person, templates in people.items()}

    def site(self, camera: str) -> CameraProfile | None:
        """The camera's calibration, if it is in force."""
        site = self.sites.get(camera)
        return site if site and site.trial and not site.missing else None

    def hear(self, faces: Sequence[Portrait], **terms: Any) -> Search:
        return Search(self.pool, self.seating, list(faces), _conditions(faces), **terms)

    def poll(self, faces: Sequence[Portrait], site: str = "", length: int = SHORTLIST) -> ScoreTable:
        """Every expert's scores, on one shortlist for each face."""
        return self.hear(faces, site=site, length=length).consult(self.pool.scans)

    def trial(self, experts: Sequence[str] = ()) -> ImpostorScores:
        """The cohort's faces, each scored as a stranger to everyone else, by these experts or else by all.

        A few experts that scan can hold their own trial in a small part of the time.
        """
        size, up = len(self.seating.columns), self.pool.up()
        asked = tuple(experts) if all(self.pool.scans[expert] for expert in experts) else ()
        if (held := self._trials.get(asked)) and held.fits(size, up.intersection(asked or up)):
            return held
        with self._trying:
            if self._trials.get(asked) is held:
                people = list(self._cohort) if size > 1 else []
                columns = np.array([self.seating.columns[person] for person in people])
                conditions = _conditions([self._cohort[person] for person in people])
                hearing = Search(self.pool, self.seating, columns, conditions, trial=True)
                self._trials[asked] = ImpostorScores(hearing.consult(asked or self.pool.scans).anonymous(), size)
            return self._trials[asked]

    def _fill_cohort(self) -> dict[int, Portrait | None]:
        joining = {p: self._first_face(p) for p in islice(self.seating.columns, len(self._cohort), COHORT)}
        self._cohort |= joining
        if joining:
            self._trials.clear()
        return {self.seating.columns[person]: face for person, face in joining.items()}


def _conditions(faces: Sequence[Portrait]) -> Array:
    return np.reshape([face.conditions.vector() for face in faces], (len(faces), len(CONDITIONS)))
