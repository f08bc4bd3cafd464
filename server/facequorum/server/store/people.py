"""People, their samples and their templates."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import sqlalchemy as sa

from facequorum.vision import Array

from .database import Database
from .schema import decisions, people, receipts, samples, templates

RECEIPT_LIFE = 86400.0


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    false_alarm_rate: float = 0.0
    samples: int = 0


@dataclass(frozen=True)
class StoredSample:
    digest: bytes
    size: float
    image: bytes


class PeopleStore:
    """`keys` has each expert's key. A template stored under another key is never read."""

    def __init__(self, database: Database, keys: Mapping[str, str]) -> None:
        self._database, self._keys = database, keys

    def everyone(self) -> list[Person]:
        """In order of enrolment."""
        count = sa.select(sa.func.count()).where(samples.c.person_id == people.c.id).scalar_subquery()
        query = sa.select(people.c.id, people.c.name, people.c.false_alarm_rate, count).order_by(people.c.number)
        with self._database.transaction() as db:
            return [Person(*row) for row in db.execute(query)]

    def samples(self, person_id: str, limit: int | None = None) -> list[StoredSample]:
        query = sa.select(samples.c.digest, samples.c.size, samples.c.image).where(samples.c.person_id == person_id)
        with self._database.transaction() as db:
            return [StoredSample(*row) for row in db.execute(query.order_by(samples.c.number).limit(limit))]

    def templates(self, person_ids: Sequence[str], experts: Sequence[str]) -> dict[str, dict[str, Array]]:
        found: dict[str, dict[str, Array]] = {person_id: {} for person_id in person_ids}
        query = sa.select(templates.c.person_id, templates.c.expert, templates.c.data).where(
            templates.c.person_id.in_(person_ids), templates.c.key.in_([self._keys[expert] for expert in experts])
        )
        with self._database.transaction() as db:
            for person_id, expert, data in db.execute(query):
                found[person_id][expert] = np.frombuffer(data, "<f4")
        return found

    def add_samples(self, person: Person, new: Sequence[StoredSample], made: Mapping[str, Array]) -> None:
        """All the person's earlier templates go, as they lack these samples."""
        with self._database.transaction() as db:
            if person.samples == len(new):
                db.execute(people.insert().values(id=person.id, name=person.name, false_alarm_rate=0))
            db.execute(samples.insert(), [asdict(s) | {"person_id": person.id, "time": time.time()} for s in new])
            db.execute(templates.delete().where(templates.c.person_id == person.id))
            self._put(db, person.id, made)

    def put_templates(self, made: Mapping[str, Mapping[str, Array]]) -> None:
        with self._database.transaction() as db:
            for person_id, own in made.items():
                db.execute(templates.delete().where(templates.c.person_id == person_id, templates.c.expert.in_(own)))
                self._put(db, person_id, own)

    def update(self, person: Person, request_id: str) -> None:
        values = {"name": person.name, "false_alarm_rate": person.false_alarm_rate}
        with self._database.transaction() as db:
            db.execute(people.update().where(people.c.id == person.id).values(values))
            _keep_receipt(db, request_id, person.id)

    def delete(self, person_id: str, request_id: str) -> None:
        """Decisions keep their scores, but no longer say that any was this person's."""
        blanked = {name: sa.func.replace(decisions.c[name], person_id, "") for name in ("people", "accepted")}
        with self._database.transaction() as db:
            db.execute(people.delete().where(people.c.id == person_id))
            db.execute(decisions.update().where(decisions.c.people.contains(person_id)).values(blanked))
            db.execute(receipts.update().where(receipts.c.person_id == person_id).values(person_id=""))
            _keep_receipt(db, request_id, "")
        self._database.empty_journal()

    def receipt(self, request_id: str) -> str | None:
        """If this request was carried out, the id of the person that it changed, or "" if they are gone."""
        with self._database.transaction() as db:
            return db.scalar(sa.select(receipts.c.person_id).where(receipts.c.request_id == request_id))

    def _put(self, db: sa.Connection, person_id: str, made: Mapping[str, Array]) -> None:
        rows = [{"expert": e, "key": self._keys[e], "data": t.astype("<f4").tobytes()} for e, t in made.items()]
        if rows:
            db.execute(templates.insert().values(person_id=person_id), rows)


def _keep_receipt(db: sa.Connection, request_id: str, person_id: str) -> None:
    db.execute(receipts.delete().where(receipts.c.time < time.time() - RECEIPT_LIFE))
    if request_id:
        db.execute(receipts.insert().values(request_id=request_id, person_id=person_id, time=time.time()))
