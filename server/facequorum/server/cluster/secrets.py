"""What the nodes of a Ray cluster share: its token, and an authority from which each makes its own certificate.

A node's address is often not known until it starts. Whoever can join Ray can run code on every node, so handing each
the authority's key gives nothing more away.
"""

import secrets
import socket
import ssl
from pathlib import Path

from cryptography import x509

from facequorum.common.errors import Code

from ..errors import ServiceError
from ..tls.authority import alternative_name, issue

_FILES = ("token", "ca.pem", "ca.key")


def make_secrets(folder: Path) -> None:
    """Writes the token and the authority, unless the folder already has them."""
    if (folder / "token").exists():
        return
    if (folder / "ca.key").exists():
        raise ServiceError(Code.INVALID_REQUEST, f"{folder} has another authority's key: choose an empty folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    issue(folder, "ca", "FaceQuorum cluster", None, x509.BasicConstraints(ca=True, path_length=0))
    (folder / "token").touch(mode=0o600)
    (folder / "token").write_text(secrets.token_hex(32))


def node_environment(folder: Path, scratch: Path) -> dict[str, str]:
    try:
        token, *_ = ((folder / name).read_text().strip() for name in _FILES)
    except OSError as error:
        raise ServiceError(
            Code.INVALID_REQUEST, f"{folder} is not a folder from `facequorum node-secrets`: {error}"
        ) from error
    return {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": token,
        "RAY_USE_TLS": "1",
        "RAY_TLS_CA_CERT": str((folder / "ca.pem").absolute()),
        "RAY_TLS_SERVER_CERT": str(scratch / "node.pem"),
        "RAY_TLS_SERVER_KEY": str(scratch / "node.key"),
    }


def check_head(folder: Path, link: socket.socket) -> None:
    """Checks the head's certificate, to give a clear error. Ray itself would say only that it cannot connect."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(folder / "ca.pem")
    context.set_alpn_protocols(["h2"])
    link.settimeout(30)
    try:
        context.wrap_socket(link, server_hostname=link.getpeername()[0]).close()
    except ssl.SSLError as error:
        raise ValueError(f"its head does not use the secrets in {folder}, or not at this address. ({error})") from error


def certify_node(folder: Path, scratch: Path, address: str) -> None:
    names = map(alternative_name, dict.fromkeys([address, "127.0.0.1", "localhost"]))
    issue(scratch, "node", "FaceQuorum node", folder, x509.SubjectAlternativeName(names))
