"""One state of the gallery, which recognition reads without a lock."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from facequorum.common.errors import Code

from ..errors import ServiceError
from ..search.index import GalleryIndex
from ..store import Person


@dataclass(frozen=True, eq=False)
class GallerySnapshot:
    """It never changes. `Gallery` publishes a new one in its place."""

    index: GalleryIndex
    applied_change: int
    """The number of the latest change in the audit log that it reflects."""
    by_id: Mapping[str, Person] = field(default_factory=dict)
    ids: Mapping[str, str] = field(default_factory=dict)
    """By name."""
    unloaded: tuple[str, ...] = ()
    """The people whose stored templates have yet to be sent to the experts, after a very large change."""
    expiries: Sequence[tuple[float, str]] = ()
    """The time and id of everyone who has an end date, the earliest first."""
    expired: frozenset[str] = frozenset()
    """Those who are past their end date and not erased yet. Only `at` fills it in."""

    def at(self, now: float) -> Self:
        """The gallery as callers should see it at this time: nobody who has expired is found or named."""
        due = self.expiries[: bisect_right(self.expiries, now, key=lambda expiry: expiry[0])]
        return replace(self, expired=frozenset(person for _, person in due)) if due else self

    def people(self) -> list[Person]:
        return [person for person in self.by_id.values() if person.id not in self.expired]

    def person(self, person_id: str) -> Person | None:
        return None if person_id in self.expired else self.by_id.get(person_id)

    def get(self, name: str) -> Person | None:
        return self.person(self.ids.get(name, ""))

    def find(self, name: str) -> Person:
        if person := self.get(name):
            return person
        raise ServiceError(Code.NOT_FOUND, f'Nobody named "{name}" is enrolled.')

    def with_people(self, changed: Sequence[Person], gone: Collection[str]) -> Self:
        """With new details for some people, and without others. The index is left as it is."""
        by_id, ids, affected = dict(self.by_id), dict(self.ids), {*gone, *(person.id for person in changed)}
        for person_id in affected & by_id.keys():
            if ids.get(name := by_id[person_id].name) == person_id:  # someone else may have taken the name already
                del ids[name]
        for person_id in gone:
            del by_id[person_id]
        by_id |= {person.id: person for person in changed}
        ids |= {person.name: person.id for person in changed}
        expiries = [expiry for expiry in self.expiries if expiry[1] not in affected]
        expiries += [(person.expires, person.id) for person in changed if person.expires]
        return replace(self, by_id=by_id, ids=ids, expiries=sorted(expiries))
