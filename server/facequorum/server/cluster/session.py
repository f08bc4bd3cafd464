"""Starting Ray's nodes, and joining them. Ray reads its settings on import, so nothing imports it before this has."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast
from unittest.mock import DEFAULT, patch

from facequorum.common.errors import Code
from facequorum.common.network import host_and_port, resolves_to_loopback

from ..errors import ServiceError
from .secrets import certify_node, check_head, node_environment

log = logging.getLogger(__name__)

OBJECT_STORE_BYTES = 512 * 2**20
JOIN_SECONDS = 30.0
CENSUS_SECONDS, SILENT_SECONDS = 2.0, 30.0
"""Ray's head is asked this often which nodes live, and is taken to be lost if it is silent this long."""
_UNWANTED_PROCESSES = ("start_api_server", "start_monitor", "start_log_monitor")
"""Ray has no option to leave these out. The first asks the cloud providers' metadata addresses where it is running,
even with the dashboard and usage statistics off. The others serve autoscaling and log forwarding."""
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a call made after the end would start a Ray with none of these settings
    "RAY_enable_worker_prestart": "0",
    "RAY_worker_niceness": "0",  # or on a busy machine the experts would wait behind everything else
    "RAY_memory_monitor_refresh_ms": "0",  # or other programs' memory would get our actors killed
}
_SYSTEM = {
    "automatic_object_spilling_enabled": False,  # faces would reach a file
    "health_check_initial_delay_ms": 1000,
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 3,
    "gcs_rpc_server_reconnect_timeout_s": int(SILENT_SECONDS) + 15,
}
_NODE: dict[str, Any] = {"resources": {"TPU": 0}, "object_store_memory": OBJECT_STORE_BYTES, "include_dashboard": False}
"""Looking for a TPU can ask a metadata address too."""


class Cluster:
    """What is known of Ray, from this process's own node."""

    def __init__(self, node: Any) -> None:
        import ray

        self._node, self._nodes, self.address = node, cast(Any, ray.nodes), node.gcs_address
        self.cores = max(1, int(ray._private.utils.get_num_cpus()))
        """This machine's, as far as this process may use them."""
        self._asked = 0.0
        """When the head was sent the question that it has yet to answer."""
        self._count()

    @property
    def failure(self) -> str:
        """Why Ray is past recovery, if it is."""
        if dead := self._node.dead_processes():
            return f"Ray's {dead[0][0]} has died."
        if self._node.node_id not in self._alive:
            return "Ray has given this node up for dead."
        silence = (asked := self._asked) and time.monotonic() - asked
        if silence > CENSUS_SECONDS and _is_closed(self.address):
            return "Ray's head has died."
        return "Ray's head has stopped answering." if silence > SILENT_SECONDS else ""

    @contextmanager
    def watched(self) -> Iterator[None]:
        def watch() -> None:
            while not stop.wait(CENSUS_SECONDS):
                try:
                    self._count()
                except Exception as error:
                    log.warning("Ray's head did not answer: %s", error)

        stop = threading.Event()
        (thread := threading.Thread(target=watch, name="census", daemon=True)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join(CENSUS_SECONDS)

    def _count(self) -> None:
        self._asked = self._asked or time.monotonic()
        alive = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in self._nodes() if node["Alive"]}
        self._alive, self._asked = alive, 0.0
        self.hosts = {node: cores for node, cores in alive.items() if cores} or {self._node.node_id: self.cores}
        """Where experts run, with each node's cores: on this node only if no other offers any."""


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
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="facequorum-", dir="/tmp", ignore_cleanup_errors=True)
        )
        os.environ.update(_environment(address, secret_folder, Path(scratch)))
        command = [sys.executable, "-m", f"{__package__}.reaper", str(os.getpid()), scratch]
        reaper = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
        import ray

        quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR, "_temp_dir": scratch}
        skipped: dict[str, Any] = dict.fromkeys(_UNWANTED_PROCESSES, DEFAULT)
        with patch.multiple(ray._private.node.Node, **skipped):
            if address is None:
                ray.init("local", num_cpus=0, _system_config=dict(_SYSTEM), **_NODE, **quiet)
                node = ray._private.worker._global_node
            else:
                try:
                    node = _start_node(address, secret_folder, Path(scratch), head, cores)
                    stack.callback(node.kill_all_processes, check_alive=False, allow_graceful=True)
                    ray.init(node.gcs_address, **quiet)
                except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                    raise ServiceError(
                        Code.UNAVAILABLE, f"Cannot {'start' if head else 'join'} Ray at {address}: {error}"
                    ) from error
        stack.callback(ray.shutdown)
        assert reaper.stdin
        os.write(reaper.stdin.fileno(), b"\n")
        cluster = Cluster(node)
        stack.enter_context(cluster.watched())
        yield cluster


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
    found["RAY_NUM_REDIS_GET_RETRIES"] = (
        "3"  # or a head that speaks another way would be tried for a quarter of an hour
    )
    return (on_loopback if is_local else _ENVIRONMENT) | found


def _start_node(address: str, secret_folder: Path | None, scratch: Path, head: bool, cores: int | None) -> Any:
    """What `ray start` does, less the dashboard and the port for Ray's remote client."""
    import ray

    where: dict[str, Any]
    if head:
        host, port = host_and_port(address)
        if (own := socket.gethostbyname(host)) == "0.0.0.0":
            raise ValueError("give the address by which other nodes reach this one")
        socket.create_server((own, port)).close()
        where = {"gcs_server_port": port, "_system_config": dict(_SYSTEM)}
    else:
        found = ray._private.services.canonicalize_bootstrap_address_or_die(address) if address == "auto" else address
        with _reach(*host_and_port(found)) as link:
            own, where = link.getsockname()[0], {"gcs_address": "{}:{}".format(*link.getpeername())}
            if secret_folder:
                check_head(secret_folder, link)
    if secret_folder:
        certify_node(secret_folder, scratch, own)
    parameters: Any = ray._private.parameter.RayParams
    settings = parameters(node_ip_address=own, num_cpus=cores, temp_dir=str(scratch), **where, **_NODE)
    return ray._private.node.Node(settings, head=head, shutdown_at_exit=False)


def _is_closed(address: str) -> bool:
    try:
        socket.create_connection(host_and_port(address), timeout=0.05).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False


def _reach(host: str, port: int) -> socket.socket:
    """The head may have been started at the same moment, and not even have a name yet."""
    deadline = time.monotonic() + JOIN_SECONDS
    while True:
        try:
            return socket.create_connection((socket.gethostbyname(host), port), timeout=5)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
