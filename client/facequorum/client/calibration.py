"""The SDK's calibration methods, as operations."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from facequorum import vision
from facequorum.v1 import calibration_pb2 as pb
from facequorum.vision.folders import pictures_in
from facequorum.vision.footage import SECONDS, sample_footage, thin

from .errors import error_for
from .operations import Operations, Steps, face_crop
from .results import Calibration

Watch = Callable[[int], None]


def calibrate(
    client: Operations,
    source: str | Path | Iterable[vision.PictureSource],
    *,
    camera: str,
    cropped: bool = False,
    seconds: float = SECONDS,
    rotation: int = 0,
    on_face: Watch = lambda count: None,
) -> Steps[Calibration]:
    """Begin to adapt the committee to a camera. `status` shows the progress.

    `source` is a folder, a video file, a camera that is then watched for `seconds`, or some pictures.
    `on_face` is told how many faces have been found so far.
    """
    detector = yield from client.detector()
    if isinstance(source, str | Path) and not Path(source).is_dir():
        from facequorum.vision.video import Source

        faces = sample_footage(Source(str(source), rotation), detector, seconds)
    else:
        faces = _in_pictures(pictures_in(Path(source)) if isinstance(source, str | Path) else source, detector, cropped)
    if not (footage := (yield partial(_gather, faces, on_face))):
        raise error_for("NO_FACE", "No face was found in the footage.")
    return Calibration.from_proto((yield pb.CalibrateRequest(camera=camera, footage=footage)).calibration)


def forget_calibration(client: Operations, camera: str) -> Steps[bool]:
    """Undo a camera's calibration, and erase its faces. Gives whether it had one."""
    return (yield pb.ForgetCalibrationRequest(camera=camera)).had_one


def contact_sheet(client: Operations, name: str, *, camera: str = "") -> Steps[bytes]:
    """A PNG file of a person's stills, and of the faces synthesised from them for a camera."""
    return (yield pb.GetContactSheetRequest(name=name, camera=camera)).image


def _in_pictures(
    pictures: Iterable[vision.PictureSource], detector: vision.Detector, cropped: bool
) -> Iterator[tuple[int, vision.Face]]:
    for picture in pictures:
        try:
            yield from ((0, face) for face in vision.find_faces(vision.load(picture), detector, cropped))
        except vision.PictureError as error:
            where = f"{picture}: " if isinstance(picture, str | Path) else ""
            raise error_for(error.code, where + error.message) from None


def _gather(faces: Iterator[tuple[int, vision.Face]], on_face: Watch) -> list[pb.Footage]:
    return [pb.Footage(face=face_crop(face), track=track) for track, face in thin(faces, on_face)]
