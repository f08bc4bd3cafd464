"""The command that opens the web console, and what `serve` needs to show it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from facequorum.client import local

from . import options
from .options import setting

FILES = Path(__file__).parents[1] / "web"
TIMEOUT = 30.0


def show_link(link: str) -> None:
    click.echo(f"Open the console at {link}")  # never wrapped, so that a terminal can follow it
    click.echo("That link signs you in once, within an hour. `facequorum console` prints another.")


@contextmanager
def announced(data: Path, link: str) -> Iterator[None]:
    """While the block runs, the data folder gives the console's address, without the link's code."""
    note = data / "web-address"
    note.write_text(link.partition("/#")[0] + "\n", encoding="utf-8")
    try:
        yield
    finally:
        note.unlink(missing_ok=True)


@click.command()
@setting("--server", metavar="HOST:PORT", help="By default, the server on this machine.")
@setting("--token", help="An admin's. By default, the one in the local server's data folder.")
@setting("--tls", type=options.FOLDER, metavar="DIR", help="A device's folder from `facequorum certs`.")
@options.data
def console(server: str | None, token: str | None, tls: Path | None, data: Path | None) -> None:
    """Print a link that signs a browser in to the web console. It works once, within an hour."""
    import grpc

    from facequorum.client.wire import Wire
    from facequorum.v1 import console_pb2

    wire = Wire(grpc, local.Target.find(server, token, data, tls))
    try:
        with wire.channel:
            click.echo(wire.call(console_pb2.CreateSignInLinkRequest(), TIMEOUT).link)
    except grpc.RpcError as error:
        raise wire.explain(error, TIMEOUT) from None
