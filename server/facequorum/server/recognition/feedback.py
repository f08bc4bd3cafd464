"""What feedback has taught on each camera."""

import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import count

from facequorum.committee.feedback import FeedbackStats, Focus, learn
from facequorum.v1 import committee_pb2 as pb

from ..store import DecisionStore, Record

_FADING_SECONDS = 3600
"""Feedback fades with age, in steps of this length, so that its sums can be cached."""


class FeedbackCache:
    """Thread-safe.

    Invalidating starts a new generation, which is part of every cache key. So a reader that began before new feedback
    was committed can cache its old result only where nobody will look.
    """

    def __init__(self, store: DecisionStore) -> None:
        self._store, self._generations = store, count()
        self._cached = lru_cache(maxsize=4096)(self._gather)
        self.invalidate()

    def record(self, decision: Record, truth: str | None) -> None:
        """`truth` is a person's id, or None for a stranger. The decision must have been written to the store."""
        poll = pb.Poll.FromString(decision.poll)
        poll.candidates.extend(pb.Candidate(person_id=person_id) for person_id in decision.people.split(","))
        self._store.put_feedback(decision, learn(poll, truth, decision.named, decision.time), truth)
        self.invalidate()

    def invalidate(self) -> None:
        self._generation, self.invalidated = next(self._generations), time.monotonic()
        self._cached.cache_clear()

    def stats(self, camera: str, experts: Sequence[str], focus: Focus | None = None) -> FeedbackStats:
        now = time.time() // _FADING_SECONDS * _FADING_SECONDS
        return self._cached(camera, tuple(experts), now, focus, self._generation)

    def trust(self, camera: str, experts: Sequence[str]) -> dict[str, float]:
        return dict(zip(experts, self.stats(camera, experts).trust.tolist(), strict=True))

    def _gather(self, camera: str, experts: tuple[str, ...], now: float, focus: Focus | None, _: int) -> FeedbackStats:
        return FeedbackStats.gather(self._store.feedback(camera), experts, now, focus)
