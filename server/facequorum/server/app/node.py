"""`facequorum node`: one machine of a Ray cluster, from start to stop."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from ..cluster.session import ray_session
from .health import HealthServer

log = logging.getLogger(__name__)


def run_node(
    address: str, secrets: Path, head: bool, cores: int | None, monitor_at: str | None, on_ready: Callable[[str], None]
) -> None:
    """Run until SIGINT or SIGTERM. `on_ready` is given the head's address."""
    stop, monitor = threading.Event(), HealthServer()
    with ExitStack() as stack:
        if monitor_at:
            stack.enter_context(monitor.serving(monitor_at))
        cluster = stack.enter_context(ray_session(address, secrets, head=head, cores=cores))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        monitor.live = monitor.ready = lambda: not cluster.failure
        on_ready(cluster.address)
        while not stop.wait(0.5):
            if failure := cluster.failure:
                abandon(failure)


def abandon(failure: str) -> NoReturn:
    """Exit at once: an orderly end would wait on a Ray that is gone. The reaper process cleans up."""
    log.critical("%s Exiting, to be started again.", failure)
    os._exit(2)
