"""Who did what to whom, with people and keys as opaque ids.

The log is also how a gateway learns what another has changed, and how a restore knows who was forgotten.
"""

import secrets
import time
from dataclasses import dataclass

import sqlalchemy as sa

from .database import Database
from .schema import audit

OWNER, SERVER, OPERATOR = "owner", "server", "operator"
"""Actors other than keys: the admin's token, the server itself, and a command that opens the database directly."""
ENROLLED, UPDATED, RESTORED, FORGOT, EXPIRED = "enrolled", "updated", "restored", "forgot", "expired"
ERASURES = (FORGOT, EXPIRED)
CHANGES = (ENROLLED, UPDATED, RESTORED, *ERASURES)
"""The actions that change the gallery."""
_LATEST_CHANGE = f"SELECT number FROM audit WHERE action IN {CHANGES} ORDER BY number DESC LIMIT 1"


@dataclass(frozen=True)
class Entry:
    number: int
    id: str
    time: float
    actor: str
    action: str
    subject: str


def record(db: sa.Connection, actor: str, action: str, subject: str = "") -> None:
    """Call it in the transaction that makes the change, with the writer lock held, so that numbers rise in order."""
    number = last_number(db) + 1
    db.execute(audit.insert(), vars(Entry(number, secrets.token_hex(12), time.time(), actor or OWNER, action, subject)))


def last_number(db: sa.Connection) -> int:
    return db.scalar(sa.select(sa.func.max(audit.c.number))) or 0


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def entries(self, after: int = 0, limit: int | None = None, subject: str = "") -> list[Entry]:
        query = audit.select().where(audit.c.number > after).order_by(audit.c.number).limit(limit)
        with self._database.snapshot() as db:
            return [Entry(*row) for row in db.execute(query.where(audit.c.subject == subject) if subject else query)]

    def latest_change(self) -> int:
        return self._database.number(_LATEST_CHANGE)

    def record(self, actor: str, action: str, subject: str = "") -> None:
        with self._database.writer_lock(), self._database.transaction() as db:
            record(db, actor, action, subject)
