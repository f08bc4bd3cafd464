"""Commands that let devices in: certs, keys."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facequorum.client import local

from . import options
from .gallery import Connect
from .output import emit, say, table

if TYPE_CHECKING:
    from facequorum.client import Key


@click.command()
@click.argument("folder", type=options.FOLDER, required=False)
@click.option("--host", multiple=True, help="A name or address by which devices reach the server, beside its own.")
@click.option("--device", multiple=True, metavar="NAME", help="Make FOLDER/devices/NAME, to copy to that device.")
@options.data
def certs(folder: Path | None, host: tuple[str], device: tuple[str], data: Path | None) -> None:
    """Make a certificate authority, and certificates for the server and for devices.

    FOLDER is `tls` in the data folder by default. Run it again to add devices or hosts.
    """
    from facequorum.server.tls.authority import make_certificates

    if folder is None:
        local.admin_token(data := data or local.default_data())
        folder = data / "tls"
    say(f"The server's certificate is for {', '.join(make_certificates(folder, host, device))}.")
    say(f"Start it with: facequorum serve --listen 0.0.0.0:50551 --tls {folder} --mutual-tls")
    for name in device:
        say(f"Copy {folder / 'devices' / name} to {name}, and give it there as --tls.")


@click.group()
def keys() -> None:
    """Each device's key."""


@keys.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["device", "enroller", "admin"]),
    default="device",
    show_default=True,
    help="A device recognises and gives feedback on its own decisions. An enroller also enrols.",
)
@click.option("--liveness", type=options.LIVENESS_MODES, help="Hold the key to at least this liveness mode.")
@options.connected
def add(connect: Connect, name: str, role: Any, liveness: Any, as_json: bool) -> None:
    """Make a key, and print its token. It cannot be shown again."""
    with connect() as client:
        token = client.add_key(name, role, liveness=liveness)
    if as_json:
        emit({"name": name, "role": role, "token": token})
    else:
        say(token)


@keys.command("liveness")
@click.argument("name")
@click.argument("mode", type=options.LIVENESS_MODES, required=False)
@options.connected
def fix_liveness(connect: Connect, name: str, mode: Any, as_json: bool) -> None:
    """Hold a key to at least this liveness mode. Without one, its device chooses."""
    with connect() as client:
        _show([client.set_key_liveness(name, mode)], as_json)


@keys.command("list")
@options.connected
def list_keys(connect: Connect, as_json: bool) -> None:
    """List the keys."""
    with connect() as client:
        _show(client.list_keys(), as_json)


def _show(found: list["Key"], as_json: bool) -> None:
    if as_json:
        for key in found:
            emit(asdict(key))
    else:
        rows = [(key.name, key.role, time.ctime(key.created), key.liveness or "") for key in found]
        table(["Name", "Role", "Made", "Liveness"], rows)


@keys.command()
@click.argument("name")
@options.connected
def revoke(connect: Connect, name: str, as_json: bool) -> None:
    """End a key at once, open streams included."""
    with connect() as client:
        client.revoke_key(name)
    if as_json:
        emit({"name": name})
    else:
        say(f"Revoked {name}.")


COMMANDS = [certs, keys]
