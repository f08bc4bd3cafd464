"""The SDK's calibration methods, as operations."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from facequorum import vision
from facequorum.common.errors import Code
from facequorum.v1 import calibration_pb2 as pb
from facequorum.vision.pictures import is_picture

from .errors import error_for
from .finder import face_crop
from .operations import Operations
from .results import Calibration
from .steps import Steps, patiently, when_free


def _refuse(where: str, error: vision.PictureError) -> None:
    raise error_for(error.code, f"{where}: {error.message}")


def calibrate(
    client: Operations,
    source: str | Path | Iterable[vision.PictureSource],
    *,
    camera: str,
    cropped: bool = False,
    seconds: float = 180.0,
    rotation: int = 0,
    certificate: str | Path | None = None,
    on_face: Callable[[int], None] = lambda count: None,
    on_error: Callable[[str, vision.PictureError], None] = _refuse,
) -> Steps[Calibration]:
    """Begin to adapt the committee to a camera. `status` shows the progress.

    `source` is a folder, a video file, a camera that is then watched for `seconds`, or some pictures.
    `certificate` is a PEM file with the camera's own TLS certificate, or its authority's.
    `on_face` is told how many faces have been found so far. With `on_error`, a bad file does not stop the others.
    """
    from facequorum.vision import folders, footage, video  # the video decoder is slow to import

    detector = yield from patiently(client.detector())
    if isinstance(source, str | Path) and Path(source).is_dir():
        source = folders.pictures_in(Path(source), folders.SUFFIXES | video.SUFFIXES)
    if isinstance(source, str | Path):
        faces = footage.sample_footage(video.Source(str(source), rotation, certificate), detector, seconds)
    else:
        pictures: Any = [source] if is_picture(source) else source
        faces = footage.faces_of(pictures, detector, cropped, on_error)
    pieces = yield lambda: [pb.Footage(face=face_crop(f), track=track) for track, f in footage.thin(faces, on_face)]
    if not pieces:
        raise error_for(Code.NO_FACE, "No face was found in the footage.")
    begun = yield from when_free(pb.CalibrateRequest(camera=camera, footage=pieces))
    return Calibration.from_proto(begun.calibration)


def forget_calibration(client: Operations, camera: str) -> Steps[bool]:
    """Undo a camera's calibration, and erase its faces. Gives whether it had one."""
    return (yield pb.ForgetCalibrationRequest(camera=camera)).had_one


def contact_sheet(client: Operations, name: str, *, camera: str = "") -> Steps[bytes]:
    """A PNG file of a person's stills, and of the faces synthesised from them for a camera."""
    return (yield pb.GetContactSheetRequest(name=name, camera=camera)).image
