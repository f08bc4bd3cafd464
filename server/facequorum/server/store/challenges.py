"""Open challenges, and the digests of the photos that have passed one. All gateways share them."""

import secrets
import time
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from facequorum.common.errors import Code

from ..errors import ServiceError
from .database import Database
from .schema import challenge_photos, challenges

LIFE, PHOTO_LIFE = 60.0, 30 * 86400.0
MAX_OPEN = 60
"""For each key."""


class ChallengeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key_id: str, turns: Sequence[int]) -> str:
        """Gives the challenge's id."""
        challenge_id, now = secrets.token_hex(16), time.time()
        with self._database.transaction() as db:
            for table in (challenges, challenge_photos):
                db.execute(table.delete().where(table.c.expires < now))
            if db.execute(sa.select(sa.func.count()).where(challenges.c.key_id == key_id)).scalar_one() >= MAX_OPEN:
                raise ServiceError(Code.OVERLOADED, f"A key may have {MAX_OPEN} challenges open: try again shortly.")
            db.execute(challenges.insert().values(id=challenge_id, key_id=key_id, turns=turns, expires=now + LIFE))
        return challenge_id

    def take(self, challenge_id: str, key_id: str) -> list[int] | None:
        """The turns of one of the key's open challenges, which this closes."""
        own = challenges.c.id == challenge_id, challenges.c.key_id == key_id, challenges.c.expires >= time.time()
        with self._database.transaction() as db:
            return db.scalar(challenges.delete().where(*own).returning(challenges.c.turns))

    def use_photos(self, digests: Collection[bytes]) -> bool:
        """Gives whether all of them were new. If so, they are remembered."""
        with self._database.transaction() as db:
            if db.execute(challenge_photos.select().where(challenge_photos.c.digest.in_(digests))).first():
                return False
            rows = [{"digest": digest, "expires": time.time() + PHOTO_LIFE} for digest in set(digests)]
            db.execute(challenge_photos.insert(), rows)
            return True
