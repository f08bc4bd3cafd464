"""Devices' keys."""

from dataclasses import asdict, dataclass

from .database import Database
from .schema import keys


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    role: int
    created: float
    digest: bytes


class KeyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Key]:
        with self._database.transaction() as db:
            return [Key(*row) for row in db.execute(keys.select())]

    def put(self, key: Key) -> None:
        with self._database.transaction() as db:
            db.execute(keys.delete().where(keys.c.id == key.id))
            db.execute(keys.insert().values(asdict(key)))

    def delete(self, key: Key) -> None:
        with self._database.transaction() as db:
            db.execute(keys.delete().where(keys.c.id == key.id))
