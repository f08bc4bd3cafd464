"""Recent decisions, which hold scores and no picture, and the feedback on them."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import NamedTuple

import sqlalchemy as sa

from facequorum.committee.feedback import WINDOW, FeedbackRecord
from facequorum.common.errors import Code

from ..errors import ServiceError
from . import audit
from .database import Database
from .schema import decisions, explanations, keys, lessons

LIFE = 86400.0
MAX_KEPT = 100_000
MAX_LISTED = 200


class Scope(NamedTuple):
    """Which feedback counts: the admins' answers on a camera, and those that one other key gave there."""

    camera: str
    key_id: str = ""


@dataclass(frozen=True)
class Answers:
    """How many answers one key has given on a camera. With no key, they are the admins'."""

    scope: Scope
    key_name: str
    count: int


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

    def put_feedback(self, record: Record, feedback: FeedbackRecord, truth: str | None, key_id: str) -> None:
        """`truth` is a person's id, or None for a stranger. `key_id` is empty for an admin.

        It replaces any earlier feedback on the same decision, except that a device cannot replace an admin's.
        """
        reviewed = explanations.update().where(explanations.c.decision_id == record.id)
        earlier, ours = lessons.c.decision_id == record.id, _given_by(Scope(record.camera, key_id))
        latest = sa.select(lessons.c.decision_id).where(ours).order_by(lessons.c.time.desc()).limit(WINDOW)
        row = asdict(feedback) | {"decision_id": record.id, "camera": record.camera, "key_id": key_id}
        with self._database.transaction() as db:
            db.execute(lessons.delete().where(earlier, ours if key_id else sa.true()))
            if key_id and db.scalar(sa.select(sa.exists().where(earlier, lessons.c.key_id == ""))):
                raise ServiceError(Code.FORBIDDEN, "An admin has answered for this decision, and that answer stands.")
            db.execute(lessons.insert().values(row))
            db.execute(reviewed.values(reviewed=True, truth=truth))
            db.execute(lessons.delete().where(ours, lessons.c.decision_id.not_in(latest)))

    def reset_feedback(self, camera: str, actor: str) -> int:
        """Gives the number of answers deleted. Their decisions can be reviewed again."""
        ours = lessons.c.camera == camera
        answered = explanations.c.decision_id.in_(sa.select(lessons.c.decision_id).where(ours))
        with self._database.writer_lock(), self._database.transaction() as db:
            db.execute(explanations.update().where(answered).values(reviewed=False, truth=None))
            if deleted := db.execute(lessons.delete().where(ours)).rowcount:
                audit.record(db, actor, "reset_feedback", f"camera:{camera}")
        return deleted

    def feedback(self, scope: Scope) -> Sequence[FeedbackRecord]:
        query = sa.select(*(lessons.c[field.name] for field in fields(FeedbackRecord)))
        with self._database.snapshot() as db:
            return [FeedbackRecord(*row) for row in db.execute(query.where(_counts_in(scope)).order_by("time"))]

    def has_answered(self, scope: Scope) -> bool:
        with self._database.snapshot() as db:
            return bool(db.scalar(sa.select(sa.exists().where(_given_by(scope)))))

    def answers(self, within: Scope | None) -> list[Answers]:
        """At most `MAX_LISTED`: the admins' first, so that no device can crowd them out, and then the largest."""
        columns, by_admins = (lessons.c.camera, lessons.c.key_id, keys.c.name), lessons.c.key_id == ""
        query = (
            sa.select(*columns, sa.func.count())
            .outerjoin_from(lessons, keys, lessons.c.key_id == keys.c.id)
            .where(_counts_in(within) if within else sa.true())
            .where(by_admins | keys.c.id.is_not(None))  # a backup may hold the answers of a key revoked since
            .group_by(*columns)
            .order_by(by_admins.desc(), sa.func.count().desc(), *columns)
            .limit(MAX_LISTED)
        )
        with self._database.snapshot() as db:
            return [Answers(Scope(camera, key), name or "", count) for camera, key, name, count in db.execute(query)]


def _given_by(scope: Scope) -> sa.ColumnElement[bool]:
    return (lessons.c.camera == scope.camera) & (lessons.c.key_id == scope.key_id)


def _counts_in(scope: Scope) -> sa.ColumnElement[bool]:
    return (lessons.c.camera == scope.camera) & lessons.c.key_id.in_(["", scope.key_id])


def blank_decisions(db: sa.Connection, person_id: str) -> None:
    """Decisions keep their scores, but no longer say that any was this person's."""
    blanked = {name: sa.func.replace(decisions.c[name], person_id, "") for name in ("people", "accepted")}
    db.execute(decisions.update().where(decisions.c.people.contains(person_id)).values(blanked))


def _blanked(record: Record, is_enrolled: Callable[[str], bool]) -> Record:
    people = ",".join(person_id if is_enrolled(person_id) else "" for person_id in record.people.split(","))
    if people == record.people:
        return record
    return replace(record, people=people, accepted=record.accepted if is_enrolled(record.accepted) else "")
