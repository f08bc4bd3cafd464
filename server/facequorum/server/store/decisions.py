"""Recent decisions, which hold scores and no picture, and the feedback on them."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace

import sqlalchemy as sa

from facequorum.committee.feedback import WINDOW, FeedbackRecord

from .database import Database
from .schema import decisions, explanations, lessons

LIFE = 86400.0
MAX_KEPT = 100_000


@dataclass(frozen=True)
class Explanation:
    decision: bytes
    verification: bool


@dataclass(frozen=True)
class Record:
    id: str
    time: float
    camera: str
    caller: str
    people: str
    accepted: str
    named: bool
    poll: bytes
    why: Explanation | None = None
    """Written with the record, and read by `ExplanationStore`."""


class DecisionStore:
    """A vote does not wait for the disk: its record is written at the next `flush`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._unwritten: dict[str, Record] = {}
        self._in_doubt = False
        """The last flush failed, perhaps only after PostgreSQL had committed it."""

    def add(self, records: Iterable[Record]) -> None:
        with self._lock:
            if len(self._unwritten) < MAX_KEPT:  # reached only while the disk is refusing
                self._unwritten |= {record.id: record for record in records}

    def get(self, decision_id: str) -> Record | None:
        if record := self._unwritten.get(decision_id):
            return record
        query = decisions.select().where(decisions.c.id == decision_id, decisions.c.time > time.time() - LIFE)
        with self._database.snapshot() as db:
            return next((Record(*row) for row in db.execute(query)), None)

    def set_named(self, decision_id: str, named: bool) -> None:
        with self._flushing:
            if record := self._unwritten.get(decision_id):
                self._unwritten[decision_id] = replace(record, named=named)
                return
        with self._database.transaction() as db:
            db.execute(decisions.update().where(decisions.c.id == decision_id).values(named=named))

    def flush(self, is_enrolled: Callable[[str], bool]) -> None:
        """Write the records that wait, with a blank in place of the id of anyone who is no longer enrolled."""
        with self._flushing:
            with self._lock:
                waiting = list(self._unwritten.values())
            if not (records := [_blanked(record, is_enrolled) for record in waiting]):
                return
            again, self._in_doubt = self._in_doubt, True
            with self._database.transaction() as db:
                if again:
                    ids = [{"own": record.id} for record in records]
                    db.execute(decisions.delete().where(decisions.c.id == sa.bindparam("own")), ids)
                db.execute(decisions.insert(), [vars(record) for record in records])
                if rows := [vars(record.why) | {"decision_id": record.id} for record in records if record.why]:
                    db.execute(explanations.insert().values(reviewed=False), rows)
            self._in_doubt = False
            with self._lock:
                for record in records:
                    del self._unwritten[record.id]

    def blank(self, person_ids: Collection[str]) -> None:
        for person_id in person_ids:
            with self._database.transaction() as db:
                blank_decisions(db, person_id)

    def expire(self) -> None:
        newest_too_many = sa.select(decisions.c.time).order_by(decisions.c.time.desc()).offset(MAX_KEPT).limit(1)
        with self._database.transaction() as db:
            cut = max(time.time() - LIFE, db.scalar(newest_too_many) or 0)
            db.execute(decisions.delete().where(decisions.c.time <= cut))

    def put_feedback(self, record: Record, feedback: FeedbackRecord, truth: str | None) -> None:
        """Replaces any earlier feedback on the same decision. `truth` is a person's id, or None for a stranger."""
        reviewed = explanations.update().where(explanations.c.decision_id == record.id)
        ours = lessons.c.camera == record.camera
        latest = sa.select(lessons.c.decision_id).where(ours).order_by(lessons.c.time.desc()).limit(WINDOW)
        with self._database.transaction() as db:
            db.execute(lessons.delete().where(lessons.c.decision_id == record.id))
            db.execute(lessons.insert().values(decision_id=record.id, camera=record.camera, **asdict(feedback)))
            db.execute(reviewed.values(reviewed=True, truth=truth))
            db.execute(lessons.delete().where(ours, lessons.c.decision_id.not_in(latest)))

    def feedback(self, camera: str) -> Sequence[FeedbackRecord]:
        query = sa.select(*(lessons.c[field.name] for field in fields(FeedbackRecord)))
        with self._database.snapshot() as db:
            return [
                FeedbackRecord(*row) for row in db.execute(query.where(lessons.c.camera == camera).order_by("time"))
            ]


def blank_decisions(db: sa.Connection, person_id: str) -> None:
    """Decisions keep their scores, but no longer say that any was this person's."""
    blanked = {name: sa.func.replace(decisions.c[name], person_id, "") for name in ("people", "accepted")}
    db.execute(decisions.update().where(decisions.c.people.contains(person_id)).values(blanked))


def _blanked(record: Record, is_enrolled: Callable[[str], bool]) -> Record:
    people = ",".join(person_id if is_enrolled(person_id) else "" for person_id in record.people.split(","))
    if people == record.people:
        return record
    return replace(record, people=people, accepted=record.accepted if is_enrolled(record.accepted) else "")
