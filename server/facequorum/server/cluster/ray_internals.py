"""Every use of Ray's private names. Check this file against each new Ray before pyproject.toml allows that release."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private import node, parameter, services, utils, worker

_UNWANTED_PROCESSES = ("start_api_server", "start_monitor", "start_log_monitor")
"""Methods of Ray's node that start processes which Ray has no option to leave out. The first process asks the cloud
providers' metadata addresses where it is running, even with the dashboard and usage statistics off. The others serve
autoscaling and log forwarding."""


class RayNode:
    """The Ray processes that this process has started."""

    def __init__(self, started: Any) -> None:
        self._node = started
        self.id: str = started.node_id
        self.head_address: str = started.gcs_address

    def dead_processes(self) -> list[str]:
        return [kind for kind, _ in self._node.dead_processes()]

    def stop(self) -> None:
        self._node.kill_all_processes(check_alive=False, allow_graceful=True)


def start_private(folder: Path, system: dict[str, Any], **options: Any) -> RayNode:
    """Starts a cluster of one node and connects to it. `ray.shutdown` stops it."""
    with _without_unwanted_processes():
        connect("local", folder, _system_config=dict(system), **options)
    return RayNode(worker._global_node)


def start_head(folder: Path, own_address: str, port: int, system: dict[str, Any], **options: Any) -> RayNode:
    """Like `ray start --head`, without the dashboard and the port for Ray's remote client."""
    return _start(folder, own_address, True, gcs_server_port=port, _system_config=dict(system), **options)


def start_member(folder: Path, own_address: str, head_address: str, **options: Any) -> RayNode:
    """Like `ray start --address`."""
    return _start(folder, own_address, False, gcs_address=head_address, **options)


def connect(address: str, folder: Path, **options: Any) -> None:
    ray.init(address, log_to_driver=False, logging_level=logging.ERROR, _temp_dir=str(folder), **options)


def find_head() -> str:
    """The address that Ray means by "auto"."""
    return services.canonicalize_bootstrap_address_or_die("auto")


def usable_cores() -> int:
    """The machine's cores, or fewer if a container limits this process."""
    return max(1, int(utils.get_num_cpus()))


def _start(folder: Path, own_address: str, head: bool, **options: Any) -> RayNode:
    settings = parameter.RayParams(node_ip_address=own_address, temp_dir=str(folder), **options)
    with _without_unwanted_processes():
        return RayNode(node.Node(settings, head=head, shutdown_at_exit=False))


@contextmanager
def _without_unwanted_processes() -> Iterator[None]:
    originals = {name: getattr(node.Node, name) for name in _UNWANTED_PROCESSES}  # fails if Ray has renamed one
    for name in originals:
        setattr(node.Node, name, lambda *_, **__: None)
    try:
        yield
    finally:
        for name, method in originals.items():
            setattr(node.Node, name, method)
