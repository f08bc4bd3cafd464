"""Recent decisions as the console shows them: why each went as it did, and what feedback said of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from facequorum.v1 import committee_pb2 as pb

from .database import Database
from .schema import decisions, explanations, lessons


@dataclass(frozen=True)
class Explained:
    decision: pb.Decision
    """With people's ids, which are empty for those forgotten, and without their names."""
    time: float
    camera: str
    verification: bool
    reviewed: bool
    truth: str | None


@dataclass
class Activity:
    camera: str
    decisions: int = 0
    feedback: int = 0
    last_seen: float = 0.0


def candidates_in(decision: pb.Decision) -> Iterator[pb.Candidate]:
    yield from (*decision.candidates, *(vote.choice for vote in decision.votes))
    if decision.HasField("person"):
        yield decision.person


def anonymous(decision: pb.Decision, shortlist: Sequence[str]) -> bytes:
    """The decision with each person as their position on the shortlist, so that only the shortlist holds ids."""
    copy = pb.Decision()
    copy.CopyFrom(decision)
    for candidate in candidates_in(copy):
        candidate.CopyFrom(pb.Candidate(person_id=str(shortlist.index(candidate.person_id)), score=candidate.score))
    return copy.SerializeToString()


class ExplanationStore:
    """Reads what `DecisionStore` has written."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(
        self, most: int, before: tuple[float, str] | None = None, camera: str | None = None, unreviewed: bool = False
    ) -> list[Explained]:
        """The newest first. `before` is the time and id of the last one on the previous page."""
        ours, theirs = explanations.c, decisions.c
        query = sa.select(
            ours.decision, theirs.people, theirs.time, theirs.camera, ours.verification, ours.reviewed, ours.truth
        ).join_from(decisions, explanations)
        if before:
            query = query.where(theirs.time <= before[0], (theirs.time < before[0]) | (theirs.id < before[1]))
        if camera is not None:
            query = query.where(theirs.camera == camera)
        if unreviewed:
            query = query.where(~ours.reviewed)
        with self._database.snapshot() as db:
            rows = db.execute(query.order_by(theirs.time.desc(), theirs.id.desc()).limit(most)).all()
        return [Explained(_with_ids(decision, people.split(",")), *rest) for decision, people, *rest in rows]

    def cameras(self) -> list[Activity]:
        found: dict[str, Activity] = {}
        with self._database.snapshot() as db:
            for table, counted in ((decisions, "decisions"), (lessons, "feedback")):
                query = sa.select(table.c.camera, sa.func.count(), sa.func.max(table.c.time)).group_by(table.c.camera)
                for camera, count, last in db.execute(query):
                    activity = found.setdefault(camera, Activity(camera))
                    setattr(activity, counted, count)
                    activity.last_seen = max(activity.last_seen, last)
        return list(found.values())


def _with_ids(stored: bytes, shortlist: Sequence[str]) -> pb.Decision:
    decision = pb.Decision.FromString(stored)
    for candidate in candidates_in(decision):
        candidate.person_id = shortlist[int(candidate.person_id)]
    return decision
