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

from facequorum.experts import Background, recipes
from facequorum.vision import open_detector

from .certificates import server_credentials
from .cluster import Cluster, ray_session
from .engine import Engine
from .errors import Refusal
from .folder import database_in, sole_user
from .gateway.access import Access
from .gateway.batcher import Batcher
from .gateway.calibration import CalibrationService
from .gateway.calls import procedures
from .gateway.console import ConsoleService
from .gateway.gallery import GalleryService
from .gateway.keys import KeyService
from .gateway.limits import RATE, Limits
from .gateway.recognition import RecognitionService
from .gateway.snapshots import Snapshots
from .gateway.status import StatusService
from .gateway.transport import OPTIONS, add_services
from .models import Models, find_models
from .monitor import Monitor
from .network import host_and_port, is_loopback
from .node import abandon
from .polling import Policy
from .scaling import Scaling
from .store import Database, KeyStore
from .web import Site, WebSettings, serving

if TYPE_CHECKING:
    from .actors import RayPanel
    from .upkeep import Upkeep

log = logging.getLogger(__name__)

DRAIN_SECONDS = 25
BEAT_SECONDS = 0.5
_LAST_WORDS_SECONDS = 0.5
_MOST_LOCAL_LANES = 8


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
    site: Site | None
    models: Models
    cluster: Cluster
    panel: "RayPanel"
    engine: Engine
    upkeep: "Upkeep"


def serve(settings: Settings, on_ready: Callable[[str, str], None]) -> None:
    """Run until SIGINT or SIGTERM. `on_ready` is given the address, with its real port, and any sign-in link."""
    with ExitStack() as stack:
        stack.enter_context(sole_user(settings.data))
        if settings.mutual_tls and not settings.tls:
            raise Refusal("INVALID_REQUEST", "Mutual TLS needs --tls, with a folder from `facequorum certs`.")
        credentials = server_credentials(settings.tls, settings.mutual_tls) if settings.tls else None
        stack.enter_context(_reserve(settings.listen, encrypted=credentials is not None))
        site = Site(settings.web, settings.data, settings.tls, settings.mutual_tls) if settings.web else None
        if site:
            stack.enter_context(closing(site))
        monitor = Monitor()
        if settings.monitor_listen:
            stack.enter_context(monitor.serving(settings.monitor_listen))
        models = find_models(settings.models)
        experts = recipes(settings.background, models.embedder)
        scaling = Scaling.parse(settings.replicas, experts, settings.shrink_after)
        if settings.database:
            Database(settings.database).close()  # a wrong URL is refused now, and not after the experts have started
        cv2.setNumThreads(1)
        threadpool_limits(1)
        cluster = stack.enter_context(ray_session(settings.ray, settings.ray_secrets))
        from .actors import RayPanel
        from .staffing import Staff
        from .upkeep import Upkeep

        panel = RayPanel(experts, settings.expert_deadline)
        staff = Staff(panel, cluster, experts, settings.background.synthetic_faces(), scaling)
        staff.wait_until_up()
        place = settings.database or database_in(settings.data)
        engine = stack.enter_context(closing(Engine(place, panel, experts, settings.background, settings.policy)))
        upkeep = Upkeep(engine, panel, staff, cluster)
        monitor.live, monitor.ready = upkeep.live, upkeep.ready
        stack.enter_context(upkeep.running())
        stack.enter_context(engine.calibrations.working())
        gc.freeze()
        asyncio.run(_run(settings, _Parts(credentials, site, models, cluster, panel, engine, upkeep), on_ready))


async def _run(settings: Settings, parts: _Parts, on_ready: Callable[[str, str], None]) -> None:
    engine, models, site, upkeep = parts.engine, parts.models, parts.site, parts.upkeep
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    local_lanes = min(parts.cluster.cores, _MOST_LOCAL_LANES)
    batcher = Batcher(engine.vote, lambda: max(2, local_lanes, 2 * parts.panel.width))
    detector = open_detector(models.detector)
    access = Access(settings.tokens, KeyStore(engine.database), Limits(settings.rate_limit))
    snapshots = Snapshots(bool(site and site.settings.keep_pictures), lambda: engine.gallery.by_id.keys())
    console = ConsoleService(engine, access, site, snapshots)
    services: list[Any] = [
        RecognitionService(engine, batcher, detector, models.detector, snapshots),
        GalleryService(engine, detector),
        CalibrationService(engine, detector),
        KeyService(access),
        console,
        StatusService(engine, parts.panel, models, upkeep.ready),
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
        raise Refusal("UNAVAILABLE", f"Cannot listen on {settings.listen}.") from error

    async def beat() -> None:
        upkeep.heartbeat = time.monotonic()
        snapshots.sweep()
        checks = dict.fromkeys(["", *(service.descriptor.full_name for service in services)], upkeep.ready())
        for name, is_well in (checks | {"liveness": upkeep.live()}).items():
            await health.set(name, HealthCheckResponse.SERVING if is_well else HealthCheckResponse.NOT_SERVING)

    following, web = asyncio.create_task(access.follow()), AsyncExitStack()
    upkeep.accepting = True
    await beat()
    await server.start()
    try:
        if site:
            await web.enter_async_context(serving(site, procedures(services, access), DRAIN_SECONDS))
        on_ready(f"{settings.listen.rpartition(':')[0]}:{port}", console.link(access.owner) if site else "")
        while not stop.is_set():
            if failure := parts.cluster.failure:
                abandon(failure)
            await beat()
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), BEAT_SECONDS)
    finally:
        upkeep.accepting = False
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
        if not (encrypted or is_loopback(host)):
            raise ValueError(
                "faces and tokens would cross the network unencrypted. Run `facequorum certs`, and add --tls."
            )
        socket.create_server(address, family=family).close()
        holder = socket.socket(family)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(address)
        return holder
    except (OSError, ValueError) as error:
        raise Refusal("UNAVAILABLE", f"Cannot listen on {listen}: {error}") from error
