"""People, their samples and their templates."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
import sqlalchemy as sa

from facequorum.common.errors import Code
from facequorum.vision import Array

from ..errors import ServiceError
from . import audit
from .database import Database
from .schema import decisions, people, receipts, samples, templates

RECEIPT_LIFE = 86400.0


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    false_alarm_rate: float = 0.0
    samples: int = 0
    consent: str = ""
    expires: float = 0.0
    """Unix time, or 0 for never."""


@dataclass(frozen=True)
class StoredSample:
    digest: bytes
    size: float
    image: bytes
    time: float = field(default_factory=time.time, compare=False)


class PeopleStore:
    """Write during the database's turn. A change gives its number in the audit log.

    `keys` has each expert's key. A template stored under another key is never read.
    """

    def __init__(self, database: Database, keys: Mapping[str, str]) -> None:
        self._database, self._keys = database, keys

    def everyone(self, among: Collection[str] | None = None) -> list[Person]:
        """In order of enrolment."""
        count = sa.select(sa.func.count()).where(samples.c.person_id == people.c.id).scalar_subquery()
        own = people.c
        query = sa.select(own.id, own.name, own.false_alarm_rate, count, own.consent, own.expires)
        if among is not None:
            query = query.where(people.c.id.in_(among))
        with self._database.snapshot() as db:
            return [Person(*row) for row in db.execute(query.order_by(people.c.number))]

    def samples(self, person_id: str, limit: int | None = None) -> list[StoredSample]:
        query = sa.select(*samples.c["digest", "size", "image", "time"]).where(samples.c.person_id == person_id)
        with self._database.snapshot() as db:
            return [StoredSample(*row) for row in db.execute(query.order_by(samples.c.number).limit(limit))]

    def templates(self, person_ids: Sequence[str], experts: Sequence[str]) -> dict[str, dict[str, Array]]:
        found: dict[str, dict[str, Array]] = {person_id: {} for person_id in person_ids}
        query = sa.select(templates.c.person_id, templates.c.expert, templates.c.data).where(
            templates.c.person_id.in_(person_ids), templates.c.key.in_([self._keys[expert] for expert in experts])
        )
        with self._database.snapshot() as db:
            for person_id, expert, data in db.execute(query):
                found[person_id][expert] = np.frombuffer(data, "<f4")
        return found

    def sightings(self, person_id: str) -> list[tuple[str, float, str]]:
        """The id, time and camera of each stored decision that accepted the person."""
        query = sa.select(*decisions.c["id", "time", "camera"]).where(decisions.c.accepted == person_id)
        with self._database.snapshot() as db:
            return [(row.id, row.time, row.camera) for row in db.execute(query.order_by(decisions.c.time))]

    def add_samples(self, person: Person, new: Sequence[StoredSample], made: Mapping[str, Array], actor: str) -> int:
        """All the person's earlier templates go, as they lack these samples."""
        with self._database.transaction() as db:
            if person.samples == len(new):
                db.execute(people.insert().values(id=person.id, **_details(person)))
            else:
                db.execute(people.update().where(people.c.id == person.id).values(_details(person)))
                db.execute(templates.delete().where(templates.c.person_id == person.id))
            db.execute(samples.insert(), [asdict(sample) | {"person_id": person.id} for sample in new])
            self._put(db, person.id, made)
            return audit.record(db, actor, "enrolled", person.id)

    def put_templates(self, made: Mapping[str, Mapping[str, Array]]) -> None:
        with self._database.transaction() as db:
            for person_id, own in made.items():
                db.execute(templates.delete().where(templates.c.person_id == person_id, templates.c.expert.in_(own)))
                self._put(db, person_id, own)

    def update(self, person: Person, request_id: str, actor: str) -> int:
        with self._database.transaction() as db:
            db.execute(people.update().where(people.c.id == person.id).values(_details(person)))
            _keep_receipt(db, request_id, person.id)
            return audit.record(db, actor, "updated", person.id)

    def delete(self, person_id: str, request_id: str, actor: str, action: str) -> int:
        with self._database.transaction() as db:
            erase(db, person_id)
            _keep_receipt(db, request_id, "")
            return audit.record(db, actor, action, person_id)

    def receipt(self, request_id: str) -> str | None:
        """If this request was carried out, the id of the person that it changed, or "" if they are gone."""
        with self._database.snapshot() as db:
            return db.scalar(sa.select(receipts.c.person_id).where(receipts.c.request_id == request_id))

    def _put(self, db: sa.Connection, person_id: str, made: Mapping[str, Array]) -> None:
        rows = [{"expert": e, "key": self._keys[e], "data": t.astype("<f4").tobytes()} for e, t in made.items()]
        if rows:
            db.execute(templates.insert().values(person_id=person_id), rows)


def erase(db: sa.Connection, person_id: str) -> None:
    """Decisions keep their scores, but no longer say that any was this person's."""
    blanked = {name: sa.func.replace(decisions.c[name], person_id, "") for name in ("people", "accepted")}
    db.execute(people.delete().where(people.c.id == person_id))
    db.execute(decisions.update().where(decisions.c.people.contains(person_id)).values(blanked))
    db.execute(receipts.update().where(receipts.c.person_id == person_id).values(person_id=""))


def _details(person: Person) -> dict[str, object]:
    return {name: getattr(person, name) for name in ("name", "false_alarm_rate", "consent", "expires")}


def _keep_receipt(db: sa.Connection, request_id: str, person_id: str) -> None:
    db.execute(receipts.delete().where(receipts.c.time < time.time() - RECEIPT_LIFE))
    if db.scalar(sa.select(receipts.c.time).where(receipts.c.request_id == request_id)):
        raise ServiceError(Code.INVALID_REQUEST, "This request_id was used for another change: each must be unique.")
    if request_id:
        db.execute(receipts.insert().values(request_id=request_id, person_id=person_id, time=time.time()))
