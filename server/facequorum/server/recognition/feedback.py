"""What feedback has taught on each camera.

A camera's name is only what a caller says. So an admin's answers count for every key's votes on the camera, and any
other key's answers count only for that key's own.
"""

import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import count

from facequorum.committee.feedback import FeedbackStats, Focus, learn
from facequorum.v1 import committee_pb2 as pb

from ..store import DecisionStore, Record, Scope
from ..store.decisions import Answers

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
        self._has_answered = lru_cache(maxsize=4096)(lambda scope, _generation: store.has_answered(scope))
        self.invalidate()

    def record(self, decision: Record, truth: str | None, key_id: str = "") -> None:
        """`truth` is a person's id, or None for a stranger. `key_id` is empty for an admin.

        The decision must have been written to the store.
        """
        poll = pb.Poll.FromString(decision.poll)
        poll.candidates.extend(pb.Candidate(person_id=person_id) for person_id in decision.people.split(","))
        self._store.put_feedback(decision, learn(poll, truth, decision.named, decision.time), truth, key_id)
        self.invalidate()

    def reset(self, camera: str, actor: str = "") -> int:
        """Delete every key's answers on a camera. Gives their number."""
        deleted = self._store.reset_feedback(camera, actor)
        self.invalidate()
        return deleted

    def invalidate(self) -> None:
        self._generation, self.invalidated = next(self._generations), time.monotonic()
        self._cached.cache_clear()
        self._has_answered.cache_clear()

    def scope(self, camera: str, key_id: str) -> Scope:
        """What counts for a key's votes. Keys that have given no answers share a scope, and so can share a search."""
        own = Scope(camera, key_id)
        return own if key_id and self._has_answered(own, self._generation) else Scope(camera)

    def stats(self, scope: Scope, experts: Sequence[str], focus: Focus | None = None) -> FeedbackStats:
        now = time.time() // _FADING_SECONDS * _FADING_SECONDS
        return self._cached(scope, tuple(experts), now, focus, self._generation)

    def trust(self, scope: Scope, experts: Sequence[str]) -> dict[str, float]:
        return dict(zip(experts, self.stats(scope, experts).trust.tolist(), strict=True))

    def answers(self, within: Scope | None = None) -> list[Answers]:
        """Who has given feedback on each camera, or only whose feedback counts `within` one scope."""
        return self._store.answers(within)

    def _gather(self, scope: Scope, experts: tuple[str, ...], now: float, focus: Focus | None, _: int) -> FeedbackStats:
        return FeedbackStats.gather(self._store.feedback(scope), experts, now, focus)
