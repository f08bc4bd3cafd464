"""Options that several commands share."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from facequorum.client import Unavailable
from facequorum.common.errors import Code

if TYPE_CHECKING:
    from facequorum.client import Client

T = TypeVar("T")
R = TypeVar("R")

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
GATES = click.Choice(["network", "static", "counted"])
LIVENESS_MODES = click.Choice(["off", "report", "refuse", "require"])
RATE = click.FloatRange(1e-9, 0.5)


def setting(name: str, **attributes: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """An option that also reads FACEQUORUM_<NAME>."""
    variable = "FACEQUORUM_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_envvar=True, show_default=True, **attributes)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
cropped = click.option("--cropped", is_flag=True, help="Each picture is already one tight face.")
camera = click.option("--camera", default="", metavar="NAME", help="The camera, which has its own feedback.")
liveness = click.option(
    "--liveness",
    type=LIVENESS_MODES,
    help="Check that faces are live: `report` it, `refuse` a spoof, or `require` a live face.  [default: off]",
)
certificate = click.option(
    "--certificate", type=FILE, help="For rtsps:// and https://: the camera's own certificate, or its authority's."
)
data = setting("--data", type=FOLDER, metavar="DIR", help="The server's data folder.")
database = setting("--database", metavar="URL", help="PostgreSQL, in place of the SQLite file in the data folder.")
monitor = setting("--monitor-listen", metavar="HOST:PORT", help="Serve /metrics, /healthz and /readyz, in plain HTTP.")
log_format = setting("--log-format", type=click.Choice(["text", "json"]), default="text", help="For standard error.")


def connected(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `connect`, which makes a client from the options that say where the server is."""

    @setting("--server", metavar="HOST:PORT", help="By default, the server on this machine.")
    @setting("--token", help="By default, the one in the local server's data folder.")
    @setting("--tls", type=FOLDER, metavar="DIR", help="A device's folder from `facequorum certs`.")
    @data
    @as_json
    @wraps(command)
    def wrapper(server: str | None, token: str | None, tls: Path | None, data: Path | None, **options: Any) -> Any:
        from facequorum.client import Client

        return command(partial(Client, server=server, token=token, data=data, tls=tls), **options)

    return wrapper


def check_camera(client: "Client", name: str) -> None:
    """Report a bad camera name or an unreachable server before any long work. A busy server is no reason to stop."""
    try:
        client.status(camera=name)
    except Unavailable as error:
        if error.code != Code.OVERLOADED:
            raise


def overlapped(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map`, on a few items at once, so that decoding here overlaps voting on the server."""
    import cv2

    cv2.setNumThreads(1)
    with ThreadPoolExecutor(threads) as pool:
        running = deque[Future[R]]()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
