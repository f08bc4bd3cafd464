"""Reading a models folder: its `models.toml`, and the networks that it names."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from facequorum.common.errors import Code
from facequorum.experts import Embedder

from ..errors import ServiceError

_KEYS: dict[str, dict[str, Any]] = {
    "detector": {"file": str},
    "embedder": {"file": str, "mean": int | float, "scale": int | float},
}


@dataclass(frozen=True)
class Models:
    detector: bytes = b""
    """YuNet, for sides that are any multiple of 32 pixels. Empty if the built-in detector is used."""
    embedder: Embedder | None = None
    note: str = ""
    """What is missing and why, for the operator."""
    is_awaited: bool = False
    """Whether the download failed, and is worth trying again."""


def read_folder(folder: Path) -> Models:
    manifest = folder / "models.toml"
    if not folder.is_dir():
        raise ServiceError(Code.INVALID_REQUEST, f"The models folder {folder} does not exist.")
    if not manifest.exists():
        return Models(note=f"Running without pretrained networks: {folder} has no models.toml.")
    try:
        tables = tomllib.loads(manifest.read_text(encoding="utf-8-sig"))
        _check(tables)
        detector, embedder = tables.get("detector"), tables.get("embedder")
        return Models(
            _any_size(onnx.load(folder / detector["file"])) if detector else b"",
            Embedder(_inputs_only(onnx.load(folder / embedder.pop("file"))), **embedder) if embedder else None,
            "" if embedder else f"Running without the embedding expert: {manifest} names no embedder.",
        )
    except (OSError, ValueError, DecodeError) as error:
        raise ServiceError(Code.INVALID_REQUEST, f"Cannot use {manifest}: {error}") from error


def _check(tables: dict[str, Any]) -> None:
    for name, table in tables.items():
        if name not in _KEYS or not isinstance(table, dict):
            raise ValueError(f"unknown entry {name!r}; the tables are [detector] and [embedder].")
        table.pop("impostor_cosine", None)  # stored files have it, but an embedder is measured when it starts
        if unknown := table.keys() - _KEYS[name].keys():
            raise ValueError(f"unknown key {min(unknown)!r} in [{name}].")
        for key, kind in _KEYS[name].items():
            if not isinstance(table.get(key), kind):
                raise ValueError(f"[{name}] needs {key!r}, as {'text' if kind is str else 'a number'}.")


def _any_size(model: onnx.ModelProto) -> bytes:
    """YuNet's file declares 640 x 640, though its layers take any size."""
    if "kps_8" not in (output.name for output in model.graph.output):
        raise ValueError("the detector must be YuNet, version 2023mar or later.")
    height, width = model.graph.input[0].type.tensor_type.shape.dim[2:]
    height.dim_param, width.dim_param = "height", "width"
    for output in model.graph.output:
        output.type.tensor_type.shape.dim[1].dim_param = output.name
    del model.graph.value_info[:]
    return model.SerializeToString()


def _inputs_only(model: onnx.ModelProto) -> bytes:
    """Older exports list their weights among their inputs, which stops ONNX Runtime from folding them."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    sides = [dim.dim_value for value in inputs for dim in value.type.tensor_type.shape.dim[1:]]
    if len(sides) != 3 or any(side not in (0, wanted) for side, wanted in zip(sides, (3, 112, 112), strict=True)):
        raise ValueError("the embedder must have one input, of N x 3 x 112 x 112.")
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)
    return model.SerializeToString()
