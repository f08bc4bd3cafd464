"""Downloading the default networks from huggingface.co."""

import hashlib
import logging
import shutil
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
import platformdirs

from facequorum.common.errors import Code

from ..errors import ServiceError
from .manifest import Models, read_folder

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
            raise ServiceError(Code.UNAVAILABLE, f"{file.name} from the hub does not have the expected checksum.")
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


def _hub_failure(file: HubFile, error: Exception) -> ServiceError:
    return ServiceError(Code.UNAVAILABLE, f"The hub did not supply {file.repository} ({type(error).__name__}).")
