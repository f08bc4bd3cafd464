"""The server's periodic work, and whether it is live and ready."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from .. import metrics
from ..cluster.controller import ReplicaController
from ..cluster.router import ReplicaRouter
from ..cluster.session import Cluster
from ..engine import Engine
from ..errors import ServiceError
from ..recognition.recogniser import has_quorum

log = logging.getLogger(__name__)

USUAL_SECONDS, HURRIED_SECONDS = 1.0, 0.1
MAX_BACKOFF_SECONDS = 30.0
STALLED_SECONDS = 60.0


class Supervisor:
    """Each periodic task has its own thread, so that a long one holds up no other."""

    def __init__(self, engine: Engine, router: ReplicaRouter, controller: ReplicaController, cluster: Cluster) -> None:
        self._engine, self._router, self._controller, self._cluster = engine, router, controller, cluster
        self._stop, self._has_database = threading.Event(), True
        self.accepting = False
        self.heartbeat = time.monotonic()
        """The event loop sets it."""
        metrics.READY.set_function(self.ready)
        metrics.PEOPLE.set_function(lambda: len(engine.gallery.snapshot.by_id))

    def live(self) -> bool:
        """Only a restart helps a server that is not."""
        return not self._cluster.failure and time.monotonic() - self.heartbeat < STALLED_SECONDS

    def ready(self) -> bool:
        index = self._engine.gallery.snapshot.index
        quorate = has_quorum(index.available(), index.experts)
        return self.accepting and quorate and self._has_database and not self._cluster.failure

    @contextmanager
    def running(self) -> Iterator[None]:
        usual, hurried = (partial(self._stop.wait, seconds) for seconds in (USUAL_SECONDS, HURRIED_SECONDS))
        tasks = [
            (self._reconcile, self._wait_for_trouble, USUAL_SECONDS),
            (self._follow_store, usual, USUAL_SECONDS),
            (self._engine.flush, usual, USUAL_SECONDS),
            (self._engine.erase_expired, usual, MAX_BACKOFF_SECONDS),
            (self._backfill, hurried, MAX_BACKOFF_SECONDS),
            (self._review, usual, MAX_BACKOFF_SECONDS),
        ]
        threads = [threading.Thread(target=self._repeat, args=t, name=t[0].__name__, daemon=True) for t in tasks]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self._router.trouble.set()
            for thread in threads:
                thread.join()

    def _reconcile(self) -> None:
        self._controller.reconcile(self._engine.load_replica)

    def _backfill(self) -> None:
        self._engine.backfill(self._stop)

    def _review(self) -> None:
        self._engine.reviewer.catch_up(self._stop)

    def _follow_store(self) -> None:
        try:
            self._engine.gallery.read()
            self._engine.gallery.load_remaining()
        except ServiceError:
            self._has_database = False
            raise
        self._has_database = True

    def _wait_for_trouble(self) -> None:
        self._router.trouble.wait(USUAL_SECONDS if self._controller.settled else HURRIED_SECONDS)
        self._router.trouble.clear()

    def _repeat(self, task: Callable[[], None], wait: Callable[[], object], max_backoff: float) -> None:
        """After each failure in a row it pauses for twice as long, up to `max_backoff` seconds."""
        backoff = 0.0
        while not self._stop.wait(backoff):
            backoff = min(2 * backoff or USUAL_SECONDS, max_backoff)
            try:
                task()
                backoff = 0.0
            except ServiceError as error:
                log.error("%s", error)
            except Exception:
                log.exception("A periodic task failed")
            wait()
