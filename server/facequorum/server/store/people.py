"""People, their samples and their templates."""

import hashlib
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
import sqlalchemy as sa

from facequorum.experts import ExpertSpec
from facequorum.vision import Array

from . import audit
from .database import Database
from .decisions import blank_decisions
from .receipts import Receipt, find_receipt, keep_receipt
from .schema import decisions, findings, people, receipts, samples, templates

_MAX_IDS_IN_QUERY = 500

Specs = Mapping[str, ExpertSpec]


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

    @property
    def identity(self) -> tuple[bytes, bytes]:
        """Two samples that share either of these are the same picture."""
        return self.digest, self.image

    @property
    def image_digest(self) -> bytes:
        return hashlib.sha256(self.image).digest()


class PeopleStore:
    """Write with the writer lock held. Each change to a person is entered in the audit log, in the same transaction.

    A template is stored under its expert's key, and is not read by an expert whose key differs.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def everyone(self, among: Collection[str] | None = None) -> list[Person]:
        """In order of enrolment."""
        count = sa.select(sa.func.count()).where(samples.c.person_id == people.c.id).scalar_subquery()
        own = people.c
        query = sa.select(own.id, own.name, own.false_alarm_rate, count, own.consent, own.expires)
        if among is not None and len(among) <= _MAX_IDS_IN_QUERY:
            query = query.where(people.c.id.in_(among))
        with self._database.snapshot() as db:
            rows = db.execute(query.order_by(people.c.number))
            return [Person(*row) for row in rows if among is None or row.id in among]

    def samples(self, person_id: str, limit: int | None = None) -> list[StoredSample]:
        query = sa.select(*samples.c["digest", "size", "image", "time"]).where(samples.c.person_id == person_id)
        with self._database.snapshot() as db:
            return [StoredSample(*row) for row in db.execute(query.order_by(samples.c.number).limit(limit))]

    def owners(self, pictures: Sequence[StoredSample]) -> list[str | None]:
        """For each, the name of someone who is enrolled from the same file or with the same crop."""
        is_same = (samples.c.digest == sa.bindparam("file")) | (samples.c.image_digest == sa.bindparam("crop"))
        query = sa.select(people.c.name).join(samples).where(is_same).limit(1)
        with self._database.snapshot() as db:
            return [db.scalar(query, {"file": each.digest, "crop": each.image_digest}) for each in pictures]

    def templates(self, person_ids: Sequence[str], specs: Specs) -> dict[str, dict[str, Array]]:
        """By person and expert, in the order given. Anyone who has been forgotten is left out."""
        query = sa.select(templates.c.person_id, templates.c.expert, templates.c.data).where(
            templates.c.person_id.in_(person_ids), templates.c.key.in_([spec.key for spec in specs.values()])
        )
        with self._database.snapshot() as db:
            present = set(db.scalars(sa.select(people.c.id).where(people.c.id.in_(person_ids))))
            found = {person_id: dict[str, Array]() for person_id in person_ids if person_id in present}
            for person_id, expert, data in db.execute(query):
                found[person_id][expert] = np.frombuffer(data, "<f4")
        return found

    def all_templates(self, person_id: str) -> dict[str, Array]:
        """By expert, including any expert that is no longer in use."""
        query = sa.select(templates.c.expert, templates.c.data).where(templates.c.person_id == person_id)
        with self._database.snapshot() as db:
            return {expert: np.frombuffer(data, "<f4") for expert, data in db.execute(query)}

    def sightings(self, person_id: str) -> list[tuple[str, float, str]]:
        """The id, time and camera of each stored decision that accepted the person."""
        query = sa.select(*decisions.c["id", "time", "camera"]).where(decisions.c.accepted == person_id)
        with self._database.snapshot() as db:
            return [(row.id, row.time, row.camera) for row in db.execute(query.order_by(decisions.c.time))]

    def add_samples(
        self,
        person: Person,
        new: Sequence[StoredSample],
        made: Mapping[str, Array],
        specs: Specs,
        actor: str,
        checked_by: str = "",
    ) -> None:
        """All the person's earlier templates go, as they were made without these samples.

        `checked_by` is the key of the experts that passed the samples. It spares a review of someone who had no fault.
        """
        with self._database.transaction() as db:
            if person.samples == len(new):
                db.execute(people.insert().values(id=person.id, reviewed=checked_by, **_details(person)))
            else:
                was_clean = (people.c.reviewed == checked_by) & ~sa.exists().where(findings.c.person_id == person.id)
                changes = _details(person) | {"reviewed": sa.case((was_clean, checked_by), else_="")}
                db.execute(people.update().where(people.c.id == person.id).values(changes))
                db.execute(templates.delete().where(templates.c.person_id == person.id))
            rows = [asdict(sample) | {"person_id": person.id, "image_digest": sample.image_digest} for sample in new]
            db.execute(samples.insert(), rows)
            _insert_templates(db, person.id, made, specs)
            audit.record(db, actor, audit.ENROLLED, person.id)

    def put_templates(self, made: Mapping[str, Mapping[str, Array]], specs: Specs) -> None:
        with self._database.transaction() as db:
            for person_id, own in made.items():
                db.execute(templates.delete().where(templates.c.person_id == person_id, templates.c.expert.in_(own)))
                _insert_templates(db, person_id, own, specs)

    def update(self, person: Person, receipt: Receipt | None, actor: str) -> None:
        with self._database.transaction() as db:
            db.execute(people.update().where(people.c.id == person.id).values(_details(person)))
            keep_receipt(db, receipt, person.id)
            audit.record(db, actor, audit.UPDATED, person.id)

    def delete(self, person_id: str, receipt: Receipt | None, actor: str, action: str) -> None:
        with self._database.transaction() as db:
            erase(db, person_id)
            keep_receipt(db, receipt, "")
            audit.record(db, actor, action, person_id)

    def carried_out(self, receipt: Receipt | None) -> str | None:
        """If this request has been carried out, the id of the person that it changed, or "" if they are gone."""
        if not receipt:
            return None
        with self._database.snapshot() as db:
            return find_receipt(db, receipt)


def erase(db: sa.Connection, person_id: str) -> None:
    db.execute(people.delete().where(people.c.id == person_id))
    db.execute(receipts.update().where(receipts.c.person_id == person_id).values(person_id=""))
    blank_decisions(db, person_id)


def _insert_templates(db: sa.Connection, person_id: str, made: Mapping[str, Array], specs: Specs) -> None:
    if rows := [{"expert": e, "key": specs[e].key, "data": t.astype("<f4").tobytes()} for e, t in made.items()]:
        db.execute(templates.insert().values(person_id=person_id), rows)


def _details(person: Person) -> dict[str, object]:
    return {name: getattr(person, name) for name in ("name", "false_alarm_rate", "consent", "expires")}
