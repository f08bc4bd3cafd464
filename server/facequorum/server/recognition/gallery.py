"""The enrolled people: keeps the store and the experts in step."""

import logging
import math
import secrets
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

from more_itertools import sliced

from facequorum.common.errors import Code
from facequorum.experts import Background
from facequorum.vision import Array, Portrait, assess, decode_crop

from ..errors import ServiceError
from ..search.index import GalleryIndex, Templates
from ..search.pool import ExpertPool
from ..store import AuditLog, PeopleStore, Person, StoredSample
from ..store.audit import CHANGES
from .requests import NewSample

log = logging.getLogger(__name__)

MAX_SAMPLES = 200
_LOAD_BATCH, _REBUILD_BATCH = 500, 16

Details = Mapping[str, Any]
"""New values for some of a `Person`'s fields."""


class Addition(NamedTuple):
    name: str
    earlier: Sequence[StoredSample]
    """The samples that the person already has."""
    new: Sequence[NewSample]
    details: Details


class Gallery:
    """Change it only during the database's turn. Each change reaches the disk first, and the experts after.

    Votes go on meanwhile: `exclusive` keeps them out only for the moment in which a change takes effect.
    """

    def __init__(
        self,
        store: PeopleStore,
        audit: AuditLog,
        pool: ExpertPool,
        background: Background,
        exclusive: AbstractContextManager[Any],
    ) -> None:
        self._store, self._audit, self._experts, self._exclusive = store, audit, list(pool.scans), exclusive
        self.assembly = GalleryIndex(
            pool, background, lambda person_id: _portrait(store.samples(person_id, limit=1)[0])
        )
        self.by_id: dict[str, Person] = {}
        self._ids: dict[str, str] = {}
        self.next_expiry = math.inf
        self.lacking: dict[str, set[str]] = {}
        """By person, the experts that were away when their templates were made."""
        self.seen = audit.latest_change()
        """The number of the latest change in the audit log that is in force here."""
        self._load(store.everyone())

    def follow(self) -> list[str]:
        """Take in what other gateways, or a restore, have changed. Gives the ids of those who have gone."""
        if not (changes := [entry for entry in self._audit.entries(self.seen) if entry.action in CHANGES]):
            return []
        changed = {entry.subject for entry in changes}
        if len(changed) > _LOAD_BATCH or any(entry.action == "restored" for entry in changes):
            present = self._store.everyone()
            changed = self.by_id.keys() | {person.id for person in present}
        else:
            present = self._store.everyone(changed)
        absent = changed - {person.id for person in present}
        # The latest first, or one who has gone might be called on to take another's place in the cohort.
        gone = [person_id for person_id in reversed(self.by_id) if person_id in absent] if absent else []
        with self._exclusive:
            for person_id in gone:
                self._drop(person_id)
            self._load(present)
            self.seen = changes[-1].number
        return gone

    def brief(self, expert: str) -> None:
        """It changes nothing that a vote reads, so votes go on."""
        people = {k: v for ids in _in_groups(list(self.by_id)) for k, v in self._templates(ids, [expert]).items()}
        self.assembly.brief(expert, people)

    def mend(self, up: Collection[str]) -> None:
        """Make the templates that are lacking, for those experts that are back."""
        for ids in _in_groups([person_id for person_id, away in self.lacking.items() if not away.isdisjoint(up)]):
            self._seat(self._templates(ids, self._experts))

    def get(self, name: str) -> Person | None:
        return self.by_id.get(self._ids.get(name, ""))

    def find(self, name: str) -> Person:
        if person := self.get(name):
            return person
        raise ServiceError(Code.NOT_FOUND, f'Nobody named "{name}" is enrolled.')

    def samples(self, name: str) -> list[StoredSample]:
        return self._store.samples(self._ids[name]) if name in self._ids else []

    def stills(self, person_id: str) -> list[Portrait]:
        return [_portrait(sample) for sample in self._store.samples(person_id)]

    def add(self, additions: Sequence[Addition], actor: str) -> None:
        """Each is of another person. If the disk refuses one, those before it stay enrolled."""
        albums = [[*map(_portrait, each.earlier), *(sample.portrait for sample in each.new)] for each in additions]
        stored: list[tuple[Person, Templates, int]] = []
        try:
            for each, faces, templates in zip(
                additions, albums, self.assembly.make_templates(albums, self._experts), strict=True
            ):
                person = self.get(each.name) or Person(secrets.token_hex(12), each.name)
                person = replace(person, samples=len(faces), **each.details)
                number = self._store.add_samples(person, [sample.stored for sample in each.new], templates, actor)
                stored.append((person, templates, number))
        finally:
            if stored:
                with self._exclusive:
                    for person, _, _ in stored:
                        self._keep(person)
                    self._seat({person.id: templates for person, templates, _ in stored})
            for *_, number in stored:
                self._saw(number)

    def update(self, name: str, details: Details, request_id: str, actor: str) -> Person:
        if done := self.by_id.get(self._store.receipt(request_id) or ""):
            return done
        if (person := replace(self.find(name), **details)) == self.find(name):
            return person
        if person.name != name and person.name in self._ids:
            raise ServiceError(Code.NAME_TAKEN, f'Someone else is already named "{person.name}".')
        number = self._store.update(person, request_id, actor)
        with self._exclusive:
            self._keep(person)
        self._saw(number)
        return person

    def forget(self, person: Person, request_id: str, actor: str, action: str) -> None:
        number = self._store.delete(person.id, request_id, actor, action)
        with self._exclusive:
            self._drop(person.id)
        self._saw(number)

    def expired(self, now: float) -> list[Person]:
        expiring = [person for person in self.by_id.values() if person.expires]
        self.next_expiry = min((person.expires for person in expiring), default=math.inf)
        return [person for person in expiring if person.expires <= now]

    def _saw(self, number: int) -> None:
        """If the turn was lost with its connection, another's change may lie before ours, and is left to `follow`."""
        between = self._audit.entries(self.seen, number - self.seen - 1) if number > self.seen + 1 else []
        if not any(entry.action in CHANGES for entry in between):
            self.seen = number

    def _load(self, people: Sequence[Person]) -> None:
        for person in people:
            self._keep(person)
        for ids in _in_groups([person.id for person in people]):
            self._seat(self._templates(ids, self._experts))

    def _keep(self, person: Person) -> None:
        self._free_name(person.id)
        self.by_id[person.id], self._ids[person.name] = person, person.id
        self.next_expiry = min(self.next_expiry, person.expires or math.inf)

    def _drop(self, person_id: str) -> None:
        self._free_name(person_id)
        del self.by_id[person_id]
        self.lacking.pop(person_id, None)
        self.assembly.unseat(person_id)

    def _free_name(self, person_id: str) -> None:
        if (before := self.by_id.get(person_id)) and self._ids.get(before.name) == person_id:
            del self._ids[before.name]

    def _seat(self, people: Mapping[str, Templates]) -> None:
        with self._exclusive:
            self.assembly.seat(people)
            for person_id, templates in people.items():
                self.lacking.pop(person_id, None)
                if away := set(self._experts) - templates.keys():
                    self.lacking[person_id] = away

    def _templates(self, ids: Sequence[str], experts: Sequence[str]) -> dict[str, dict[str, Array]]:
        """Those in the store, and the rest rebuilt from the samples."""
        found = self._store.templates(ids, experts)
        if stale := [person_id for person_id in ids if len(found[person_id]) < len(experts)]:
            log.info("Rebuilding the templates of %d people from their samples", len(stale))
        for group in _in_groups(stale, _REBUILD_BATCH):
            lacking = [expert for expert in experts if any(expert not in found[person_id] for person_id in group)]
            faces = [self.stills(person_id) for person_id in group]
            made = dict(zip(group, self.assembly.make_templates(faces, lacking), strict=True))
            for person_id, templates in made.items():
                found[person_id].update(templates)
            try:
                self._store.put_templates(made)
            except ServiceError as error:  # a full disk need not keep an expert away
                log.warning("Rebuilt templates are not being saved. %s", error)
        return found


def _in_groups(ids: Sequence[str], size: int = _LOAD_BATCH) -> list[Sequence[str]]:
    return list(sliced(ids, size))


def _portrait(sample: StoredSample) -> Portrait:
    return assess(decode_crop(sample.image), sample.size)
