"""The pretrained networks: a models folder, or the defaults from huggingface.co."""

import hashlib
import logging
import shutil
import threading
import tomllib
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import onnx
import platformdirs
from google.protobuf.message import DecodeError

from facequorum.experts import Embedder

from .errors import Refusal

log = logging.getLogger(__name__)

HUB_PATIENCE = 5.0
"""Seconds that a starting server gives the hub to answer at all."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    sha256: str


DEFAULT_FILES = (
    HubFile(
        "opencv/face_detection_yunet",
        "face_detection_yunet_2023mar.onnx",
        "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    ),
    HubFile(
        "opencv/face_recognition_sface",
        "face_recognition_sface_2021dec.onnx",
        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    ),
)
DEFAULT_MANIFEST = """\
[detector]
file = "{}"

[embedder]
file = "{}"
mean = 0.0
scale = 1.0
# OpenCV's cut for LFW pairs is 0.363, which is no measured false-match rate, so this leaves a margin.
impostor_cosine = 0.40
"""
_KEYS: dict[str, dict[str, Any]] = {
    "detector": {"file": str},
    "embedder": {"file": str, "mean": int | float, "scale": int | float, "impostor_cosine": int | float},
}


@dataclass(frozen=True)
class Models:
    detector: bytes = b""
    """YuNet, taking any multiple of 32 pixels. Empty where our spotter detects."""
    embedder: Embedder | None = None
    note: str = ""
    """What is missing and why, for the operator."""


def find_models(folder: Path | None) -> Models:
    """The models of a folder or, with none given, the defaults if they can be had. Logs what is missing."""
    models = read_folder(folder) if folder else _default_models()
    if models.note:
        log.warning("%s", models.note)
    return models


def _default_models() -> Models:
    folder = default_folder()
    if not (folder / "models.toml").exists():
        try:
            pull(folder)
        except Refusal as error:
            return Models(note=f"Running without pretrained networks. {error} See `facequorum models pull --help`.")
    return read_folder(folder)


def default_folder() -> Path:
    return platformdirs.user_cache_path("facequorum") / "models"


def read_folder(folder: Path) -> Models:
    manifest = folder / "models.toml"
    if not folder.is_dir():
        raise Refusal("INVALID_REQUEST", f"The models folder {folder} does not exist.")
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
        raise Refusal("INVALID_REQUEST", f"Cannot use {manifest}: {error}") from error


def pull(folder: Path, files: tuple[HubFile, ...] = DEFAULT_FILES) -> None:
    """Make a models folder of the default networks. Its manifest comes last, so half a download is never used."""
    _await_hub(files[-1])
    log.info("Downloading YuNet and SFace (39 MB) into %s", folder)
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        try:
            cached = Path(huggingface_hub.hf_hub_download(file.repository, file.name))
            if not _is_intact(cached, file):
                cached = Path(huggingface_hub.hf_hub_download(file.repository, file.name, force_download=True))
        except Exception as error:  # the hub's client raises its own types, its HTTP library's and OSError
            raise _hub_failure(file, error) from error
        if not _is_intact(cached, file):
            raise Refusal("UNAVAILABLE", f"{file.name} from the hub does not have the expected checksum.")
        shutil.copyfile(cached, folder / file.name)
    if not (folder / "models.toml").exists():
        (folder / "models.toml").write_text(DEFAULT_MANIFEST.format(*(file.name for file in files)))


def _is_intact(path: Path, file: HubFile) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == file.sha256


def _await_hub(file: HubFile) -> None:
    """Fail soon where there is no hub: its client retries for long, and a name look-up has no time limit at all."""
    answer = Future[object]()

    def ask() -> None:
        try:
            url = huggingface_hub.hf_hub_url(file.repository, file.name)
            answer.set_result(huggingface_hub.get_hf_file_metadata(url, timeout=HUB_PATIENCE))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        answer.result(HUB_PATIENCE)
    except Exception as error:
        raise _hub_failure(file, error) from error


def _hub_failure(file: HubFile, error: Exception) -> Refusal:
    return Refusal("UNAVAILABLE", f"The hub did not supply {file.repository} ({type(error).__name__}).")


def _check(tables: dict[str, Any]) -> None:
    for name, table in tables.items():
        if name not in _KEYS or not isinstance(table, dict):
            raise ValueError(f"unknown entry {name!r}; the tables are [detector] and [embedder].")
        if unknown := table.keys() - _KEYS[name].keys():
            raise ValueError(f"unknown key {min(unknown)!r} in [{name}].")
        for key, kind in _KEYS[name].items():
            if not isinstance(table.get(key), kind):
                raise ValueError(f"[{name}] needs {key!r}, as {'text' if kind is str else 'a number'}.")
    if not -1 < tables.get("embedder", {}).get("impostor_cosine", 0) < 1:
        raise ValueError("impostor_cosine must lie between -1 and 1.")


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
