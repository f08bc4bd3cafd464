"""How an SDK method is written once for both clients, and how a bulk one waits for a busy server.

A method is a generator of steps. It yields a request to be sent, a function to be run off the event loop, or a number
of seconds to wait. The client carries the step out, and sends back its result or throws in its `FaceQuorumError`.
"""

import random
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from google.protobuf.message import Message

from facequorum.common.errors import Code

from .errors import FaceQuorumError

T = TypeVar("T")
Step = Message | Callable[[], Any] | float
Steps = Generator[Step, Any, T]

MAX_BUSY_SECONDS = 600.0
"""A bulk method gives up when the server has refused everything for this long."""
_FIRST_WAIT, _LONGEST_WAIT = 0.1, 5.0


class Run:
    """Iterate over a method's steps, and carry each out inside `catching`, leaving what it gave in `result`.

    Afterwards `result` is the method's own. `translating` turns other libraries' errors into `FaceQuorumError`.
    """

    def __init__(self, steps: Steps[Any], translating: Callable[[], AbstractContextManager[None]]) -> None:
        self._steps, self._translating = steps, translating
        self.result: Any = None
        self._error: FaceQuorumError | None = None

    def __iter__(self) -> Iterator[Step]:
        while True:
            error, self._error = self._error, None
            try:
                with self._translating():
                    step = self._steps.throw(error) if error else self._steps.send(self.result)
            except StopIteration as end:
                self.result = end.value
                return
            yield step

    @contextmanager
    def catching(self) -> Iterator[None]:
        """A step's error is thrown into the method, which may handle it."""
        try:
            with self._translating():
                yield
        except FaceQuorumError as error:
            self._error = error


class Backoff:
    """Waits that double in length, with jitter so that several clients do not return together."""

    def __init__(self) -> None:
        self._seconds, self._deadline = _FIRST_WAIT, time.monotonic() + MAX_BUSY_SECONDS

    def wait(self, error: FaceQuorumError) -> Steps[None]:
        """Raises the error, unless it says that the server is busy and there is still time."""
        if error.code != Code.OVERLOADED or time.monotonic() > self._deadline:
            raise error
        yield self._seconds * random.uniform(0.5, 1)
        self._seconds = min(2 * self._seconds, _LONGEST_WAIT)


def when_free(step: Step) -> Steps[Any]:
    """One step, which is tried again after a wait for as long as the server refuses it as `OVERLOADED`."""
    backoff = Backoff()
    while True:
        try:
            return (yield step)
        except FaceQuorumError as error:
            yield from backoff.wait(error)


def patiently(steps: Steps[T]) -> Steps[T]:
    """The same steps, each carried out `when_free`."""
    result = None
    while True:
        try:
            step = steps.send(result)
        except StopIteration as end:
            return end.value
        result = yield from when_free(step)
