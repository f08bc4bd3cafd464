"""Downloading the default networks from huggingface.co."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
import platformdirs

from facequorum.common.errors import Code
from facequorum.common.scratch import scratch_folder

from ..errors import ServiceError
from .download import download
from .manifest import Models, read_folder

log = logging.getLogger(__name__)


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
"""


def find_models(folder: Path | None) -> Models:
    """The models of a folder or, with none given, the defaults if they can be had. Logs what is missing."""
    models = read_folder(folder) if folder else _default_models()
    if models.note:
        log.warning("%s", models.note)
    return models


def _default_models() -> Models:
    try:
        _ensure_downloaded()
    except ServiceError as error:
        note = f"Running without pretrained networks. {error} See `facequorum models pull --help`."
        return Models(note=note, is_awaited=not huggingface_hub.constants.HF_HUB_OFFLINE)
    return read_folder(default_folder())


def download_defaults() -> Models:
    _ensure_downloaded()
    return read_folder(default_folder())


def _ensure_downloaded() -> None:
    if not (default_folder() / "models.toml").exists():
        pull(default_folder())


def default_folder() -> Path:
    return platformdirs.user_cache_path("facequorum") / "models"


def pull(folder: Path, files: tuple[HubFile, ...] = DEFAULT_FILES) -> None:
    """Makes a models folder of the default networks. The manifest is written last, so a part of one is never used."""
    try:
        for file in files:
            path = folder / file.name
            if path.exists() and _is_intact(path.read_bytes(), file):
                continue
            if not _is_intact(content := download(file.repository, file.name), file):
                raise ServiceError(Code.UNAVAILABLE, f"{file.name} from the hub does not have the expected checksum.")
            _write(path, content)
        if not (folder / "models.toml").exists():
            _write(folder / "models.toml", DEFAULT_MANIFEST.format(*(file.name for file in files)).encode())
    except OSError as error:
        raise ServiceError(Code.STORAGE, f"Cannot keep the models in {folder}: {error.strerror}.") from error


def _is_intact(content: bytes, file: HubFile) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256


def _write(path: Path, content: bytes) -> None:
    """Other processes see the whole file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as scratch:
        with (scratch / path.name).open("wb") as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
        (scratch / path.name).replace(path)
