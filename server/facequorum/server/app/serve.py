"""`facequorum serve`, from start to stop."""

import asyncio
import gc
import logging
import signal
import socket
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from threadpoolctl import threadpool_limits

from facequorum.common.errors import Code
from facequorum.common.network import host_and_port, resolves_to_loopback
from facequorum.experts import Background, specs
from facequorum.vision import open_detector

from ..cluster.autoscaling import Scaling
from ..cluster.session import Cluster, ray_session
from ..engine import Engine
from ..errors import ServiceError
from ..gateway.access import Access
from ..gateway.batcher import Batcher
from ..gateway.calls import procedures
from ..gateway.limits import RATE, Limits
from ..gateway.services.calibration import CalibrationService
from ..gateway.services.console import ConsoleService
from ..gateway.services.gallery import GalleryService
from ..gateway.services.keys import KeyService
from ..gateway.services.recognition import RecognitionService
from ..gateway.services.status import StatusService
from ..gateway.snapshots import Snapshots
from ..gateway.transport import OPTIONS, add_services
from ..models.hub import find_models
from ..models.manifest import Models
from ..recognition.requests import Policy
from ..store import Database, KeyStore
from ..tls.authority import server_credentials
from ..web import ConsoleEndpoint, WebSettings, serving
from .data_folder import database_in, sole_user
from .health import HealthServer
from .node import abandon

if TYPE_CHECKING:
    from ..cluster.router import ReplicaRouter
    from .supervisor import Supervisor

log = logging.getLogger(__name__)

DRAIN_SECONDS = 25
BEAT_SECONDS = 0.5
_LAST_WORDS_SECONDS = 0.5
_MAX_LOCAL_LANES = 8


@dataclass(frozen=True)
class Settings:
    data: Path
    listen: str
    tokens: list[str] = field(repr=False)
    background: Background = field(repr=False)
    models: Path | None = None
    database: str | None = field(default=None, repr=False)
    ray: str | None = None
    ray_secrets: Path | None = None
    replicas: str = ""
    shrink_after: float = 60.0
    expert_deadline: float = 5.0
    rate_limit: float = RATE
    monitor_listen: str | None = None
    tls: Path | None = None
    mutual_tls: bool = False
    policy: Policy = field(default_factory=Policy)
    web: WebSettings | None = None


@dataclass(frozen=True)
class _Parts:
    credentials: grpc.ServerCredentials | None
    endpoint: ConsoleEndpoint | None
    models: Models
    cluster: Cluster
    pool: "ReplicaRouter"
    engine: Engine
    supervisor: "Supervisor"


def serve(settings: Settings, on_ready: Callable[[str, str], None]) -> None:
    """Run until SIGINT or SIGTERM. `on_ready` is given the address, with its real port, and any sign-in link."""
    with ExitStack() as stack:
        stack.enter_context(sole_user(settings.data))
        if settings.mutual_tls and not settings.tls:
            raise ServiceError(Code.INVALID_REQUEST, "Mutual TLS needs --tls, with a folder from `facequorum certs`.")
        credentials = server_credentials(settings.tls, settings.mutual_tls) if settings.tls else None
        stack.enter_context(_reserve(settings.listen, encrypted=credentials is not None))
        endpoint = (
            ConsoleEndpoint(settings.web, settings.data, settings.tls, settings.mutual_tls) if settings.web else None
        )
        if endpoint:
            stack.enter_context(closing(endpoint))
        monitor = HealthServer()
        if settings.monitor_listen:
            stack.enter_context(monitor.serving(settings.monitor_listen))
        models = find_models(settings.models)
        experts = specs(settings.background, models.embedder)
        scaling = Scaling.parse(settings.replicas, experts, settings.shrink_after)
        if settings.database:
            Database(settings.database).close()  # a wrong URL is refused now, and not after the experts have started
        cv2.setNumThreads(1)
        threadpool_limits(1)
        cluster = stack.enter_context(ray_session(settings.ray, settings.ray_secrets))
        from ..cluster.controller import ReplicaController
        from ..cluster.router import ReplicaRouter
        from .supervisor import Supervisor

        pool = ReplicaRouter(experts, settings.expert_deadline)
        controller = ReplicaController(pool, cluster, experts, settings.background.synthetic_faces(), scaling)
        controller.wait_until_up()
        place = settings.database or database_in(settings.data)
        engine = stack.enter_context(closing(Engine(place, pool, experts, settings.background, settings.policy)))
        supervisor = Supervisor(engine, pool, controller, cluster)
        monitor.live, monitor.ready = supervisor.live, supervisor.ready
        stack.enter_context(supervisor.running())
        stack.enter_context(engine.calibrations.working())
        gc.freeze()
        asyncio.run(_run(settings, _Parts(credentials, endpoint, models, cluster, pool, engine, supervisor), on_ready))


async def _run(settings: Settings, parts: _Parts, on_ready: Callable[[str, str], None]) -> None:
    engine, models, endpoint, supervisor = parts.engine, parts.models, parts.endpoint, parts.supervisor
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    local_lanes = min(parts.cluster.cores, _MAX_LOCAL_LANES)
    batcher = Batcher(engine.vote, lambda: max(2, local_lanes, 2 * parts.pool.width))
    detector = open_detector(models.detector)
    access = Access(settings.tokens, KeyStore(engine.database), Limits(settings.rate_limit))
    snapshots = Snapshots(bool(endpoint and endpoint.settings.keep_pictures), lambda: engine.gallery.by_id.keys())
    console = ConsoleService(engine, access, endpoint, snapshots)
    services: list[Any] = [
        RecognitionService(engine, batcher, detector, models.detector, snapshots),
        GalleryService(engine, detector),
        CalibrationService(engine, detector),
        KeyService(access),
        console,
        StatusService(engine, parts.pool, models, supervisor.ready),
    ]
    server = grpc.aio.server(options=OPTIONS)
    health = add_services(server, services, access)
    try:
        port = (
            server.add_secure_port(settings.listen, parts.credentials)
            if parts.credentials
            else server.add_insecure_port(settings.listen)
        )
    except RuntimeError as error:
        raise ServiceError(Code.UNAVAILABLE, f"Cannot listen on {settings.listen}.") from error

    async def beat() -> None:
        supervisor.heartbeat = time.monotonic()
        snapshots.sweep()
        checks = dict.fromkeys(["", *(service.descriptor.full_name for service in services)], supervisor.ready())
        for name, is_well in (checks | {"liveness": supervisor.live()}).items():
            await health.set(name, HealthCheckResponse.SERVING if is_well else HealthCheckResponse.NOT_SERVING)

    following, web = asyncio.create_task(access.follow()), AsyncExitStack()
    supervisor.accepting = True
    await beat()
    await server.start()
    try:
        if endpoint:
            await web.enter_async_context(serving(endpoint, procedures(services, access), DRAIN_SECONDS))
        on_ready(f"{settings.listen.rpartition(':')[0]}:{port}", console.link(access.owner) if endpoint else "")
        while not stop.is_set():
            if failure := parts.cluster.failure:
                abandon(failure)
            await beat()
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), BEAT_SECONDS)
    finally:
        supervisor.accepting = False
        await beat()
        await asyncio.gather(_drain(server, access.limits), web.aclose())
        following.cancel()
        batcher.close()


async def _drain(server: grpc.aio.Server, limits: Limits) -> None:
    """Take no new calls, and answer those in hand. An open stream would last for ever, so it is not waited for."""
    log.info("Stopping, once the %d calls in hand are answered", limits.calls)
    stopping = asyncio.create_task(server.stop(DRAIN_SECONDS))
    await asyncio.wait([stopping], timeout=_LAST_WORDS_SECONDS)
    limits.closed = True
    while limits.calls and not stopping.done():
        await asyncio.sleep(0.05)
    await server.stop(_LAST_WORDS_SECONDS)
    await stopping


def _reserve(listen: str, encrypted: bool) -> socket.socket:
    """Refuse a bad or busy address now. The socket does not listen: it keeps Ray from drawing that port meanwhile."""
    try:
        host, port = host_and_port(listen)
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not (encrypted or resolves_to_loopback(host)):
            raise ValueError(
                "faces and tokens would cross the network unencrypted. Run `facequorum certs`, and add --tls."
            )
        socket.create_server(address, family=family).close()
        holder = socket.socket(family)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(address)
        return holder
    except (OSError, ValueError) as error:
        raise ServiceError(Code.UNAVAILABLE, f"Cannot listen on {listen}: {error}") from error
