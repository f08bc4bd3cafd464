"""Limiting how many experts do background work at once, so that recognition gets its share of the processors."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

ACTIVE_SECONDS = 2.0
"""Recognition counts as going on for this long after a request."""
_MAX_THREADS = 64


class Throttle:
    """Runs one call for each core at a time, or half as many while recognition is going on. Thread-safe."""

    def __init__(self, cores: Callable[[], float], shared: bool = False) -> None:
        """With `shared`, other gateways may be recognising on the same `cores` at any time, unseen by this one."""
        self._shared = shared
        self._cores, self._threads = cores, ThreadPoolExecutor(_MAX_THREADS, "background")
        self._changed, self._running, self._last_recognition = threading.Condition(), 0, -math.inf

    def note_recognition(self) -> None:
        self._last_recognition = time.monotonic()

    def map(self, call: Callable[[str], T], experts: Iterable[str]) -> dict[str, T]:
        futures = {expert: self._threads.submit(self._run, call, expert) for expert in experts}
        return {expert: future.result() for expert, future in futures.items()}

    def _limit(self) -> float:
        is_active = self._shared or time.monotonic() - self._last_recognition < ACTIVE_SECONDS
        return max(self._cores() // 2 if is_active else self._cores(), 1)

    def _run(self, call: Callable[[str], T], expert: str) -> T:
        with self._changed:
            self._changed.wait_for(lambda: self._running < self._limit())
            self._running += 1
        try:
            return call(expert)
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()
