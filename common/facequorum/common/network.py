"""Hosts and ports."""

import ipaddress
import socket
from urllib.parse import urlsplit


def host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.port is None:
        raise ValueError("it must be HOST:PORT")
    return parts.hostname, parts.port


def is_loopback(host: str) -> bool:
    """Whether the host is `localhost` or a loopback address. No name is looked up."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def resolves_to_loopback(host: str) -> bool:
    """Whether every address of the host is a loopback address."""
    try:
        return all(is_loopback(str(found[4][0])) for found in socket.getaddrinfo(host, None))
    except OSError:
        return False
