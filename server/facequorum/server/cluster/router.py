"""Putting calls to the experts' replicas on Ray, each with a deadline. staffing.py starts and ends the replicas."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import ray

from facequorum.experts import ExpertSpec, Matcher

from .. import metrics

log = logging.getLogger(__name__)

SECONDS_AN_ITEM = 0.1
"""A call's deadline grows by this for each face or template in it, and in the calls before it."""
HUNG_DEADLINES = 2
"""A replica is replaced if it has not caught up after this many more deadlines."""
_FAILURES_IN_A_ROW = 3


class State(Enum):
    STARTING = auto()
    EMPTY = auto()
    SYNCING = auto()
    """It is sent every change, and no question, until it has worked through what it owes."""
    UP = auto()
    ENDED = auto()


@dataclass(eq=False)
class Replica:
    expert: str
    handle: Any
    node: str
    pid: int = 0
    state: State = State.STARTING
    leaving: bool = False
    calls: int = 0
    items: int = 0
    """In the calls that it has in hand."""
    failures: int = 0
    pending: list[Any] = field(default_factory=list)
    """Calls for which nobody is waiting. Each must succeed by `due`."""
    due: float = 0.0

    @property
    def labels(self) -> dict[str, str]:
        return {"expert": self.expert, "node": self.node}


class Load:
    """One expert's running totals."""

    def __init__(self, expert: str) -> None:
        self.busy = self.waited = 0.0
        """Seconds that its replicas have worked, and that callers have waited for them."""
        self.latency = 0.0
        """A moving average of its seconds on one question."""
        self.histogram = metrics.EXPERT_SECONDS.labels(expert)


@dataclass
class _Call:
    replica: Replica
    answer: Any
    items: int
    sent: float
    deadline: float


class ReplicaRouter:
    """Thread-safe. A change goes to every replica, and a question to the least busy.

    Ray runs one caller's calls to an actor in the order sent, so a replica that is merely late loses nothing.
    """

    def __init__(self, specs: Mapping[str, ExpertSpec], deadline: float) -> None:
        self.scans: Mapping[str, bool] = {name: spec.kind.scans for name, spec in specs.items()}
        self.deadline, self.mutex = deadline, threading.RLock()
        self.replicas: dict[str, list[Replica]] = {name: [] for name in specs}
        self.loads = {name: Load(name) for name in specs}
        self.trouble = threading.Event()
        """Set when a replica fails."""
        self.width = 1
        """The most replicas that any expert has up."""
        self._up = frozenset[str]()
        self._briefing: tuple[int, Replica] | None = None
        for name in specs:
            self._report(name)

    def up(self) -> frozenset[str]:
        """The experts that can be asked now."""
        return self._up

    def serving(self, expert: str) -> list[Replica]:
        return [replica for replica in self.replicas[expert] if replica.state is State.UP]

    def ask(self, method: str, arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        sent = _shared(arguments)
        sizes = {expert: _items(values) for expert, values in arguments.items()}
        is_change = method in Matcher.CHANGES
        with self.mutex:
            calls = [
                call
                for expert in arguments
                for replica in self._recipients(expert, is_change)
                if (call := self._send(replica, method, sent[expert], sizes[expert], is_change))
            ]
        answers = {}
        for call in calls:  # which grows, as the question of a replica that has died goes to another
            expert = call.replica.expert
            try:
                answers[expert] = self._receive(call, is_change)
            except ray.exceptions.RayError:
                if call.replica.state is State.ENDED and not is_change and time.monotonic() < call.deadline:
                    with self.mutex:
                        for other in self._recipients(expert, False):
                            if again := self._send(other, method, sent[expert], sizes[expert], False):
                                again.deadline = call.deadline
                                calls.append(again)
        return answers

    @contextmanager
    def briefing(self, replica: Replica) -> Iterator[None]:
        """In the block, this thread's calls to the replica's expert go to it alone. Let nothing else make changes."""
        self._briefing = threading.get_ident(), replica
        try:
            yield
            self.move(replica, State.SYNCING)
        finally:
            self._briefing = None

    def move(self, replica: Replica, state: State) -> None:
        with self.mutex:
            if replica.state is not State.ENDED:
                replica.state = state
                self._up = frozenset(expert for expert in self.replicas if self.serving(expert))
                self.width = max(len(self.serving(expert)) for expert in self.replicas)

    def end(self, replica: Replica, fault: str = "") -> None:
        with self.mutex:
            if replica.state is State.ENDED:
                return
            self.move(replica, State.ENDED)
            self.replicas[replica.expert] = [other for other in self.replicas[replica.expert] if other is not replica]
        if fault:
            log.error(
                "A replica of the %s expert %s, and will be replaced", replica.expert, fault, extra=replica.labels
            )
            metrics.EXPERT_ERRORS.labels(replica.expert, "replaced").inc()
            self.trouble.set()
        ray.kill(replica.handle)

    def owe(self, replica: Replica, answer: Any, items: int = 0) -> None:
        with self.mutex:
            if not replica.pending:
                replica.due = time.monotonic() + HUNG_DEADLINES * self.deadline + SECONDS_AN_ITEM * replica.items
            replica.pending.append(answer)
            if replica.state is State.EMPTY:  # later changes earn no time, or a hung replica would last for ever
                replica.due += SECONDS_AN_ITEM * items

    def _recipients(self, expert: str, is_change: bool) -> list[Replica]:
        if self._briefing and self._briefing[0] == threading.get_ident() and self._briefing[1].expert == expert:
            return [self._briefing[1]] if self._briefing[1].state is not State.ENDED else []
        if is_change:
            return [replica for replica in self.replicas[expert] if replica.state in (State.UP, State.SYNCING)]
        return sorted(self.serving(expert), key=lambda replica: (replica.leaving, replica.items))[:1]

    def _send(self, replica: Replica, method: str, values: list[Any], items: int, is_change: bool) -> _Call | None:
        answer = replica.handle.call.remote(method, *values)
        if is_change and replica.state is not State.UP:
            self.owe(replica, answer, items)
            return None
        replica.calls, replica.items, now = replica.calls + 1, replica.items + items, time.monotonic()
        return _Call(replica, answer, items, now, now + self.deadline + SECONDS_AN_ITEM * replica.items)

    def _receive(self, call: _Call, is_change: bool) -> Any:
        replica, load = call.replica, self.loads[call.replica.expert]
        try:
            answer, seconds = ray.get(call.answer, timeout=max(call.deadline - time.monotonic(), 0))
        except ray.exceptions.GetTimeoutError:
            log.warning("A replica of the %s expert missed its deadline", replica.expert, extra=replica.labels)
            metrics.EXPERT_ERRORS.labels(replica.expert, "late").inc()
            with self.mutex:
                self.owe(replica, call.answer, call.items)
                self.move(replica, State.SYNCING)
            raise
        except ray.exceptions.RayTaskError as error:
            log.error("The %s expert raised an error: %s", replica.expert, error, extra=replica.labels)
            metrics.EXPERT_ERRORS.labels(replica.expert, "raised").inc()
            replica.failures += 1
            if is_change or replica.failures >= _FAILURES_IN_A_ROW:  # one odd face should not cost a restart
                self.end(replica, "has failed")
            raise
        except ray.exceptions.RayError:
            self.end(replica, "has died")
            raise
        finally:
            with self.mutex:
                replica.calls, replica.items = replica.calls - 1, replica.items - call.items
        replica.failures = 0
        if not is_change:
            load.busy, load.waited = load.busy + seconds, load.waited + time.monotonic() - call.sent
            load.latency += (seconds - load.latency) * (0.05 if load.latency else 1)
            load.histogram.observe(seconds)
        return answer

    def _report(self, expert: str) -> None:
        metrics.EXPERT_QUEUE.labels(expert).set_function(lambda: sum(each.calls for each in self.replicas[expert]))
        metrics.EXPERT_REPLICAS.labels(expert).set_function(lambda: len(self.serving(expert)))
        for kind in ("late", "raised", "replaced"):
            metrics.EXPERT_ERRORS.labels(expert, kind)


def _shared(arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, list[Any]]:
    """Ray would copy a large argument to its object store once for each call. Lists of faces go to many experts."""
    if len(arguments) == 1:
        return {expert: list(values) for expert, values in arguments.items()}
    lists = {id(value): value for values in arguments.values() for value in values if isinstance(value, list)}
    stored = {key: ray.put(value) for key, value in lists.items() if _items(value) > 1}
    return {expert: [stored.get(id(value), value) for value in values] for expert, values in arguments.items()}


def _items(value: Any) -> int:
    """Roughly how many faces or templates an argument holds."""
    if isinstance(value, list | tuple):
        return sum(map(_items, value))
    return len(value) if hasattr(value, "__len__") and not isinstance(value, str | bytes) else 1
