"""The FFmpeg options that verify a camera's certificate."""

import base64
import ipaddress
import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from facequorum.common.trust import client_context

PORTS = {"rtsps": 322, "https": 443}
"""The schemes that use TLS, with their default ports."""


def ffmpeg_options(address: str, trusted: Path | None, timeout: float) -> dict[str, str]:
    """`trusted` holds the camera's own certificate, or its authority's. Without it, the system's authorities count.

    A certificate from an authority must name the host in `address`. A camera's own certificate seldom does, and need
    not: it identifies the camera by itself. FFmpeg always compares a name, so it is then given the certificate's.
    Raises `OSError` or `ValueError`, with a text that holds no part of the address.
    """
    options = {"tls_verify": "1"}
    # PyAV's wheels look for the system's authorities where Red Hat keeps them, and Python knows where they really are.
    if authorities := trusted or ssl.get_default_verify_paths().cafile:
        options["ca_file"] = str(authorities)
    if trusted:
        encoded, fields = _fetch_certificate(address, trusted, timeout)
        if base64.b64encode(encoded) in b"".join(trusted.read_bytes().split()):
            options["verifyhost"] = _name_in(fields)
    return options


def _fetch_certificate(address: str, trusted: Path, timeout: float) -> tuple[bytes, Any]:
    """The camera's certificate as DER, and its fields. Nothing is sent over this connection."""
    try:
        parts = urlsplit(address)
        endpoint = parts.hostname, parts.port or PORTS[parts.scheme]
    except ValueError:  # its text may quote part of a password
        raise ValueError("its address has no valid host and port") from None
    context = client_context(trusted)
    context.check_hostname = False
    # Old cameras have short keys and old protocols. FFmpeg decides which of those are safe for the video's connection.
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    with (
        socket.create_connection(endpoint, timeout) as plain,
        context.wrap_socket(plain, server_hostname=parts.hostname) as connection,
    ):
        return connection.getpeercert(binary_form=True) or b"", connection.getpeercert()


def _name_in(certificate: Any) -> str:
    """A name that FFmpeg will find in the certificate. It never compares an IP address with the common name."""
    names = [name for kind, name in certificate.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    subject = dict(field for fields in certificate.get("subject", ()) for field in fields)
    if (common_name := subject.get("commonName")) and not _is_ip_address(common_name):
        names.append(common_name)
    if not names:
        raise ValueError(
            "its certificate has no host name in it, so it cannot be verified. "
            "Make a new one in the camera's settings, for a name such as camera.local"
        )
    return names[0]


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
