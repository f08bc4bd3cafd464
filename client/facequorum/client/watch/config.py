"""Several cameras and their sinks, from a TOML file."""

import inspect
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from facequorum.common.errors import Code
from facequorum.vision.video import Source

from ..errors import FaceQuorumError, error_for
from .cameras import Camera
from .mqtt import Mqtt
from .sinks import JsonLines, Sink, Webhook

T = TypeVar("T")

_SINKS: dict[str, Callable[..., Sink]] = {"webhook": Webhook, "mqtt": Mqtt, "log": JsonLines}
_PATHS = ("source", "draw", "path", "tls", "ca", "certificate")


@dataclass(frozen=True)
class Config:
    cameras: list[Camera]
    sinks: list[Sink] = field(default_factory=list)
    connection: dict[str, Any] = field(default_factory=dict, repr=False)
    """Any of `server`, `token` and `tls`."""


def read_config(path: Path) -> Config:
    """Relative paths in the file are relative to it. An error names keys and never values, which may be secret."""
    try:
        top = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        cameras = [_build(Camera, "camera", table, path) for table in _tables(top, "camera")]
        sinks = [_build(kind, name, table, path) for name, kind in _SINKS.items() for table in _tables(top, name)]
        connection = _build(_connection, "the top level", top, path)
        if not cameras:
            raise ValueError("it has no [[camera]].")
    except UnicodeDecodeError:
        raise error_for(Code.INVALID_REQUEST, f"{path}: save it as UTF-8.") from None
    except (OSError, ValueError, FaceQuorumError) as error:
        raise error_for(Code.INVALID_REQUEST, f"{path}: {error}") from None
    return Config(cameras, sinks, connection)


def _connection(server: str = "", token: str = "", tls: str = "") -> dict[str, str]:
    return {key: value for key, value in {"server": server, "token": token, "tls": tls}.items() if value}


def _tables(top: dict[str, Any], name: str) -> list[dict[str, Any]]:
    found = top.pop(name, [])
    tables = found if isinstance(found, list) else [found]
    if not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"{name} must be a table, [[{name}]].")
    return tables


def _build(make: Callable[..., T], where: str, table: dict[str, Any], file: Path) -> T:
    parameters = inspect.signature(make).parameters
    for key, value in table.items():
        if key not in parameters:
            raise ValueError(f"unknown key {key!r} in {where}. The keys there are {', '.join(parameters)}.")
        if parameters[key].annotation is str and not isinstance(value, str):
            raise ValueError(f"{key} in {where} must be text, in quotes.")
        if key in _PATHS and value and not (key == "source" and Source(str(value)).is_live):
            table[key] = str(file.parent / Path(str(value)).expanduser())
    if missing := [key for key, p in parameters.items() if p.default is p.empty and key not in table]:
        raise ValueError(f"{where} needs {missing[0]!r}.")
    return make(**table)
