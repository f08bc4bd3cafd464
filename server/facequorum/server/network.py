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
    """Whether the host means this machine alone."""
    try:
        return all(ipaddress.ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, None))
    except OSError:
        return False
