"""Commands that make a Ray cluster: node, node-secrets."""

from pathlib import Path

import click

from . import options
from .options import setting
from .output import announce, say


@click.command()
@setting("--head", metavar="HOST:PORT", help="Start a cluster, at an address by which its other nodes reach this one.")
@setting("--join", metavar="HOST:PORT", help="Join the cluster whose head is there.")
@setting("--ray-secrets", type=options.FOLDER, required=True, metavar="DIR", help="From `facequorum node-secrets`.")
@setting("--cores", type=click.IntRange(0), help="How many to offer to the experts. By default, all.")
@options.monitor
@options.log_format
def node(
    head: str | None,
    join: str | None,
    ray_secrets: Path,
    cores: int | None,
    monitor_listen: str | None,
    log_format: str,
) -> None:
    """Run one node of a Ray cluster for `serve --ray`, until Ctrl-C or SIGTERM.

    Unlike `ray start`, it always encrypts, spills no face to disk, and asks no cloud's metadata address anything.
    """
    from facequorum.server.app.logs import log_as
    from facequorum.server.app.node import run_node

    if not (address := head or join) or (head and join):
        raise click.UsageError("Give either --head or --join.")
    log_as(log_format)

    def on_ready(head_address: str) -> None:
        announce(f"This node is in the cluster whose head is at {head_address}", log_format)

    run_node(address, ray_secrets, bool(head), cores, monitor_listen, on_ready)


@click.command("node-secrets")
@click.argument("folder", type=options.FOLDER)
def node_secrets(folder: Path) -> None:
    """Make a Ray cluster's token and certificate authority. Whoever has FOLDER can run code on every node."""
    from facequorum.server.cluster.secrets import make_secrets

    make_secrets(folder)
    say(f"Copy {folder} to each node and gateway, and give it there as --ray-secrets.")


COMMANDS = [node, node_secrets]
