"""Starting, briefing, moving and replacing the experts' replicas."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from facequorum.common.errors import Code
from facequorum.experts import ExpertSpec
from facequorum.vision import Portrait

from ..engine import Engine
from ..errors import ServiceError
from .actor import ExpertActor
from .autoscaling import Placement, Scaler, Scaling, best_node, worth_moving
from .router import Replica, ReplicaRouter, State
from .session import Cluster

log = logging.getLogger(__name__)

START_SECONDS = 180.0
REVIEW_SECONDS = 3.0
PULSE_SECONDS = 1.0


class ReplicaController:
    """Call it from one thread at a time."""

    def __init__(
        self,
        pool: ReplicaRouter,
        cluster: Cluster,
        specs: Mapping[str, ExpertSpec],
        synthetic: Sequence[Portrait],
        scaling: Scaling,
    ) -> None:
        """Starts the first replicas without waiting for them."""
        self._pool, self._cluster, self._specs, self._synthetic = pool, cluster, specs, synthetic
        self._actor: Any = ray.remote(ExpertActor)
        self._scaler = Scaler(scaling, specs)
        self._reviewed = self._pulsed = time.monotonic()
        self._totals = dict.fromkeys(specs, (0.0, 0.0))
        self._false_starts = dict.fromkeys(specs, (0, 0.0))
        """How often in a row an expert has failed to start, and when to try again."""
        self._balanced_on: object = None
        self._start_missing()

    @property
    def settled(self) -> bool:
        return all(replica.state is State.UP and not replica.leaving for replica in self._everyone())

    def wait_until_up(self) -> None:
        """For the first replicas, which need no briefing: the gallery has yet to be loaded."""
        for replica in self._everyone():
            try:
                replica.pid = ray.get(replica.pending.pop(), timeout=START_SECONDS)
            except ray.exceptions.RayError as error:
                if isinstance(error, ray.exceptions.ActorDiedError) and error.actor_init_failed:
                    raise ServiceError(
                        Code.UNAVAILABLE, f"The {replica.expert} expert could not start: {error}"
                    ) from error
                self._pool.end(replica, "died or hung while starting")
            self._pool.move(replica, State.UP)

    def reconcile(self, engine: Engine) -> None:
        """Call it every second, and more often until `settled`."""
        self._collect()
        self._review()
        self._rebalance()
        self._stop_surplus()
        self._start_missing()
        for replica in self._everyone(State.EMPTY):
            with engine.turn():
                try:
                    with self._pool.briefing(replica):
                        engine.gallery.brief(replica.expert)
                except Exception:
                    self._pool.end(replica, "could not be briefed")
                    raise
        self._admit(engine)
        self._health_check()

    def _admit(self, engine: Engine) -> None:
        """Let those who have caught up be asked again, once they have the templates that they missed."""
        caught_up = [replica for replica in self._everyone(State.SYNCING) if not replica.pending]
        up = self._pool.up() | {replica.expert for replica in caught_up}

        def is_lacking() -> bool:
            return any(away & up for away in list(engine.gallery.lacking.values()))

        if caught_up or is_lacking():
            with engine.turn(), engine.lock if is_lacking() else nullcontext():
                for replica in caught_up:  # whatever it has been sent since is ahead of any question
                    self._pool.move(replica, State.UP)
                    log.info("A replica of the %s expert is up", replica.expert, extra=replica.labels)
                engine.gallery.mend(up)

    def _everyone(self, state: State | None = None) -> Iterator[Replica]:
        return (each for own in self._pool.replicas.values() for each in own if state in (None, each.state))

    def _collect(self) -> None:
        """Look at the calls for which nobody waits."""
        for replica in self._everyone():
            try:
                while replica.pending:
                    answer = ray.get(replica.pending[0], timeout=0)
                    with self._pool.mutex:
                        del replica.pending[0]
                        replica.due = max(replica.due, time.monotonic() + self._pool.deadline)
                    if replica.state is State.STARTING:
                        replica.pid, self._false_starts[replica.expert] = answer, (0, 0.0)
                        self._pool.move(replica, State.EMPTY)
            except ray.exceptions.GetTimeoutError:
                if time.monotonic() > replica.due and not (replica.state is State.UP and replica.calls):
                    self._pool.end(replica, "has hung")
            except ray.exceptions.RayError as error:
                if isinstance(error, ray.exceptions.ActorDiedError) and error.actor_init_failed:
                    count = self._false_starts[replica.expert][0] + 1
                    self._false_starts[replica.expert] = count, time.monotonic() + min(2**count, 60)
                    log.error("The %s expert could not start: %s", replica.expert, error)
                self._pool.end(replica, "has died")

    def _health_check(self) -> None:
        if time.monotonic() - self._pulsed >= PULSE_SECONDS:
            self._pulsed = time.monotonic()
            for replica in self._everyone(State.UP):
                if not (replica.calls or replica.pending):
                    self._pool.owe(replica, replica.handle.pid.remote())

    def _review(self) -> None:
        if (seconds := time.monotonic() - self._reviewed) < REVIEW_SECONDS:
            return
        before, self._reviewed = self._totals, time.monotonic()
        self._totals = {expert: (load.busy, load.waited) for expert, load in self._pool.loads.items()}
        busy, queued = ({e: (self._totals[e][i] - before[e][i]) / seconds for e in before} for i in (0, 1))
        up = {expert: len(self._pool.serving(expert)) for expert in before}
        self._scaler.review(self._reviewed, sum(self._cluster.hosts.values()), up, busy, queued)

    def _rebalance(self) -> None:
        """One replica at a time, and it serves until its successor is up."""
        if self.settled and (layout := (self._placements(), self._cluster.hosts)) != self._balanced_on:
            if (index := worth_moving(*layout)) is None:
                self._balanced_on = layout
            else:
                self._staying()[index].leaving = True

    def _stop_surplus(self) -> None:
        for expert, wanted in self._scaler.wanted.items():
            staying = [replica for replica in self._pool.replicas[expert] if not replica.leaving]
            for surplus in staying[wanted:]:
                surplus.leaving = True
            if sum(replica.state is State.UP for replica in staying[:wanted]) >= wanted:
                for replica in self._pool.replicas[expert]:
                    if replica.leaving and not replica.calls:
                        self._pool.end(replica)

    def _start_missing(self) -> None:
        for expert, wanted in self._scaler.wanted.items():
            if time.monotonic() < self._false_starts[expert][1]:
                continue
            for _ in range(wanted - sum(not replica.leaving for replica in self._pool.replicas[expert])):
                node = best_node(expert, self._placements(), self._cluster.hosts)
                place = NodeAffinitySchedulingStrategy(node, soft=False)
                options = self._actor.options(num_cpus=0, scheduling_strategy=place, enable_task_events=False)
                handle = options.remote(self._specs[expert], self._synthetic)
                replica = Replica(
                    expert, handle, node, pending=[handle.pid.remote()], due=time.monotonic() + START_SECONDS
                )
                with self._pool.mutex:
                    self._pool.replicas[expert] = [*self._pool.replicas[expert], replica]

    def _staying(self) -> list[Replica]:
        return [replica for replica in self._everyone() if not replica.leaving]

    def _placements(self) -> list[Placement]:
        return [(replica.expert, replica.node) for replica in self._staying()]
