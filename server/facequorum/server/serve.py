"""`facequorum serve`, from start to stop."""

import asyncio
import ipaddress
import logging
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import cv2
import filelock
import grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from threadpoolctl import threadpool_limits

from facequorum.experts import Background, recipes
from facequorum.vision import open_detector

from .certificates import server_credentials
from .cluster import ray_session
from .engine import Engine
from .errors import Refusal
from .gateway.access import Access
from .gateway.batcher import Batcher
from .gateway.calibration import CalibrationService
from .gateway.calls import procedures
from .gateway.console import ConsoleService
from .gateway.gallery import GalleryService
from .gateway.keys import KeyService
from .gateway.recognition import RecognitionService
from .gateway.snapshots import Snapshots
from .gateway.status import StatusService
from .gateway.transport import OPTIONS, add_services
from .models import Models, find_models
from .polling import Policy
from .store import KeyStore
from .web import Site, WebSettings, serving

if TYPE_CHECKING:
    from .actors import RayPanel

log = logging.getLogger(__name__)

DRAIN_SECONDS = 5
ROUNDS_SECONDS = 1.0


@dataclass(frozen=True)
class Settings:
    data: Path
    listen: str
    tokens: list[str] = field(repr=False)
    background: Background = field(repr=False)
    models: Path | None = None
    ray: str | None = None
    tls: Path | None = None
    mutual_tls: bool = False
    policy: Policy = field(default_factory=Policy)
    web: WebSettings | None = None


def serve(settings: Settings, on_ready: Callable[[str, str], None]) -> None:
    """Run until SIGINT or SIGTERM. `on_ready` is given the address, with its real port, and any sign-in link."""
    with ExitStack() as stack:
        stack.enter_context(_sole_user(settings.data))
        if settings.mutual_tls and not settings.tls:
            raise Refusal("INVALID_REQUEST", "Mutual TLS needs --tls, with a folder from `facequorum certs`.")
        credentials = server_credentials(settings.tls, settings.mutual_tls) if settings.tls else None
        _check_address(settings.listen, encrypted=credentials is not None)
        site = Site(settings.web, settings.data, settings.tls, settings.mutual_tls) if settings.web else None
        if site:
            stack.enter_context(closing(site))
        models = find_models(settings.models)
        experts = recipes(settings.background, models.embedder)
        cv2.setNumThreads(1)
        threadpool_limits(1)
        stack.enter_context(ray_session(settings.ray))
        from .actors import RayPanel

        panel = RayPanel(experts, settings.background.synthetic_faces())
        panel.wait_until_up()
        engine = Engine(settings.data / "facequorum.db", panel, experts, settings.background, settings.policy)
        stack.enter_context(closing(engine))
        stack.enter_context(engine.calibrations.working())
        asyncio.run(_run(settings, credentials, site, models, engine, panel, on_ready))


async def _run(
    settings: Settings,
    credentials: grpc.ServerCredentials | None,
    site: Site | None,
    models: Models,
    engine: Engine,
    panel: "RayPanel",
    on_ready: Callable[[str, str], None],
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    detector, batcher, status = open_detector(models.detector), Batcher(engine), StatusService(engine, panel, models)
    access = Access(settings.tokens, KeyStore(engine.database))
    snapshots = Snapshots(bool(site and site.settings.keep_pictures), lambda: engine.gallery.by_id.keys())
    console = ConsoleService(engine, access, site, snapshots)
    services: list[Any] = [
        RecognitionService(engine, batcher, detector, models.detector, snapshots),
        GalleryService(engine, detector),
        CalibrationService(engine, detector),
        KeyService(access),
        console,
        status,
    ]
    server = grpc.aio.server(options=OPTIONS)
    health = add_services(server, services, access)
    try:
        port = (
            server.add_secure_port(settings.listen, credentials)
            if credentials
            else server.add_insecure_port(settings.listen)
        )
    except RuntimeError as error:
        raise Refusal("UNAVAILABLE", f"Cannot listen on {settings.listen}.") from error
    voting = asyncio.create_task(batcher.run())
    await server.start()
    web = AsyncExitStack()
    try:
        if site:
            await web.enter_async_context(serving(site, procedures(services, access), DRAIN_SECONDS))
        on_ready(f"{settings.listen.rpartition(':')[0]}:{port}", console.link(access.owner) if site else "")
        while not stop.is_set():
            for name in ("", *(service.descriptor.full_name for service in services)):
                await health.set(name, HealthCheckResponse.SERVING if status.ready else HealthCheckResponse.NOT_SERVING)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), ROUNDS_SECONDS)
            snapshots.sweep()
            await asyncio.to_thread(_make_rounds, engine, panel)
    finally:
        await health.enter_graceful_shutdown()
        await asyncio.gather(server.stop(DRAIN_SECONDS), web.aclose())
        voting.cancel()


def _make_rounds(engine: Engine, panel: "RayPanel") -> None:
    engine.tidy()
    try:
        panel.revive(engine.lock, engine.gallery.brief)
        engine.prepare()
    except Refusal as refusal:
        log.error("%s", refusal)


@contextmanager
def _sole_user(data: Path) -> Iterator[None]:
    try:
        lock = filelock.FileLock(data / "lock", mode=0o600).acquire(blocking=False)
    except filelock.Timeout:
        raise Refusal("UNAVAILABLE", f"Another server is using the data folder {data}.") from None
    with lock:
        yield


def _check_address(listen: str, encrypted: bool) -> None:
    """Refuse a bad or busy address now, and not after the experts have started."""
    try:
        parts = urlsplit(f"//{listen}")
        if not parts.hostname or parts.port is None:
            raise ValueError("it must be HOST:PORT")
        found = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_STREAM)
        if not encrypted and not all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found):
            raise ValueError(
                "faces and tokens would cross the network unencrypted. Run `facequorum certs`, and add --tls."
            )
        family, *_, address = min(found)
        socket.create_server(address, family=family).close()
    except (OSError, ValueError) as error:
        raise Refusal("UNAVAILABLE", f"Cannot listen on {listen}: {error}") from error
