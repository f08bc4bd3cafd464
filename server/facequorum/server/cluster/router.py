"""Sending calls to the experts' replicas on Ray, each with a deadline. controller.py starts and stops the replicas."""

import logging
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import ray

from facequorum.experts import ExpertSpec
from facequorum.experts.matching.matcher import Outdated

from .. import metrics
from ..search.pool import Call, ExpertPool, Failure, Replies
from .actor import BACKGROUND
from .replica import Replica, State
from .throttle import Throttle

log = logging.getLogger(__name__)

T = TypeVar("T")

SECONDS_AN_ITEM = 0.1
"""A call's deadline grows by this for each face or template in it, and in the calls before it."""
HUNG_DEADLINES = 2
"""A replica that has missed a deadline is replaced if it has not caught up within this many more."""
_MAX_FAILURES_IN_A_ROW = 3


class Load:
    """One expert's running totals."""

    def __init__(self, expert: str) -> None:
        self.busy = self.waited = 0.0
        """Seconds that its replicas have worked on recognition, and that callers have waited for them."""
        self.latency = 0.0
        """A moving average of its seconds on one request."""
        self._histogram = metrics.EXPERT_SECONDS.labels(expert)

    def add(self, worked: float, waited: float) -> None:
        self.busy, self.waited = self.busy + worked, self.waited + waited
        self.latency += (worked - self.latency) * (0.05 if self.latency else 1)
        self._histogram.observe(worked)


@dataclass
class _Sent:
    replica: Replica
    result: Any
    items: int
    background: bool
    time: float
    deadline: float = 0.0

    def count(self, sign: int) -> None:
        self.replica.calls += sign
        if self.background:
            self.replica.background_items += sign * self.items
        else:
            self.replica.items += sign * self.items


class ReplicaRouter(ExpertPool):
    """Thread-safe. A change goes to every replica, and a request to the least busy.

    Ray runs one caller's calls to an actor in the order sent, so a replica that is merely late loses nothing.
    """

    def __init__(self, specs: Mapping[str, ExpertSpec], deadline: float, throttle: Throttle) -> None:
        super().__init__({})
        self._throttle = throttle
        self.deadline, self.mutex = deadline, threading.RLock()
        self.replicas: dict[str, list[Replica]] = {}
        self.loads: dict[str, Load] = {}
        self.trouble = threading.Event()
        """Set when a replica fails."""
        self.width = 1
        """The most replicas that any expert has up."""
        self._up = frozenset[str]()
        for spec in specs.values():
            self.add(spec)

    def add(self, spec: ExpertSpec) -> None:
        expert = spec.kind.name
        with self.mutex:
            self.replicas, self.loads = self.replicas | {expert: []}, self.loads | {expert: Load(expert)}
            super().add(spec)
        metrics.EXPERT_QUEUE.labels(expert).set_function(lambda: sum(each.calls for each in self.replicas[expert]))
        metrics.EXPERT_REPLICAS.labels(expert).set_function(lambda: len(self.serving(expert)))
        for kind in ("late", "raised", "replaced"):
            metrics.EXPERT_ERRORS.labels(expert, kind)

    def up(self) -> frozenset[str]:
        return self._up

    def serving(self, expert: str) -> list[Replica]:
        return [replica for replica in self.replicas[expert] if replica.state is State.UP]

    def latency(self, expert: str) -> float:
        return self.loads[expert].latency

    def processes(self, expert: str) -> list[tuple[int, str]]:
        return [(replica.pid, replica.node) for replica in self.serving(expert)]

    def request(self, calls: Mapping[str, Call[T]], background: bool = False) -> Replies[T]:
        calls = _sharing_faces(calls)
        if not background:
            self._throttle.note_recognition()
            return self._request(calls, False)
        return self._throttle.map(lambda expert: self._request({expert: calls[expert]}, True)[expert], calls)

    def change(self, calls: Mapping[str, Call[None]], background: bool = False) -> None:
        calls = _sharing_faces(calls)
        if background:
            self._throttle.map(lambda expert: self._change({expert: calls[expert]}, True), calls)
        else:
            self._change(calls, False)

    def _request(self, calls: Mapping[str, Call[T]], background: bool) -> Replies[T]:
        replies: Replies[T] = dict.fromkeys(calls, Failure.NO_REPLICA)
        queue = [sent for expert, call in calls.items() if (sent := self._send_to_one(expert, call, background))]
        for sent in queue:  # which grows, as a request to a replica that has died goes to another
            expert = sent.replica.expert
            replies[expert] = reply = self._receive(sent, is_change=False)
            may_retry = isinstance(reply, Failure) and sent.replica.state is State.ENDED
            if (
                may_retry
                and time.monotonic() < sent.deadline
                and (again := self._send_to_one(expert, calls[expert], background))
            ):
                again.deadline = sent.deadline
                queue.append(again)
        return replies

    def _change(self, calls: Mapping[str, Call[None]], background: bool) -> None:
        queue = []
        with self.mutex:
            for expert, call in calls.items():
                for replica in self.replicas[expert]:
                    if replica.state is State.UP:
                        queue.append(self._send(replica, call, background))
                    elif replica.state is State.SYNCING:
                        self.defer(replica, _start(replica, call))
        for sent in queue:
            self._receive(sent, is_change=True)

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

    def defer(self, replica: Replica, result: Any, items: int = 0) -> None:
        """Leave a call for the controller to check. `items` extends the time that the replica has to catch up."""
        with self.mutex:
            if not replica.pending:
                replica.due = time.monotonic() + HUNG_DEADLINES * self.deadline + SECONDS_AN_ITEM * replica.items
            replica.pending.append(result)
            replica.due += SECONDS_AN_ITEM * items

    def _send_to_one(self, expert: str, call: Call[T], background: bool) -> _Sent | None:
        with self.mutex:
            replicas = self.serving(expert)
            best = min(replicas, key=lambda each: (each.leaving, each.items + each.background_items), default=None)
            return self._send(best, call, background) if best else None

    def _send(self, replica: Replica, call: Call[T], background: bool) -> _Sent:
        sent = _Sent(replica, _start(replica, call, background), call.items, background, time.monotonic())
        sent.count(+1)
        ahead = replica.items + replica.background_items * background
        sent.deadline = sent.time + self.deadline + SECONDS_AN_ITEM * ahead
        return sent

    def _receive(self, sent: _Sent, is_change: bool) -> Any:
        replica = sent.replica
        try:
            result, seconds = ray.get(sent.result, timeout=max(sent.deadline - time.monotonic(), 0))
        except ray.exceptions.GetTimeoutError:
            log.warning("A replica of the %s expert missed its deadline", replica.expert, extra=replica.labels)
            metrics.EXPERT_ERRORS.labels(replica.expert, "late").inc()
            with self.mutex:
                self.defer(replica, sent.result)
                self.move(replica, State.SYNCING)
            return Failure.LATE
        except Outdated:
            return Failure.OUTDATED
        except ray.exceptions.RayTaskError as error:
            log.error("The %s expert raised an error: %s", replica.expert, error, extra=replica.labels)
            metrics.EXPERT_ERRORS.labels(replica.expert, "raised").inc()
            replica.failures += 1
            if is_change or replica.failures >= _MAX_FAILURES_IN_A_ROW:  # one odd face should not cost a restart
                self.end(replica, "has failed")
            return Failure.RAISED
        except ray.exceptions.RayError:
            self.end(replica, "has died")
            return Failure.DIED
        finally:
            with self.mutex:
                sent.count(-1)
        replica.failures = 0
        if not (is_change or sent.background):
            self.loads[replica.expert].add(seconds, time.monotonic() - sent.time)
        return result


class OneReplica(ExpertPool):
    """A pool through which changes go to one new replica alone, without waiting for it. It takes no requests."""

    def __init__(self, router: ReplicaRouter, replica: Replica) -> None:
        super().__init__({replica.expert: router.specs[replica.expert]})
        self._router, self._replica = router, replica

    def up(self) -> frozenset[str]:
        return frozenset()

    def request(self, calls: Mapping[str, Call[T]], background: bool = False) -> Replies[T]:
        return dict.fromkeys(calls, Failure.NO_REPLICA)

    def change(self, calls: Mapping[str, Call[None]], background: bool = False) -> None:
        for call in calls.values():
            with self._router.mutex:
                self._router.defer(self._replica, _start(self._replica, call), call.items)


def _start(replica: Replica, call: Call[T], background: bool = False) -> Any:
    method = replica.handle.call.options(concurrency_group=BACKGROUND) if background else replica.handle.call
    return method.remote(call.method.__name__, background, *call.arguments)


def _sharing_faces(calls: Mapping[str, Call[T]]) -> Mapping[str, Call[T]]:
    """Ray would copy a large argument to its object store once for each call, so one that calls share is put once."""
    if len(calls) < 2 or all(call.items < 2 for call in calls.values()):
        return calls
    first, *others = (call.arguments[0] for call in calls.values())
    if isinstance(first, list | dict) and all(other is first for other in others):
        stored = ray.put(first)
        return {e: Call(call.method, (stored, *call.arguments[1:]), call.items) for e, call in calls.items()}
    return calls
