"""The gallery as the experts see it: who is in which column, on cameras in general and on each calibrated one."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from facequorum.committee.thresholds import Tail
from facequorum.experts import Arrays, Background
from facequorum.experts.domains import Domain
from facequorum.vision import CONDITIONS, Array, Portrait

from .hearing import SCOUTING, SHORTLIST, Hearing, Seating, Sheet
from .panel import Panel

COHORT = 256
"""The first people enrolled, one face of each, serve as other people in normalisation and in the trial."""
TRIAL_DRIFT = 0.05
"""The trial is held again when the cohort changes, or the gallery's size does by this share."""

Templates = Mapping[str, Array]
"""One person's, by expert."""


@dataclass(frozen=True, eq=False)
class Trial:
    """How some strangers scored on the gallery."""

    sheet: Sheet
    gallery_size: int
    strangers: int | None = None
    """How many different people they were, if they were a camera's own."""
    erased: int = 0
    """How many more of that camera's faces there were, which were erased as enrolled people's."""
    tails: dict[Any, Tail] = field(default_factory=dict)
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
    def unpack(cls, arrays: Arrays) -> "Trial":
        sheet = Sheet(tuple(arrays["experts"].tolist()), arrays["conditions"], np.empty(0), arrays["scores"])
        return cls(sheet, *arrays["counts"].tolist())

    def fits(self, size: int, experts: Collection[str]) -> bool:
        heard = not len(self.sheet.conditions) or set(experts) <= set(self.sheet.experts)
        return heard and abs(size - self.gallery_size) <= TRIAL_DRIFT * size


@dataclass(eq=False)
class Site:
    """A calibration that the experts have open. It serves its camera only while it has everyone, and a trial."""

    key: str
    domains: Sequence[Domain]
    missing: set[str]
    trial: Trial | None = None


class Assembly:
    """Hearings may run together, but a change must keep them out. `first_face` gives a person's earliest face."""

    def __init__(self, panel: Panel, background: Background, first_face: Callable[[str], Portrait]) -> None:
        self.panel, self._first_face, self._synthesiser = panel, first_face, background.synthesiser
        synthetic = len(background.sections["synthetic"])
        self.seating = Seating(synthetic, [""] * synthetic)
        self._cohort: dict[str, Portrait] = {}
        self._trials: dict[tuple[str, ...], Trial] = {}
        self._trying = threading.Lock()
        self.sites: dict[str, Site] = {}
        """By camera."""
        self.on_brief: Callable[[str], None] = lambda expert: None
        self.changed = 0.0
        """When someone was last seated, by `time.monotonic`."""

    def make_templates(self, people: Sequence[Sequence[Portrait]], experts: Collection[str]) -> list[Templates]:
        albums = [[*faces, *self._synthesiser.synthesise(faces)] for faces in people]
        made = self.panel.ask("make_templates", dict.fromkeys(experts if albums else (), (albums,)))
        return [{expert: templates[index] for expert, templates in made.items()} for index in range(len(people))]

    def likeness(self, faces: Sequence[Portrait]) -> Array:
        """Faces x faces, roughly, by the best expert that is up. With none, they are all taken to be alike."""
        scouts = [expert for expert in self.panel.scans if self.panel.scans[expert] and expert in self.panel.up()]
        best = sorted(scouts, key=lambda expert: -SCOUTING.get(expert, 1))[:1]
        answers = self.panel.ask("likeness", dict.fromkeys(best, (faces,)))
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
        self.panel.ask("update", {e: (self.seats(people, e), cohort) for e in self.panel.scans})

    def unseat(self, person: str) -> None:
        column = self.seating.columns.pop(person)
        self.seating.people[column] = ""
        self.seating.free.append(column)
        if self._cohort.pop(person, None):
            self._trials.clear()
        for site in self.sites.values():
            site.missing.discard(person)
        cohort = {column: None} | self._fill_cohort()
        self.panel.ask("update", dict.fromkeys(self.panel.scans, ({column: None}, cohort)))

    def brief(self, expert: str, people: Mapping[str, Templates]) -> None:
        """Give the whole gallery to an expert that has just started."""
        cohort = {self.seating.columns[person]: face for person, face in self._cohort.items()}
        self.panel.ask("update", {expert: (dict.fromkeys(self.seating.free) | self.seats(people, expert), cohort)})
        self.on_brief(expert)

    def seats(self, people: Mapping[str, Templates], expert: str) -> dict[int, Array | None]:
        return {self.seating.columns[person]: templates.get(expert) for person, templates in people.items()}

    def site(self, camera: str) -> Site | None:
        """The camera's calibration, if it is in force."""
        site = self.sites.get(camera)
        return site if site and site.trial and not site.missing else None

    def hear(self, faces: Sequence[Portrait], **terms: Any) -> Hearing:
        return Hearing(self.panel, self.seating, list(faces), _conditions(faces), **terms)

    def poll(self, faces: Sequence[Portrait], site: str = "", length: int = SHORTLIST) -> Sheet:
        """Every expert's scores, on one shortlist for each face."""
        return self.hear(faces, site=site, length=length).consult(self.panel.scans)

    def trial(self, experts: Sequence[str] = ()) -> Trial:
        """The cohort's faces, each scored as a stranger to everyone else, by these experts or else by all.

        A few experts that scan can hold their own trial in a small part of the time.
        """
        size, up = len(self.seating.columns), self.panel.up()
        asked = tuple(experts) if all(self.panel.scans[expert] for expert in experts) else ()
        if (held := self._trials.get(asked)) and held.fits(size, up.intersection(asked or up)):
            return held
        with self._trying:
            if self._trials.get(asked) is held:
                people = list(self._cohort) if size > 1 else []
                columns = np.array([self.seating.columns[person] for person in people])
                conditions = _conditions([self._cohort[person] for person in people])
                hearing = Hearing(self.panel, self.seating, columns, conditions, trial=True)
                self._trials[asked] = Trial(hearing.consult(asked or self.panel.scans).anonymous(), size)
            return self._trials[asked]

    def _fill_cohort(self) -> dict[int, Portrait | None]:
        joining = {p: self._first_face(p) for p in islice(self.seating.columns, len(self._cohort), COHORT)}
        self._cohort |= joining
        if joining:
            self._trials.clear()
        return {self.seating.columns[person]: face for person, face in joining.items()}


def _conditions(faces: Sequence[Portrait]) -> Array:
    return np.reshape([face.conditions.vector() for face in faces], (len(faces), len(CONDITIONS)))
