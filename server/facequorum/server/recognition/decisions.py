"""What was decided, and what feedback has made of it on each camera."""

import time
from collections.abc import Sequence
from functools import lru_cache

from facequorum.committee.feedback import FeedbackStats, Focus, learn
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2 as pb

from ..errors import ServiceError
from ..store import DecisionStore, Record
from ..store.decisions import Explanation
from ..store.explanations import anonymous

_FADING_STEP = 3600
"""Seconds for which a camera's summed evidence is reused."""


class Ledger:
    def __init__(self, store: DecisionStore) -> None:
        self._store, self._refreshed = store, time.monotonic()
        self._evidence = lru_cache(maxsize=4096)(self._gather)

    def record(self, polls: Sequence[pb.Poll], decisions: Sequence[pb.Decision], camera: str, caller: str) -> None:
        """Until a client reports otherwise, it is taken to have decided as the server would."""
        records = []
        for poll, decision in zip(polls, decisions, strict=True):
            shortlist = [candidate.person_id for candidate in poll.candidates]
            people, why = ",".join(shortlist), Explanation(anonymous(decision, shortlist), poll.HasField("claim"))
            scores = pb.Poll(ballots=poll.ballots, conditions=poll.conditions).SerializeToString()
            accepted = decision.person.person_id
            records.append(
                Record(poll.decision_id, time.time(), camera, caller, people, accepted, bool(accepted), scores, why)
            )
        self._store.add(records)

    def find(self, decision_id: str, caller: str | None) -> Record:
        """With a `caller`, only one of their own."""
        record = self._store.get(decision_id)
        if record is None or caller not in (None, record.caller):
            raise ServiceError(Code.NOT_FOUND, f'There is no decision "{decision_id}". Decisions are kept for a day.')
        return record

    def report(self, record: Record, person_id: str) -> None:
        if bool(person_id) != record.named:
            self._store.set_named(record.id, bool(person_id))

    def teach(self, record: Record, truth: str | None) -> None:
        """`truth` is a person's id, or None for a stranger."""
        poll = pb.Poll.FromString(record.poll)
        poll.candidates.extend(pb.Candidate(person_id=person_id) for person_id in record.people.split(","))
        self._store.put_lesson(record, learn(poll, truth, record.named, record.time))
        self._store.set_truth(record.id, truth)
        self._evidence.cache_clear()

    def refresh(self, after: float = 0) -> None:
        """Read the lessons again, if so many seconds have passed: another gateway, or a restore, may change them."""
        if time.monotonic() - self._refreshed >= after:
            self._refreshed = time.monotonic()
            self._evidence.cache_clear()

    def evidence(self, camera: str, experts: Sequence[str], focus: Focus | None = None) -> FeedbackStats:
        return self._evidence(camera, tuple(experts), time.time() // _FADING_STEP * _FADING_STEP, focus)

    def trust(self, camera: str, experts: Sequence[str]) -> dict[str, float]:
        return dict(zip(experts, self.evidence(camera, experts).trust.tolist(), strict=True))

    def _gather(self, camera: str, experts: tuple[str, ...], now: float, focus: Focus | None) -> FeedbackStats:
        return FeedbackStats.gather(self._store.lessons(camera), experts, now, focus)
