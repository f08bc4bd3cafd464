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
from facequorum.experts.registry import PRETRAINED_EXPERTS

from ..cluster.autoscaling import Scaler, Scaling
from ..cluster.session import Cluster, ray_session
from ..cluster.throttle import Throttle
from ..engine import Engine
from ..errors import ServiceError
from ..gateway.access import Access
from ..gateway.batcher import Batcher
from ..gateway.calls import procedures
from ..gateway.limits import RATE, Limits
from ..gateway.recent_faces import RecentFaces
from ..gateway.services.calibration import CalibrationService
from ..gateway.services.console import ConsoleService
from ..gateway.services.gallery import GalleryService
from ..gateway.services.keys import KeyService
from ..gateway.services.recognition import RecognitionService
from ..gateway.services.status import StatusService
from ..gateway.transport import OPTIONS, add_services
from ..models.manifest import Models
from ..models.provider import ModelProvider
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
    models: ModelProvider
    cluster: Cluster
    router: "ReplicaRouter"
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
        models = ModelProvider(settings.models)
        experts = specs(settings.background, models.models.embedder)
        awaited = PRETRAINED_EXPERTS if models.models.is_awaited and not models.models.embedder else ()
        names = [*experts, *awaited]
        scaler = Scaler(Scaling.parse(settings.replicas, names, settings.shrink_after), names)
        if settings.database:
            Database(settings.database).close()  # a wrong URL is refused now, and not after the experts have started
        cv2.setNumThreads(1)
        threadpool_limits(1)
        cluster = stack.enter_context(ray_session(settings.ray, settings.ray_secrets))
        # These import Ray, which reads its settings on import.
        from ..cluster.controller import ReplicaController
        from ..cluster.router import ReplicaRouter
        from ..cluster.tasks import run_on_ray
        from .supervisor import Supervisor

        throttle = Throttle(lambda: sum(cluster.hosts.values()), shared=bool(settings.database))
        router = ReplicaRouter(experts, settings.expert_deadline, throttle)
        controller = ReplicaController(router, cluster, settings.background.population, scaler)
        controller.wait_until_up()
        place = settings.database or database_in(settings.data)
        engine = stack.enter_context(closing(Engine(place, router, settings.background, settings.policy, awaited)))
        supervisor = Supervisor(engine, router, controller, cluster)
        monitor.live, monitor.ready = supervisor.live, supervisor.ready

        def add_awaited(arrived: Models) -> None:
            for name, spec in specs(settings.background, arrived.embedder).items():
                if name not in engine.experts:
                    engine.add_expert(spec)

        stack.enter_context(supervisor.running())
        stack.enter_context(engine.calibrations.working(run_on_ray))
        stack.enter_context(models.retrying(add_awaited))
        gc.freeze()
        asyncio.run(
            _run(settings, _Parts(credentials, endpoint, models, cluster, router, engine, supervisor), on_ready)
        )


async def _run(settings: Settings, parts: _Parts, on_ready: Callable[[str, str], None]) -> None:
    engine, models, endpoint, supervisor = parts.engine, parts.models, parts.endpoint, parts.supervisor
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    local_lanes = min(parts.cluster.cores, _MAX_LOCAL_LANES)
    batcher = Batcher(engine.vote, lambda: max(2, local_lanes, 2 * parts.router.width))
    access = Access(settings.tokens, KeyStore(engine.database), Limits(settings.rate_limit))
    recent_faces = RecentFaces(
        bool(endpoint and endpoint.settings.keep_pictures), lambda: engine.gallery.snapshot.by_id.keys()
    )
    console = ConsoleService(engine, access, endpoint, recent_faces)
    services: list[Any] = [
        RecognitionService(engine, batcher, models, recent_faces, access),
        GalleryService(engine, models, access),
        CalibrationService(engine, models),
        KeyService(access),
        console,
        StatusService(engine, parts.router, models, supervisor.ready),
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
        recent_faces.sweep()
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
