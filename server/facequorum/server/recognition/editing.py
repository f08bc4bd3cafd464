"""Changing a person's details."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from facequorum.common.errors import Code

from ..errors import ServiceError
from ..store import Person
from ..store.receipts import Receipt
from .gallery import Gallery

Details = Mapping[str, Any]
"""New values for some of a `Person`'s fields."""


def update_person(gallery: Gallery, name: str, details: Details, request_id: str, actor: str) -> Person:
    receipt = Receipt.of(request_id, "update", name, details)
    with gallery.writer_lock():
        snapshot = gallery.snapshot
        if (done := gallery.store.carried_out(receipt)) is not None:
            if person := snapshot.person(done):
                return person
            raise ServiceError(Code.NOT_FOUND, "This change was made, and the person has been forgotten since.")
        before = snapshot.find(name)
        if (person := replace(before, **details)) == before:
            return person
        if person.name != name and snapshot.get(person.name):
            raise ServiceError(Code.NAME_TAKEN, f'Someone else is already named "{person.name}".')
        gallery.store.update(person, receipt, actor)
        gallery.apply_changes()
        return person
