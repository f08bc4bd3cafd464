"""How a client finds a server on its own machine: the files that `serve` leaves for it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from facequorum.common.network import is_loopback

DEFAULT_ADDRESS = "127.0.0.1:50551"


def default_data() -> Path:
    return Path(os.environ.get("FACEQUORUM_DATA") or platformdirs.user_data_path("facequorum"))


def admin_token(data: Path) -> str:
    """Make the data folder and its token, unless they exist."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = data / "admin.token"
    if not _read(path):
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(32) + "\n")
    return _read(path)


@contextmanager
def announced(data: Path, address: str, tls: Path | None) -> Iterator[None]:
    """While the block runs, files tell local clients the server's address and certificates, and its port's folder."""
    host, _, port = address.rpartition(":")
    notes = {
        data / "tls-folder": str(tls.resolve()) if tls else "",
        _port_file(port): str(data.resolve()),
        data / "address": f"127.0.0.1:{port}" if host in ("0.0.0.0", "[::]") else address,
    }
    for path, text in notes.items():
        with suppress(OSError):  # a service account may have no home
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n", encoding="utf-8")
    try:
        yield
    finally:
        for path in notes:
            with suppress(OSError):
                path.unlink()


@dataclass(frozen=True)
class Target:
    address: str
    token: str = field(repr=False)
    tls: Path | None = None

    @classmethod
    def find(cls, server: str | None, token: str | None, data: Path | None, tls: Path | None = None) -> "Target":
        """What is not given comes from the environment, then from the local server's files."""
        data = data or default_data()
        local = _read(data / "address")
        address = server or os.environ.get("FACEQUORUM_SERVER") or local or DEFAULT_ADDRESS
        host, _, port = address.rpartition(":")
        if address != local and is_loopback(host) and port.isdigit():
            data = Path(_read(_port_file(port)) or data)
        # The admin's token is never sent to another machine unless the user gives it.
        is_local = address == local or is_loopback(host)
        token = token or os.environ.get("FACEQUORUM_TOKEN") or (_read(data / "admin.token") if is_local else "")
        folder = tls or os.environ.get("FACEQUORUM_TLS") or (_read(data / "tls-folder") if is_local else "")
        return cls(address, token.strip(), Path(folder) if folder else None)

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.address.rpartition(":")[0])


def _port_file(port: str) -> Path:
    return platformdirs.user_state_path("facequorum") / "servers" / port


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8").strip()
    except OSError:
        return ""
