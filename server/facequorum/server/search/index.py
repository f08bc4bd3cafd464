"""What the experts hold: who is in which slot, for cameras in general and for each calibrated camera."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from facequorum.experts import Expert, ExpertSpec
from facequorum.experts.adaptation.domains import Domain
from facequorum.experts.matching.index import Entry
from facequorum.vision import Array

from .conditions import WIDTH
from .pool import ExpertPool
from .scores import ImpostorScores

Templates = Mapping[str, Array]
"""One person's, by expert. As stored for cameras in general, each ends with the conditions of their photos."""
Experts = Mapping[str, type[Expert]]
"""Experts' classes, which hold their traits, by name."""


@dataclass(frozen=True, eq=False)
class CameraProfile:
    """A camera's calibration, as the experts hold it."""

    key: str
    domains: Sequence[Domain]
    missing: frozenset[str]
    """The people who have no up-to-date templates for this camera."""
    impostors: ImpostorScores | None = None


@dataclass(frozen=True, eq=False)
class GalleryIndex:
    """One version of what the experts hold. It never changes, so a search can read it without a lock.

    A method that changes the experts gives the next version. Call those one at a time, and on the latest version.
    """

    pool: ExpertPool
    experts: Experts
    awaited: tuple[str, ...] = ()
    """The experts that cannot start yet, as their networks are still to be downloaded."""
    version: int = 0
    people: tuple[str, ...] = ()
    """By slot: a person's id, or "" for an empty slot."""
    entries: Mapping[str, Entry] = field(default_factory=dict)
    """By person, in order of enrolment."""
    free: tuple[int, ...] = ()
    missing: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By expert, the people of whom it has no up-to-date template. An expert that is listed here is not asked."""
    conditions: Mapping[str, Array] = field(default_factory=dict)
    """By person, those of their enrolled photos."""
    profiles: Mapping[str, CameraProfile] = field(default_factory=dict)
    """By camera."""

    @classmethod
    def empty(cls, pool: ExpertPool, awaited: Sequence[str] = ()) -> Self:
        experts = {name: spec.kind for name, spec in pool.specs.items()}
        return cls(pool, experts, tuple(awaited))

    @property
    def committee_key(self) -> str:
        """Changes with any expert's template key. What was fitted or checked under another must be done again."""
        return hashlib.sha256("".join(sorted(self.pool.specs[e].key for e in self.experts)).encode()).hexdigest()

    def available(self) -> frozenset[str]:
        """The experts that can be asked: those that are up, and have everyone's template."""
        return self.pool.up().intersection(self.experts).difference(self.missing)

    def profile(self, camera: str) -> CameraProfile | None:
        """The camera's calibration, if it is in force: it must have everyone's templates, and impostor scores."""
        profile = self.profiles.get(camera)
        return profile if profile and profile.impostors and not profile.missing else None

    def by_entry(self, people: Mapping[str, Templates], experts: Collection[str]) -> dict[str, dict[Entry, Array]]:
        """People's templates, in the form that the pool takes."""
        return {e: {self.entries[person]: own[e] for person, own in people.items() if e in own} for e in experts}

    def upsert(self, people: Mapping[str, Templates]) -> Self:
        """Add people, or replace all their templates."""
        version, entries, by_slot, free = self.version + 1, dict(self.entries), list(self.people), list(self.free)
        for person in (person for person in people if person not in entries):
            if free:
                by_slot[slot := free.pop()] = person
            else:
                slot = len(by_slot)
                by_slot.append(person)
            entries[person] = Entry(slot, version)
        profiles = {camera: replace(p, missing=p.missing.union(people)) for camera, p in self.profiles.items()}
        index = replace(self, version=version, entries=entries, people=tuple(by_slot), free=tuple(free))
        return replace(index.send(people, self.experts), profiles=profiles)

    def send(self, people: Mapping[str, Templates], experts: Collection[str], pool: ExpertPool | None = None) -> Self:
        """Give these experts their templates of people who have slots, and note any that are missing."""
        bare = {person: {e: stored[: -WIDTH - 1] for e, stored in own.items()} for person, own in people.items()}
        (pool or self.pool).upsert(self.by_entry(bare, experts))
        conditions = {p: next(iter(own.values()))[-WIDTH - 1 :].copy() for p, own in people.items() if own}
        missing = dict(self.missing)
        for expert in experts:
            lacked = missing.pop(expert, frozenset()).difference(people)
            if lacked := lacked.union(person for person, own in people.items() if expert not in own):
                missing[expert] = lacked
        return replace(self, missing=missing, conditions={**self.conditions, **conditions})

    def remove(self, people: Collection[str]) -> Self:
        """Those who have no slot are passed over."""
        entries, by_slot = dict(self.entries), list(self.people)
        if not (removed := [entries.pop(person) for person in people if person in entries]):
            return self
        conditions = dict(self.conditions)
        for person in people:
            conditions.pop(person, None)
        for entry in removed:
            by_slot[entry.slot] = ""
        self.pool.remove(removed)
        return replace(
            self,
            version=self.version + 1,
            entries=entries,
            people=tuple(by_slot),
            free=(*self.free, *(entry.slot for entry in removed)),
            missing={e: rest for e, lacked in self.missing.items() if (rest := lacked.difference(people))},
            conditions=conditions,
            profiles={camera: replace(p, missing=p.missing.difference(people)) for camera, p in self.profiles.items()},
        )

    def with_profile(self, camera: str, profile: CameraProfile | None) -> Self:
        others = {name: each for name, each in self.profiles.items() if name != camera}
        return replace(self, profiles=others | {camera: profile} if profile else others)

    def add_expert(self, spec: ExpertSpec) -> Self:
        """The new expert lacks everyone's template. No camera's profile is in force, as none was fitted for it."""
        self.pool.add(spec)
        name = spec.kind.name
        return replace(
            self,
            experts={**self.experts, name: spec.kind},
            awaited=tuple(other for other in self.awaited if other != name),
            missing={**self.missing, name: frozenset(self.entries)} if self.entries else {},
            profiles={camera: replace(profile, impostors=None) for camera, profile in self.profiles.items()},
        )
