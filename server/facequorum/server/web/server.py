"""The HTTP server, which lets only the console's own pages talk to it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import uvicorn

from ..gateway.calls import Procedure
from .connect import Connect
from .endpoint import ConsoleEndpoint

RENEWAL_SECONDS = 60.0
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; media-src blob:; "
    "connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "permissions-policy": "camera=(self), microphone=(), geolocation=()",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_TYPES = {  # not from `mimetypes`, which believes whatever the machine's registry says
    "html": "text/html; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "svg": "image/svg+xml",
    "png": "image/png",
    "webmanifest": "application/manifest+json",
    "pem": "application/x-x509-ca-cert",
}


class ConsoleApp:
    """The ASGI application."""

    def __init__(self, endpoint: ConsoleEndpoint, procedures: Sequence[Procedure]) -> None:
        self._endpoint, self._connect = endpoint, Connect(procedures)
        folder = endpoint.settings.files
        self._files = {f"/{p.relative_to(folder).as_posix()}": p for p in folder.rglob("*") if p.suffix[1:] in _TYPES}
        self._files["/"] = folder / "index.html"
        if endpoint.authority:
            self._files["/facequorum.crt"] = endpoint.authority.certificate

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1").lower() for name, value in scope["headers"]}
        host = headers.get("host", "")
        if not self._endpoint.answers_to(host):
            await _answer(send, 403, b"This server does not go by that name. If it should, give it as --web-host.\n")
        elif headers.get("origin", f"https://{host}") not in (f"{scope['scheme']}://{host}", f"https://{host}"):
            await _answer(send, 403, b"Other sites may not call this server.\n")
        elif scope["method"] == "POST":
            await self._connect(scope, receive, send)
        elif scope["method"] in ("GET", "HEAD") and (path := self._files.get(scope["path"])):
            await _answer(send, 200, path.read_bytes(), _TYPES[path.suffix[1:]])
        else:
            await _answer(send, 404, b"There is nothing here.\n")


@asynccontextmanager
async def serving(
    endpoint: ConsoleEndpoint, procedures: Sequence[Procedure], drain_seconds: int
) -> AsyncIterator[None]:
    """Serves on the running loop while the block runs."""
    config = uvicorn.Config(
        ConsoleApp(endpoint, procedures),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        headers=list(_HEADERS.items()),
        timeout_graceful_shutdown=drain_seconds,
    )
    config.load()
    config.ssl = endpoint.tls
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext  # type: ignore[method-assign,assignment]  # `serve` handles them
    running, renewing = (
        asyncio.create_task(server.serve([endpoint.socket])),
        asyncio.create_task(_keep_renewed(endpoint)),
    )
    try:
        yield
    finally:
        renewing.cancel()
        server.should_exit = True
        await running


async def _keep_renewed(endpoint: ConsoleEndpoint) -> None:
    while endpoint.authority:
        await asyncio.sleep(RENEWAL_SECONDS)
        endpoint.renew()


async def _answer(send: Any, status: int, body: bytes, kind: str = "text/plain") -> None:
    headers = [(b"content-type", kind.encode()), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
