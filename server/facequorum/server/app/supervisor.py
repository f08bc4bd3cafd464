"""What a server does between calls, and whether it is well."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .. import metrics
from ..cluster.controller import ReplicaController
from ..cluster.router import ReplicaRouter
from ..cluster.session import Cluster
from ..engine import Engine
from ..errors import ServiceError
from ..recognition.recogniser import has_quorum

log = logging.getLogger(__name__)

ROUNDS_SECONDS, HURRIED_SECONDS = 1.0, 0.1
STALLED_SECONDS = 60.0


class Supervisor:
    """Each chore has its own thread, so that a long one, such as the trial, holds up no other."""

    def __init__(self, engine: Engine, pool: ReplicaRouter, controller: ReplicaController, cluster: Cluster) -> None:
        self._engine, self._pool, self._controller, self._cluster = engine, pool, controller, cluster
        self._stop, self._has_database = threading.Event(), True
        self.accepting = False
        self.heartbeat = time.monotonic()
        """The event loop sets it."""
        metrics.READY.set_function(self.ready)
        metrics.PEOPLE.set_function(lambda: len(engine.gallery.by_id))

    def live(self) -> bool:
        """Only a restart helps a server that is not."""
        return not self._cluster.failure and time.monotonic() - self.heartbeat < STALLED_SECONDS

    def ready(self) -> bool:
        quorate = has_quorum(self._pool.up(), self._engine.experts)
        return self.accepting and quorate and self._has_database and not self._cluster.failure

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = [
            threading.Thread(target=self._repeat, args=pair, name=pair[0].__name__, daemon=True)
            for pair in [
                (self._keep_staff, self._wait_for_trouble),
                (self._keep_store, self._wait),
                (self._engine.prepare, self._wait),
            ]
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self._pool.trouble.set()
            for thread in threads:
                thread.join()

    def _keep_staff(self) -> None:
        self._controller.reconcile(self._engine)

    def _keep_store(self) -> None:
        self._engine.tidy()
        try:
            self._engine.catch_up()
        except ServiceError:
            self._has_database = False
            raise
        self._has_database = True

    def _wait(self) -> None:
        self._stop.wait(ROUNDS_SECONDS)

    def _wait_for_trouble(self) -> None:
        self._pool.trouble.wait(ROUNDS_SECONDS if self._controller.settled else HURRIED_SECONDS)
        self._pool.trouble.clear()

    def _repeat(self, chore: Callable[[], None], wait: Callable[[], None]) -> None:
        while not self._stop.is_set():
            try:
                chore()
            except ServiceError as error:
                log.error("%s", error)
                self._wait()
            except Exception:
                log.exception("A chore failed")
                self._wait()
            wait()
