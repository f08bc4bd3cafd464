"""Downloading the default networks from huggingface.co."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import huggingface_hub
import platformdirs

from facequorum.common.errors import Code
from facequorum.common.scratch import scratch_folder

from ..errors import ServiceError
from .download import download
from .manifest import Models, read_folder, read_manifest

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
LIVENESS_FILES = {
    HubFile(
        "yakhyo/uniface-weights",
        "minifasnet_v2.onnx",
        "b32929adc2d9c34b9486f8c4c7bc97c1b69bc0ea9befefc380e4faae4e463907",
    ): 2.7,
    HubFile(
        "yakhyo/uniface-weights",
        "minifasnet_v1se.onnx",
        "ebab7f90c7833fbccd46d3a555410e78d969db5438e169b6524be444862b3676",
    ): 4.0,
}
"""Each with its context."""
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
    models = read_folder(folder) if folder else default_models()
    if models.note:
        log.warning("%s", models.note)
    return models


def default_models() -> Models:
    """As many of the defaults as can be had. The liveness networks come last, so that their failure costs no other."""
    folder = default_folder()
    try:
        if not (folder / "models.toml").exists():
            pull(folder)
    except ServiceError as error:
        return _lacking(Models(), "Running without pretrained networks.", error)
    try:
        pull_liveness(folder)
    except ServiceError as error:
        return _lacking(read_folder(folder), "A liveness network is missing.", error)
    return read_folder(folder)


def _lacking(models: Models, what: str, error: ServiceError) -> Models:
    note = f"{what} {error} See `facequorum models pull --help`."
    return replace(models, note=note, is_awaited=not huggingface_hub.constants.HF_HUB_OFFLINE)


def default_folder() -> Path:
    return platformdirs.user_cache_path("facequorum") / "models"


def pull(folder: Path, files: tuple[HubFile, ...] = DEFAULT_FILES) -> None:
    """Makes a models folder of a detector and an embedder. The manifest is written last, so no part is used alone."""
    with _folder_errors(folder):
        for file in files:
            _fetch(folder, file)
        if not (folder / "models.toml").exists():
            _write(folder / "models.toml", DEFAULT_MANIFEST.format(*(file.name for file in files)).encode())


def pull_liveness(folder: Path, files: dict[HubFile, float] = LIVENESS_FILES) -> None:
    """Adds the liveness networks that a models folder lacks, unless its manifest names some of the user's own."""
    manifest = folder / "models.toml"
    with _folder_errors(folder):
        for file, context in files.items():
            if not _liveness_files(manifest) <= {each.name for each in files}:
                return
            _fetch(folder, file)
            if file.name not in _liveness_files(manifest):
                table = f'\n[[liveness]]\nfile = "{file.name}"\ncontext = {context}\n'
                _write(manifest, manifest.read_bytes() + table.encode())


def _liveness_files(manifest: Path) -> set[str]:
    return {table["file"] for table in read_manifest(manifest).get("liveness", ())}


@contextmanager
def _folder_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ServiceError(Code.STORAGE, f"Cannot keep the models in {folder}: {error.strerror}.") from error
    except ValueError as error:
        raise ServiceError(Code.INVALID_REQUEST, f"Cannot use {folder / 'models.toml'}: {error}") from error


def _fetch(folder: Path, file: HubFile) -> None:
    path = folder / file.name
    if path.exists() and _is_intact(path.read_bytes(), file):
        return
    if not _is_intact(content := download(file.repository, file.name), file):
        raise ServiceError(Code.UNAVAILABLE, f"{file.name} from the hub does not have the expected checksum.")
    _write(path, content)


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
