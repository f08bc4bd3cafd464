"""Starting a Ray node and connecting to it.

Ray reads its environment variables when it is imported, so no module may import it before `ray_session` has set them.
"""

import logging
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from facequorum.common.errors import Code
from facequorum.common.network import host_and_port, resolves_to_loopback
from facequorum.common.scratch import refresh, scratch_folder

from ..errors import ServiceError
from .secrets import certify_node, check_head, node_environment

if TYPE_CHECKING:
    from .ray_internals import RayNode

log = logging.getLogger(__name__)

OBJECT_STORE_BYTES = 512 * 2**20
JOIN_SECONDS = 30.0
POLL_SECONDS, SILENT_SECONDS = 2.0, 30.0
"""Ray's head is asked this often which nodes are alive, and is treated as lost if it is silent this long."""
REFRESH_SECONDS = 3600.0
"""How often Ray's files are marked as new, so that no cleaner of temporary files removes them."""
_ENVIRONMENT = {
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a call made after the end would start a Ray with none of these settings
    "RAY_enable_worker_prestart": "0",
    "RAY_worker_niceness": "0",  # or on a busy machine the experts would wait behind everything else
    "RAY_memory_monitor_refresh_ms": "0",  # or other programs' memory would get our actors killed
}
_SYSTEM = {
    "automatic_object_spilling_enabled": False,  # spilling would write faces to disk
    "health_check_initial_delay_ms": 1000,
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 3,
    "gcs_rpc_server_reconnect_timeout_s": int(SILENT_SECONDS) + 15,
}
_NODE: dict[str, Any] = {"resources": {"TPU": 0}, "object_store_memory": OBJECT_STORE_BYTES, "include_dashboard": False}
"""Declaring no TPU stops Ray from looking for one, which can contact a cloud provider's metadata address."""


class Cluster:
    """The state of the Ray cluster, as this process's node last saw it."""

    def __init__(self, node: "RayNode") -> None:
        import ray

        from .ray_internals import usable_cores

        self._node, self._nodes, self.address = node, cast(Any, ray.nodes), node.head_address
        self.cores = usable_cores()
        self._asked = 0.0
        """When the oldest unanswered poll was sent to the head, or 0 if there is none."""
        self._read_nodes()

    @property
    def failure(self) -> str:
        """Why this process can no longer use Ray and must restart, or "" if it still can."""
        if dead := self._node.dead_processes():
            return f"Ray's {dead[0]} has died."
        if self._node.id not in self._alive:
            return "Ray has given this node up for dead."
        silence = (asked := self._asked) and time.monotonic() - asked
        if silence > POLL_SECONDS and _is_closed(self.address):
            return "Ray's head has died."
        return "Ray's head has stopped answering." if silence > SILENT_SECONDS else ""

    def poll(self) -> None:
        try:
            self._read_nodes()
        except Exception as error:
            log.warning("Ray's head did not answer: %s", error)

    def _read_nodes(self) -> None:
        self._asked = self._asked or time.monotonic()
        alive = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in self._nodes() if node["Alive"]}
        self._alive, self._asked = alive, 0.0
        self.hosts = {node: cores for node, cores in alive.items() if cores} or {self._node.id: self.cores}
        """The cores of each node that runs experts. If no node offers any cores, this node runs them."""


@contextmanager
def ray_session(
    address: str | None, secret_folder: Path | None = None, *, head: bool = False, cores: int | None = 0
) -> Iterator[Cluster]:
    """Runs a node of Ray, and connects to it, while the block runs. Enter it on the main thread.

    With no address, it is a private Ray on loopback. Otherwise it joins the cluster there, or is its `head`.
    `cores` is how many it offers to experts; None for all.
    """
    with ExitStack() as stack:
        # Not the user's temporary folder: Ray puts sockets here, and their paths must be under 108 bytes.
        scratch = stack.enter_context(scratch_folder(Path("/tmp")))
        os.environ.update(_environment(address, secret_folder, scratch))
        os.environ["TMPDIR"] = str(scratch)  # so that what a killed worker leaves is removed with Ray's own files
        command = [sys.executable, "-m", f"{__package__}.reaper", str(os.getpid()), str(scratch)]
        reaper = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
        import ray

        from . import ray_internals

        if address is None:
            node = ray_internals.start_private(scratch, _SYSTEM, num_cpus=0, **_NODE)
        else:
            try:
                node = _start_node(address, secret_folder, scratch, head, cores)
                stack.callback(node.stop)
                ray_internals.connect(node.head_address, scratch)
            except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise ServiceError(
                    Code.UNAVAILABLE, f"Cannot {'start' if head else 'join'} Ray at {address}: {error}"
                ) from error
        stack.callback(ray.shutdown)
        assert reaper.stdin
        os.write(reaper.stdin.fileno(), b"\n")
        cluster = Cluster(node)
        stack.enter_context(_repeating(cluster.poll, POLL_SECONDS))
        stack.enter_context(_repeating(lambda: refresh(scratch), REFRESH_SECONDS))
        yield cluster


@contextmanager
def _repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    def repeat() -> None:
        while not stop.wait(seconds):
            action()

    stop = threading.Event()
    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join(POLL_SECONDS)


def _environment(address: str | None, secret_folder: Path | None, scratch: Path) -> dict[str, str]:
    # Despite its name, this is what keeps Ray on loopback on Linux too.
    on_loopback = _ENVIRONMENT | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    if address is None:
        return on_loopback | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_USE_TLS": "0"}
    try:
        is_local = address != "auto" and resolves_to_loopback(host_and_port(address)[0])
    except ValueError as error:
        raise ServiceError(Code.INVALID_REQUEST, f"Cannot use Ray at {address}: {error}.") from None
    if not (is_local or secret_folder or "RAY_USE_TLS" in os.environ):
        raise ServiceError(
            Code.INVALID_REQUEST,
            "Faces would cross Ray's network unencrypted. Run `facequorum node-secrets`, and add --ray-secrets. "
            "For a cluster set up another way, set RAY_USE_TLS and its other variables as they are there.",
        )
    found = node_environment(secret_folder, scratch) if secret_folder else {}
    # By default, Ray retries a head that has other TLS or token settings for a quarter of an hour.
    found["RAY_NUM_REDIS_GET_RETRIES"] = "3"
    return (on_loopback if is_local else _ENVIRONMENT) | found


def _start_node(address: str, secret_folder: Path | None, scratch: Path, head: bool, cores: int | None) -> "RayNode":
    from . import ray_internals

    if head:
        host, port = host_and_port(address)
        if (own := socket.gethostbyname(host)) == "0.0.0.0":
            raise ValueError("give the address by which other nodes reach this one")
        socket.create_server((own, port)).close()
    else:
        with _reach(*host_and_port(ray_internals.find_head() if address == "auto" else address)) as link:
            own, head_address = link.getsockname()[0], "{}:{}".format(*link.getpeername())
            if secret_folder:
                check_head(secret_folder, link)
    if secret_folder:
        certify_node(secret_folder, scratch, own)
    if head:
        return ray_internals.start_head(scratch, own, port, _SYSTEM, num_cpus=cores, **_NODE)
    return ray_internals.start_member(scratch, own, head_address, num_cpus=cores, **_NODE)


def _is_closed(address: str) -> bool:
    try:
        socket.create_connection(host_and_port(address), timeout=0.05).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False


def _reach(host: str, port: int) -> socket.socket:
    """Connects, with retries: the head may still be starting, and its host name may not resolve yet."""
    deadline = time.monotonic() + JOIN_SECONDS
    while True:
        try:
            return socket.create_connection((socket.gethostbyname(host), port), timeout=5)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
