"""Starting Ray, or joining it. Ray reads its settings on import, so nothing imports it before this has run."""

import logging
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import DEFAULT, patch

import psutil

from .errors import Refusal

OBJECT_STORE_BYTES = 512 * 2**20
_UNWANTED_PROCESSES = ("start_api_server", "start_monitor", "start_log_monitor")
"""Ray has no option to leave these out. The first asks the cloud providers' metadata addresses where it is running,
even with the dashboard and usage statistics off. The others serve autoscaling and log forwarding."""


@contextmanager
def ray_session(address: str | None) -> Iterator[None]:
    """With no address, a private Ray on loopback that ends with the block. Enter it on the main thread."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ.update(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name, what keeps Ray on loopback on Linux too
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=secrets.token_hex(32),
            RAY_enable_worker_prestart="0",
            RAY_memory_monitor_refresh_ms="0",  # or other programs' memory would get our actors killed
        )
    import ray

    with ExitStack() as stack:
        if address is None:
            # Not the user's temporary folder: Ray puts sockets here, and their paths must be under 108 bytes.
            scratch = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="facequorum-", dir="/tmp", ignore_cleanup_errors=True)
            )
            skipped: dict[str, Any] = dict.fromkeys(_UNWANTED_PROCESSES, DEFAULT)
            with patch.multiple(ray._private.node.Node, **skipped):
                ray.init(
                    "local",
                    num_cpus=0,
                    resources={"TPU": 0},
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    _temp_dir=scratch,
                )
            family = [str(process.pid) for process in psutil.Process().children(recursive=True)]
            janitor = [sys.executable, "-m", f"{__package__}.janitor", scratch, *family]
            stack.enter_context(subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True))
        else:
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise Refusal("UNAVAILABLE", f"Cannot join Ray at {address}: {error}") from error
        stack.callback(ray.shutdown)
        yield
