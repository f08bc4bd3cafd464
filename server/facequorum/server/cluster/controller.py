"""Keeping each expert's replicas as they should be: starting, loading, moving and replacing them."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from facequorum.common.errors import Code
from facequorum.experts.matching.matcher import Outdated
from facequorum.experts.population import Population

from ..errors import ServiceError
from ..search.pool import ExpertPool
from .actor import BACKGROUND, ExpertActor
from .autoscaling import Placement, Scaler, best_node, worth_moving
from .replica import Replica, State
from .router import OneReplica, ReplicaRouter
from .session import Cluster

log = logging.getLogger(__name__)

START_SECONDS = 900.0
"""At its first start an expert describes the reference population, which takes a large embedder several minutes."""
AUTOSCALE_SECONDS = 3.0
HEALTH_CHECK_SECONDS = 1.0


class ReplicaController:
    """Call it from one thread at a time."""

    def __init__(self, router: ReplicaRouter, cluster: Cluster, population: Population, scaler: Scaler) -> None:
        """Starts the first replicas without waiting for them."""
        self._router, self._cluster, self._population, self._scaler = router, cluster, population, scaler
        options: dict[str, Any] = {"concurrency_groups": {BACKGROUND: 1}, "num_cpus": 0, "enable_task_events": False}
        self._actor: Any = ray.remote(**options)(ExpertActor)
        self._scaled = self._checked = time.monotonic()
        self._totals: dict[str, tuple[float, float]] = {}
        self._failed_starts = defaultdict[str, tuple[int, float]](lambda: (0, 0.0))
        """How often in a row an expert has failed to start, and when to try again."""
        self._balanced_on: object = None
        self._start_missing()

    @property
    def settled(self) -> bool:
        return all(replica.state is State.UP and not replica.leaving for replica in self._replicas())

    def wait_until_up(self) -> None:
        """For the first replicas, which need no loading: the gallery is sent to them all together afterwards."""
        for replica in self._replicas():
            try:
                replica.pid = ray.get(replica.pending.pop(), timeout=START_SECONDS)
            except ray.exceptions.RayTaskError as error:
                raise ServiceError(Code.UNAVAILABLE, f"The {replica.expert} expert could not start: {error}") from error
            except ray.exceptions.RayError:
                self._router.end(replica, "died or hung while starting")
            self._router.move(replica, State.UP)

    def reconcile(self, load: Callable[[ExpertPool], None]) -> None:
        """Call it every second, and more often until `settled`. `load` sends the gallery to a new replica."""
        self._check_pending()
        self._autoscale()
        self._rebalance()
        self._stop_surplus()
        self._start_missing()
        for replica in self._replicas(State.EMPTY):
            self._router.move(replica, State.SYNCING)
            try:
                load(OneReplica(self._router, replica))
            except Exception:
                self._router.end(replica, "could not be sent the gallery")
                raise
        self._admit()
        self._health_check()

    def _replicas(self, state: State | None = None) -> Iterator[Replica]:
        return (each for own in self._router.replicas.values() for each in own if state in (None, each.state))

    def _admit(self) -> None:
        """Let the replicas that have caught up take requests again."""
        for replica in self._replicas(State.SYNCING):
            with self._router.mutex:
                if not replica.pending:
                    self._router.move(replica, State.UP)
                    log.info("A replica of the %s expert is up", replica.expert, extra=replica.labels)

    def _check_pending(self) -> None:
        """Look at the calls for which nobody is waiting, and replace a replica that has failed one or has hung."""
        for replica in self._replicas():
            try:
                while replica.pending:
                    self._finish_first(replica)
            except ray.exceptions.GetTimeoutError:
                if time.monotonic() > replica.due and not (replica.state is State.UP and replica.calls):
                    self._router.end(replica, "has hung")
            except ray.exceptions.RayError as error:
                if replica.state is State.STARTING and isinstance(error, ray.exceptions.RayTaskError):
                    count = self._failed_starts[replica.expert][0] + 1
                    self._failed_starts[replica.expert] = count, time.monotonic() + min(2**count, 60)
                    log.error("The %s expert could not start: %s", replica.expert, error)
                self._router.end(replica, "has died")

    def _finish_first(self, replica: Replica) -> None:
        try:
            result = ray.get(replica.pending[0], timeout=0)
        except Outdated:  # a late request, which the gallery has changed under
            result = None
        with self._router.mutex:
            del replica.pending[0]
            replica.due = max(replica.due, time.monotonic() + self._router.deadline)
        if replica.state is State.STARTING:
            replica.pid, self._failed_starts[replica.expert] = result, (0, 0.0)
            self._router.move(replica, State.EMPTY)

    def _health_check(self) -> None:
        if time.monotonic() - self._checked >= HEALTH_CHECK_SECONDS:
            self._checked = time.monotonic()
            for replica in self._replicas(State.UP):
                if not (replica.calls or replica.pending):
                    self._router.defer(replica, replica.handle.pid.remote())

    def _autoscale(self) -> None:
        if (seconds := time.monotonic() - self._scaled) < AUTOSCALE_SECONDS:
            return
        before, self._scaled = self._totals, time.monotonic()
        self._totals = now = {expert: (load.busy, load.waited) for expert, load in self._router.loads.items()}
        busy, queued = ({e: (now[e][i] - before.get(e, (0, 0))[i]) / seconds for e in now} for i in (0, 1))
        up = {expert: len(self._router.serving(expert)) for expert in now}
        self._scaler.review(self._scaled, sum(self._cluster.hosts.values()), up, busy, queued)

    def _rebalance(self) -> None:
        """Move one replica at a time. It serves until its successor is up."""
        if self.settled and (layout := (self._placements(), self._cluster.hosts)) != self._balanced_on:
            if (index := worth_moving(*layout)) is None:
                self._balanced_on = layout
            else:
                self._staying()[index].leaving = True

    def _stop_surplus(self) -> None:
        for expert, replicas in self._router.replicas.items():
            staying, wanted = [replica for replica in replicas if not replica.leaving], self._scaler.wanted[expert]
            for surplus in staying[wanted:]:
                surplus.leaving = True
            if sum(replica.state is State.UP for replica in staying[:wanted]) >= wanted:
                for replica in replicas:
                    if replica.leaving and not replica.calls:
                        self._router.end(replica)

    def _start_missing(self) -> None:
        population = None
        for expert, spec in self._router.specs.items():
            count = self._scaler.wanted[expert] - sum(not each.leaving for each in self._router.replicas[expert])
            if count > 0 and time.monotonic() >= self._failed_starts[expert][1]:
                # Replicas that start together share one copy in the object store, which is freed once they are up.
                stored, population = ray.put(spec), population or ray.put(self._population)
                for _ in range(count):
                    self._start(expert, stored, population)

    def _start(self, expert: str, spec: Any, population: Any) -> None:
        node = best_node(expert, self._placements(), self._cluster.hosts)
        place = NodeAffinitySchedulingStrategy(node, soft=False)
        handle = self._actor.options(scheduling_strategy=place).remote()
        started = handle.start.remote(spec, population)
        replica = Replica(expert, handle, node, pending=[started], due=time.monotonic() + START_SECONDS)
        with self._router.mutex:
            self._router.replicas[expert] = [*self._router.replicas[expert], replica]

    def _staying(self) -> list[Replica]:
        return [replica for replica in self._replicas() if not replica.leaving]

    def _placements(self) -> list[Placement]:
        return [(replica.expert, replica.node) for replica in self._staying()]
