"""Where the console is: its socket, the names that it answers to, and its certificate."""

import ipaddress
import logging
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from facequorum.common.errors import Code
from facequorum.common.network import is_loopback

from ..errors import ServiceError
from ..tls.authority import names_in, own_names
from ..tls.console import HomeAuthority

log = logging.getLogger(__name__)

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 50580


@dataclass(frozen=True)
class WebSettings:
    files: Path
    listen: str | None = None
    """None for the default port or, if that is busy, any."""
    hosts: Sequence[str] = ()
    """Other names by which browsers reach it, each with a port if that differs."""
    keep_pictures: bool = False


class ConsoleEndpoint:
    """Plain HTTP on loopback, where browsers give the camera without HTTPS. Anywhere else, HTTPS alone."""

    def __init__(self, settings: WebSettings, data: Path, tls: Path | None = None, mutual: bool = False) -> None:
        self.settings = settings
        try:
            self._given = [_split(host) for host in settings.hosts]
            self._host, self.socket = _listen(settings.listen)
        except (OSError, ValueError) as error:
            raise ServiceError(
                Code.UNAVAILABLE, f"Cannot serve the console on {settings.listen or DEFAULT_HOST}: {error}"
            ) from error
        bound, self._port = self.socket.getsockname()[:2]
        self._everywhere = ipaddress.ip_address(bound).is_unspecified
        self._names = [str(host.hostname) for host in self._given] + [self._host] * (not self._everywhere)
        self.tls: ssl.SSLContext | None = None
        self.authority: HomeAuthority | None = None
        if is_loopback(bound):
            return
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if tls and mutual:
            self.tls.verify_mode = ssl.CERT_REQUIRED
            self.tls.load_verify_locations(tls / "ca.pem")
        if tls and not HomeAuthority.should_replace(tls):
            self.tls.load_cert_chain(tls / "server.pem", tls / "server.key")
            self._names[len(self._given) : len(self._given)] = names_in(tls / "server.pem")
        else:
            self.authority = HomeAuthority(data / "web-tls", self._names)
            self.tls.load_cert_chain(*self.authority.reissue())

    @property
    def address(self) -> str:
        """For a browser on this machine."""
        if self.tls and not self.authority:
            return self.phone_addresses[0]
        return self._url("https" if self.tls else "http", "localhost" if self._everywhere else self._host, self._port)

    @property
    def phone_addresses(self) -> list[str]:
        """On loopback, a host that was given can only be a proxy, which has its own port and certificate."""
        ports = {str(host.hostname): host.port for host in self._given}
        if not self.tls:
            return [self._url("https", name, port) for name, port in ports.items()]
        found = self.authority.names() if self.authority and self._everywhere else self._names
        names = [name for name in found if not is_loopback(name) and "*" not in name] or ["localhost"]
        return [self._url("https", name, ports.get(name) or self._port) for name in dict.fromkeys(names)]

    @property
    def authority_fingerprint(self) -> str:
        return self.authority.fingerprint if self.authority else ""

    def answers_to(self, host: str) -> bool:
        """Guards against DNS rebinding, which needs the attacker's own name, so any IP address is accepted."""
        try:
            name = str(_split(host).hostname)
        except ValueError:
            return False
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name))
        if name == "localhost" or any(fnmatch(name, known) for known in self._names):
            return True
        return self.authority is not None and name in own_names()

    def renew(self) -> None:
        """New connections get a new certificate when the machine's addresses change, and before the old one ends."""
        try:
            if self.tls and self.authority and self.authority.is_stale():
                self.tls.load_cert_chain(*self.authority.reissue())
        except OSError as error:
            log.warning("Cannot renew the console's certificate: %s", error)

    def close(self) -> None:
        self.socket.close()

    @staticmethod
    def _url(scheme: str, host: str, port: int | None) -> str:
        return f"{scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}"


def _listen(address: str | None) -> tuple[str, socket.socket]:
    if address is None:
        with suppress(OSError):
            return DEFAULT_HOST, socket.create_server((DEFAULT_HOST, DEFAULT_PORT))
        return DEFAULT_HOST, socket.create_server((DEFAULT_HOST, 0))
    if (parts := _split(address)).port is None:
        raise ValueError("it must be HOST:PORT, or off")
    family, *_, found = min(socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_STREAM))
    return str(parts.hostname), socket.create_server(found, family=family)


def _split(host: str) -> SplitResult:
    parts = urlsplit(f"//{host}")
    if not parts.hostname or parts.netloc != host or "@" in host or (parts.port or 0) < 0:  # reading a bad port raises
        raise ValueError(f"{host!r} is not a host's name or address, with or without a port")
    return parts
