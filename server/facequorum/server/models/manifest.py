"""Reading a models folder: its `models.toml`, and the networks that it names."""

import hashlib
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from facequorum.common.errors import Code
from facequorum.experts import Embedder
from facequorum.experts.methods.prelu import replace_prelu
from facequorum.vision.liveness import LivenessNetwork
from facequorum.vision.liveness.minifasnet import SIDE

from ..errors import ServiceError

_KEYS: dict[str, dict[str, Any]] = {
    "detector": {"file": str},
    "embedder": {"file": str, "mean": int | float, "scale": int | float},
    "liveness": {"file": str, "context": int | float},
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
    liveness: tuple[LivenessNetwork, ...] = ()

    @cached_property
    def liveness_version(self) -> str:
        """Empty if there are no liveness networks."""
        parts = [hashlib.sha256(network.model).hexdigest()[:16] + f"@{network.context}" for network in self.liveness]
        return " ".join(parts)


def read_folder(folder: Path) -> Models:
    manifest = folder / "models.toml"
    if not folder.is_dir():
        raise ServiceError(Code.INVALID_REQUEST, f"The models folder {folder} does not exist.")
    if not manifest.exists():
        return Models(note=f"Running without pretrained networks: {folder} has no models.toml.")
    try:
        tables = read_manifest(manifest)
        detector, embedder = tables.get("detector"), tables.get("embedder")
        return Models(
            _any_size(onnx.load(folder / detector["file"])) if detector else b"",
            Embedder(_inputs_only(onnx.load(folder / embedder.pop("file"))), **embedder) if embedder else None,
            "" if embedder else f"Running without the embedding expert: {manifest} names no embedder.",
            liveness=tuple(_liveness_network(folder, **table) for table in tables.get("liveness", ())),
        )
    except (OSError, ValueError, DecodeError) as error:
        raise ServiceError(Code.INVALID_REQUEST, f"Cannot use {manifest}: {error}") from error


def read_manifest(manifest: Path) -> dict[str, Any]:
    """Its tables. Raises `ValueError` if one is wrong."""
    tables = tomllib.loads(manifest.read_text(encoding="utf-8-sig"))
    for name, entry in tables.items():
        own = entry if name == "liveness" else [entry]
        if name not in _KEYS or not isinstance(own, list) or not all(isinstance(table, dict) for table in own):
            raise ValueError(f"unknown entry {name!r}; the tables are [detector], [embedder] and [[liveness]].")
        for table in own:
            _check(name, table)
    return tables


def _check(name: str, table: dict[str, Any]) -> None:
    table.pop("impostor_cosine", None)  # stored files have it, but an embedder is measured when it starts
    if unknown := table.keys() - _KEYS[name].keys():
        raise ValueError(f"unknown key {min(unknown)!r} in [{name}].")
    for key, kind in _KEYS[name].items():
        if not isinstance(table.get(key), kind):
            raise ValueError(f"[{name}] needs {key!r}, as {'text' if kind is str else 'a number'}.")


def _liveness_network(folder: Path, file: str, context: float) -> LivenessNetwork:
    model = onnx.load(folder / file)
    ends = (*model.graph.input, *model.graph.output)
    if [[dim.dim_value for dim in end.type.tensor_type.shape.dim[1:]] for end in ends] != [[3, SIDE, SIDE], [3]]:
        raise ValueError(f"{file} must be a MiniFASNet, from N x 3 x {SIDE} x {SIDE} to N x 3.")
    if not 1 <= context <= 10:
        raise ValueError("'context' in [[liveness]] must be from 1 to 10.")
    replace_prelu(model)
    return LivenessNetwork(model.SerializeToString(), context)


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
