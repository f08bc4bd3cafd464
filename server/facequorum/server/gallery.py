"""The enrolled people: keeps the store and the experts in step."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import replace

from facequorum.vision import Array, Portrait, decode_crop, study

from .assembly import Assembly
from .errors import Refusal
from .inputs import NewSample
from .panel import Panel
from .store import PeopleStore, Person, StoredSample

log = logging.getLogger(__name__)

MAX_SAMPLES = 200
_LOADED_TOGETHER, _REBUILT_TOGETHER = 500, 16


class Gallery:
    """Not thread-safe. Each change reaches the disk first, and the experts after."""

    def __init__(self, store: PeopleStore, panel: Panel, synthetic: int) -> None:
        self._store, self._experts = store, list(panel.scans)
        self.assembly = Assembly(panel, synthetic, lambda person_id: _portrait(store.samples(person_id, limit=1)[0]))
        self.by_id = {person.id: person for person in store.everyone()}
        self._ids = {person.name: person.id for person in self.by_id.values()}
        for ids in self._in_groups():
            self.assembly.seat(self._templates(ids, self._experts))

    def brief(self, expert: str) -> None:
        self.assembly.brief(
            expert, {k: v for ids in self._in_groups() for k, v in self._templates(ids, [expert]).items()}
        )

    def get(self, name: str) -> Person | None:
        return self.by_id.get(self._ids.get(name, ""))

    def find(self, name: str) -> Person:
        if person := self.get(name):
            return person
        raise Refusal("NOT_FOUND", f'Nobody named "{name}" is enrolled.')

    def samples(self, name: str) -> list[StoredSample]:
        return self._store.samples(self._ids[name]) if name in self._ids else []

    def add(self, name: str, earlier: Sequence[StoredSample], new: Sequence[NewSample]) -> None:
        """`earlier` are the samples that the person already has."""
        faces = [*map(_portrait, earlier), *(sample.portrait for sample in new)]
        person = replace(self.get(name) or Person(secrets.token_hex(12), name), samples=len(faces))
        (templates,) = self.assembly.make_templates([faces], self._experts)
        self._store.add_samples(person, [sample.stored for sample in new], templates)
        self.by_id[person.id], self._ids[name] = person, person.id
        self.assembly.seat({person.id: templates})

    def update(self, name: str, new_name: str | None, false_alarm_rate: float | None, request_id: str) -> Person:
        if done := self.by_id.get(self._store.receipt(request_id) or ""):
            return done
        person = self.find(name)
        if new_name != name and new_name in self._ids:
            raise Refusal("NAME_TAKEN", f'Someone else is already named "{new_name}".')
        rate = person.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        person = replace(person, name=new_name or name, false_alarm_rate=rate)
        self._store.update(person, request_id)
        self.by_id[person.id], self._ids[person.name] = person, self._ids.pop(name)
        return person

    def forget(self, name: str, request_id: str) -> None:
        if self._store.receipt(request_id) == "":
            return
        person = self.find(name)
        self._store.delete(person.id, request_id)
        del self.by_id[person.id], self._ids[name]
        self.assembly.unseat(person.id)

    def _in_groups(self) -> list[list[str]]:
        ids = list(self.by_id)
        return [ids[at : at + _LOADED_TOGETHER] for at in range(0, len(ids), _LOADED_TOGETHER)]

    def _templates(self, ids: Sequence[str], experts: Sequence[str]) -> dict[str, dict[str, Array]]:
        """Those in the store, and the rest rebuilt from the samples."""
        found = self._store.templates(ids, experts)
        if stale := [person_id for person_id in ids if len(found[person_id]) < len(experts)]:
            log.info("Rebuilding the templates of %d people from their samples", len(stale))
        for at in range(0, len(stale), _REBUILT_TOGETHER):
            group = stale[at : at + _REBUILT_TOGETHER]
            lacking = [expert for expert in experts if any(expert not in found[person_id] for person_id in group)]
            faces = [[_portrait(sample) for sample in self._store.samples(person_id)] for person_id in group]
            made = dict(zip(group, self.assembly.make_templates(faces, lacking), strict=True))
            self._store.put_templates(made)
            for person_id, templates in made.items():
                found[person_id].update(templates)
        return found


def _portrait(sample: StoredSample) -> Portrait:
    return study(decode_crop(sample.image), sample.size)
