"""Who has been reviewed, and what was found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from .database import Database
from .schema import findings, people


@dataclass(frozen=True)
class Finding:
    """Either that a person seems to be another, or that some of their photos seem not to be of them."""

    person_id: str
    other_id: str | None = None
    photos: tuple[int, ...] = ()
    """Counted from 1, in order of enrolment."""


class FindingStore:
    """Write with the writer lock held. A review is stored under a key of the experts, and is due again for others."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def unreviewed(self, key: str) -> list[str]:
        """The latest enrolled first."""
        query = sa.select(people.c.id).where(people.c.reviewed != key).order_by(people.c.number.desc())
        with self._database.snapshot() as db:
            return list(db.scalars(query))

    def count_unreviewed(self, key: str) -> int:
        with self._database.snapshot() as db:
            return db.scalar(sa.select(sa.func.count()).where(people.c.reviewed != key)) or 0

    def put(self, person_id: str, key: str, found: Sequence[Finding]) -> None:
        """It takes the place of the person's last review."""
        with self._database.transaction() as db:
            db.execute(findings.delete().where(findings.c.person_id == person_id))
            if found:
                db.execute(findings.insert(), [asdict(finding) for finding in found])
            db.execute(people.update().where(people.c.id == person_id).values(reviewed=key))

    def all(self, about: str = "") -> list[Finding]:
        """The latest first. Two people who were each found to be the other are listed once."""
        query = sa.select(*findings.c["person_id", "other_id", "photos"]).order_by(findings.c.number.desc())
        if about:
            query = query.where((findings.c.person_id == about) | (findings.c.other_id == about))
        with self._database.snapshot() as db:
            found = [Finding(person, other, tuple(photos)) for person, other, photos in db.execute(query)]
        return list({frozenset((each.person_id, each.other_id)): each for each in found}.values())
