"""Devices' keys."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from facequorum.common.errors import Code

from ..errors import ServiceError
from . import audit
from .database import Database
from .schema import keys, lessons


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    role: int
    created: float
    digest: bytes
    liveness_mode: int = 0


class KeyStore:
    def __init__(self, database: Database) -> None:
        self._database, self.shared = database, database.shared

    def all(self) -> list[Key]:
        with self._database.snapshot() as db:
            return [Key(*row) for row in db.execute(keys.select())]

    def put(self, key: Key, actor: str = "") -> None:
        """Replaces a key with the same id."""
        with self._database.writer_lock(), self._database.transaction() as db:
            db.execute(keys.delete().where(keys.c.id == key.id))
            if db.scalar(sa.select(keys.c.id).where(keys.c.name == key.name)):
                raise ServiceError(Code.NAME_TAKEN, f'There is already a key named "{key.name}".')
            db.execute(keys.insert().values(asdict(key)))
            audit.record(db, actor, "made_key", key.id)

    def set_liveness_mode(self, name: str, mode: int, actor: str = "") -> None:
        with self._database.writer_lock(), self._database.transaction() as db:
            key_id = _id_of(db, name)
            db.execute(keys.update().where(keys.c.id == key_id).values(liveness_mode=mode))
            audit.record(db, actor, "updated_key", key_id)

    def delete(self, name: str, actor: str = "") -> None:
        with self._database.writer_lock(), self._database.transaction() as db:
            key_id = _id_of(db, name)
            db.execute(keys.delete().where(keys.c.id == key_id))
            db.execute(lessons.delete().where(lessons.c.key_id == key_id))
            audit.record(db, actor, "revoked_key", key_id)


def _id_of(db: sa.Connection, name: str) -> str:
    if not (key_id := db.scalar(sa.select(keys.c.id).where(keys.c.name == name))):
        raise ServiceError(Code.NOT_FOUND, f'There is no key named "{name}".')
    return key_id
