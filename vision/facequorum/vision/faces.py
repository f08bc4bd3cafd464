"""A picture to its aligned faces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from facequorum.common.errors import Code
from facequorum.vision.detectors import Detection, Detector
from facequorum.vision.errors import PictureError
from facequorum.vision.geometry import FACE_CENTRE, FACE_WIDTH, Array, Box, Similarity, warp
from facequorum.vision.noise import DETECTED, WHOLE_PICTURE, is_noise
from facequorum.vision.pictures import Picture
from facequorum.vision.refiner import LandmarkResult, refine

FACE_HEIGHT = 108.0
TRUSTED = 0.9
"""Below this faceness, the detector's alignment is likelier to be right than the refiner's."""
MAX_FACES = 256
DETAILED = 60
"""The width from which a face loses nothing that the experts use, in pixels."""
DOMINANCE = 2.0
"""How many times more prominent than any other a face must be, to count as a photo's subject."""


@dataclass(frozen=True)
class Face:
    crop: Array
    """Aligned RGB, 128 x 128."""
    box: Box
    """In the upright picture, at its full size."""
    size: float
    """The face's width in that picture's pixels."""
    prominence: float
    """Larger for a face that is large and central."""
    to_crop: Similarity


def find_faces(picture: Picture, detector: Detector, cropped: bool = False) -> list[Face]:
    """The faces of a picture, the most prominent first. With `cropped`, the picture is taken to be one tight face."""
    if cropped:
        to_crop, reading = _settle_whole(picture.pixels)
        return [] if is_noise(picture.pixels, to_crop, reading, WHOLE_PICTURE) else [_cut(picture, to_crop)]
    faces = _search(picture, detector)
    if picture.file and min((face.size for face in faces), default=0) * picture.scale < DETAILED:
        # The reduced picture has too little of some face, and may have lost a smaller one.
        faces = _search(picture.enlarged(2), detector)
    if faces:
        return sorted(faces, key=lambda face: -face.prominence)
    # Detectors miss a face that overflows the frame. Here the refiner has no second opinion, so it must be sure.
    to_crop, reading = _settle_whole(picture.pixels)
    is_sure = reading.faceness > 0.999 and reading.error < 2.5
    is_face = is_sure and not is_noise(picture.pixels, to_crop, reading, WHOLE_PICTURE)
    return [_cut(picture, to_crop)] if is_face else []


def refine_detections(picture: Picture, guesses: Iterable[Detection]) -> list[Face]:
    """Refine a detector's guesses, dropping repeats and whatever is no face."""
    faces: list[Face] = []

    def is_new(to_crop: Similarity) -> bool:
        box = _box(picture, to_crop)
        return box.width > 0 and box.height > 0 and all(box.overlap(face.box) < 0.6 for face in faces)

    for guess in guesses:
        if not is_new(guess.to_crop):
            continue
        to_crop, reading = refine(picture.pixels, guess.to_crop)
        if reading.odds < guess.least_odds:
            continue
        if not guess.is_certain and is_noise(picture.pixels, to_crop, reading, DETECTED):
            continue
        if reading.faceness < TRUSTED:
            to_crop = guess.to_crop
        if is_new(to_crop):
            faces.append(_cut(picture, to_crop))
        if len(faces) > MAX_FACES:
            raise PictureError(Code.SEVERAL_FACES, f"The picture has more than {MAX_FACES} faces: cut it into parts.")
    return faces


def subject(faces: Sequence[Face]) -> Face:
    """The one person whom a photo shows, given its faces in `find_faces`'s order."""
    if not faces:
        raise PictureError(Code.NO_FACE, "No face was found in the picture.")
    if len(faces) > 1 and faces[0].prominence < DOMINANCE * faces[1].prominence:
        message = f"The picture has {len(faces)} faces and none is clearly the main one: crop it to one person."
        raise PictureError(Code.SEVERAL_FACES, message)
    return faces[0]


def _search(picture: Picture, detector: Detector) -> list[Face]:
    for views in detector.views(max(picture.pixels.shape[:2]), picture.scale):
        if faces := refine_detections(
            picture, (guess for view in views for guess in view.search(detector, picture.pixels))
        ):
            return faces
    return []


def _settle_whole(pixels: Array) -> tuple[Similarity, LandmarkResult]:
    """The best alignment of a picture that is one face, cut anywhere from the cheeks to the hair."""
    height, width = pixels.shape[:2]
    side = float(np.sqrt(width * height))
    starts = [Similarity.around(complex(width / 2, y * height), s * side) for s, y in ((1.16, 0.45), (0.8, 0.55))]
    settled = [refine(pixels, start) for start in starts]
    faces = [(to_crop, reading) for to_crop, reading in settled if reading.faceness > 0.5]
    return min(faces, key=lambda pair: pair[1].error, default=(starts[0], settled[0][1]))


def _box(picture: Picture, to_crop: Similarity) -> Box:
    centre = to_crop.inverse()(FACE_CENTRE)
    half, (height, width) = complex(FACE_WIDTH, FACE_HEIGHT) / abs(to_crop.factor) / 2, picture.pixels.shape[:2]
    (left, top), (right, bottom) = (
        (
            round(min(max(corner.real, 0), width) / picture.scale),
            round(min(max(corner.imag, 0), height) / picture.scale),
        )
        for corner in (complex(centre - half), complex(centre + half))
    )
    return Box(left, top, right - left, bottom - top)


def _cut(picture: Picture, to_crop: Similarity) -> Face:
    height, width = picture.pixels.shape[:2]
    size = FACE_WIDTH / abs(to_crop.factor) / picture.scale
    offset = to_crop.inverse()(FACE_CENTRE) - complex(width, height) / 2
    off_centre = np.hypot(offset.real / width, offset.imag / height)
    prominence = float(size**2 * np.exp(-((off_centre / 0.3) ** 2)))
    return Face(warp(picture.pixels, to_crop), _box(picture, to_crop), size, prominence, to_crop)
