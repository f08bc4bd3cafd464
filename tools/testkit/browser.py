"""A server's web port, reached as a script or a browser would."""

import http.client
import json
import shutil
import ssl
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
)


def web_address(server) -> str:
    return (server.data / "web-address").read_text().strip()


def fetch(url: str, body: bytes | None = None, tls: ssl.SSLContext | None = None, **headers: str):
    """The status, headers and body. In a header's name, _ stands for -."""
    parts = urlsplit(url)
    connection = (
        http.client.HTTPSConnection(parts.netloc, timeout=60, context=tls)
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, timeout=60)
    )
    try:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", parts.path or "/", body, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()
    finally:
        connection.close()


def call(address: str, token: str, rpc: str, tls: ssl.SSLContext | None = None, **request) -> dict:
    """Connect with JSON. `rpc` is like "Gallery/Forget". A refusal gives {"refused": CODE}."""
    url = f"{address}/facequorum.v1.{rpc.replace('/', 'Service/')}"
    status, headers, body = fetch(
        url, json.dumps(request).encode(), tls, authorization=f"Bearer {token}", content_type="application/json"
    )
    return json.loads(body) if status == 200 else {"refused": headers["trailer-facequorum-code"]}


@contextmanager
def chromium(*flags: str):
    """The machine's own Chromium. It can look up no name but localhost and phone.home.arpa, which is this machine."""
    names = "--host-resolver-rules=MAP phone.home.arpa 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        arguments = [*_QUIET, names, "--no-proxy-server", *flags]
        with playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments) as browser:
            yield browser
