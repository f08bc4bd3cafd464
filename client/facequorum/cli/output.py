"""Tables and progress for people, JSON Lines for programs."""

import json
import logging
import sys
import time
import traceback
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import click

T = TypeVar("T")

_SERVER_EXTRAS = {"alembic", "filelock", "grpc_health", "huggingface_hub", "onnx", "ray", "scipy", "sklearn"}
_SERVER_EXTRAS |= {"cryptography", "grpc_reflection", "matplotlib", "psutil", "sqlalchemy", "threadpoolctl"}
_SERVER_EXTRAS |= {"prometheus_client", "psycopg"}


def emit(record: Any) -> None:
    print(json.dumps(record, default=vars), flush=True)


def error_record(error: Any) -> dict[str, str] | None:
    return error and {"code": error.code, "message": error.message}


def plain(text: object) -> str:
    """Escapes the characters in a name that could control a terminal, reorder its line, or pass unseen."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs") and c not in "\n\u200c\u200d" else c
        for c in str(text)
    )


def say(text: str, err: bool = False) -> None:
    click.echo(plain(text), err=err)


def when(moment: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment)) if moment else ""


def announce(text: str, log_format: str) -> None:
    """Print a server's message, or log it if the log is JSON, since plain text would break that stream."""
    if log_format == "json":
        logging.getLogger("facequorum").info("%s", text)
    else:
        say(text)


def table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None, width: int = 1000
) -> None:
    """Cells are folded to fit the terminal, and `width`."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    if title:
        say(title)
    columns = (Column(header, overflow="fold") for header in headers)
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=min(Console().width, width) if sys.stdout.isatty() else width).print(grid)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """A bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, total, description=description)


def explain(error: Exception) -> tuple[str, str]:
    if hasattr(error, "code") and hasattr(error, "message"):
        return error.code, error.message
    if isinstance(error, ModuleNotFoundError) and error.name in _SERVER_EXTRAS:
        return "NOT_INSTALLED", "This command needs the server's packages: install facequorum with its [server] extra."
    if isinstance(error, OSError):
        return "STORAGE", str(error)
    traceback.print_exception(error)
    return "INTERNAL", f"Unexpected {type(error).__name__}: {error}"


def report_error(code: str, message: str) -> None:
    if "--json" in sys.argv:
        emit({"error": {"code": code, "message": message}})
    say(f"Error: {message}", err=True)


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("facequorum").setLevel(logging.INFO)
