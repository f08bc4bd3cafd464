"""The port for probes and Prometheus: /healthz, /readyz and /metrics. It is plain HTTP, and shows no personal data."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import MetricsHandler

from facequorum.common.errors import Code
from facequorum.common.network import host_and_port

from ..errors import ServiceError


class HealthServer:
    """Reports live but not ready until the caller replaces `live` and `ready`."""

    def __init__(self) -> None:
        self.live: Callable[[], bool] = lambda: True
        self.ready: Callable[[], bool] = lambda: False

    @contextmanager
    def serving(self, address: str) -> Iterator[None]:
        health = self

        class Handler(MetricsHandler):
            timeout = 10

            def do_GET(self) -> None:
                path = self.path.partition("?")[0]
                if path == "/metrics":
                    return super().do_GET()
                check = {"/healthz": health.live, "/readyz": health.ready}.get(path)
                self.send_response(404 if not check else 200 if check() else 503)
                self.end_headers()

        class Server(ThreadingHTTPServer):
            address_family = socket.AF_INET6 if address.startswith("[") else socket.AF_INET

            def handle_error(self, *_: Any) -> None:
                """A probe that hangs up is not worth a traceback."""

        try:
            server = Server(host_and_port(address), Handler)
        except (OSError, ValueError) as error:
            raise ServiceError(Code.UNAVAILABLE, f"Cannot serve the metrics on {address}: {error}") from error
        with server:
            threading.Thread(target=server.serve_forever, name="monitor", daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()
