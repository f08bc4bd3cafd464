"""Many readers, or one writer."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any


class ReadWriteLock:
    """Both sides are re-entrant, and the writer may read. A waiting writer keeps new readers out."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._readers, self._writer, self._writes, self._waiting = Counter[int](), 0, 0, 0
        self.reading = _Side(self._start_reading, self._stop_reading)
        self.writing = _Side(self._start_writing, self._stop_writing)

    def check_not_reading(self) -> None:
        if (me := threading.get_ident()) in self._readers and me != self._writer:
            raise RuntimeError("A reader that waited to write would wait for itself.")

    def _start_reading(self) -> None:
        me = threading.get_ident()
        with self._changed:
            while (self._writer or self._waiting) and me != self._writer and me not in self._readers:
                self._changed.wait()
            self._readers[me] += 1

    def _stop_reading(self) -> None:
        me = threading.get_ident()
        with self._changed:
            self._readers[me] -= 1
            if not self._readers[me]:
                del self._readers[me]
                self._changed.notify_all()

    def _start_writing(self) -> None:
        me = threading.get_ident()
        with self._changed:
            self.check_not_reading()
            self._waiting += 1
            try:
                self._changed.wait_for(lambda: me == self._writer or not (self._writer or self._readers))
            finally:
                self._waiting -= 1
            self._writer, self._writes = me, self._writes + 1

    def _stop_writing(self) -> None:
        with self._changed:
            self._writes -= 1
            if not self._writes:
                self._writer = 0
                self._changed.notify_all()


class _Side:
    def __init__(self, start: Callable[[], None], stop: Callable[[], None]) -> None:
        self._start, self._stop = start, stop

    def __enter__(self) -> None:
        self._start()

    def __exit__(self, *_: object) -> None:
        self._stop()


class Reusable:
    """A lock made of a context manager that admits one thread at a time, and that could be entered only once."""

    def __init__(self, make: Callable[[], AbstractContextManager[None]]) -> None:
        self._make, self._entered = make, list[ExitStack]()

    def __enter__(self) -> None:
        stack = ExitStack()
        stack.enter_context(self._make())
        self._entered.append(stack)

    def __exit__(self, *error: Any) -> None:
        self._entered.pop().__exit__(*error)
