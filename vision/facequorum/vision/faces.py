"""A picture to its aligned faces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from facequorum.common.errors import Code

from .detectors import Detection, Detector, View
from .errors import PictureError
from .geometry import FACE_CENTRE, FACE_WIDTH, Array, Box, Similarity, warp
from .noise import DETECTED, WHOLE_PICTURE, is_noise
from .pictures import Picture, panorama_scale
from .refiner import LandmarkResult, refine

FACE_HEIGHT = 108.0
TRUSTED = 0.9
"""Below this faceness, the detector's alignment is likelier to be right than the refiner's."""
MAX_FACES = 256
DETAILED = 60
"""A face of this many pixels across has all the detail that the experts use."""
DOMINANCE = 2.0
"""How many times more prominent than any other a face must be, to count as a photo's subject."""
CLEARLY_UPRIGHT = 10.0
"""A photo that has an upright face of this certainty is not tried any other way up."""
MIN_TURNED, TURNED_LEAD = 7.0, 3.0
"""A photo counts as turned if it then has a face of this certainty, which leads every upright one by this much."""
QUICK_SEARCH_SIDE = 960
"""The longer side at which a photo is searched to learn which way up it is, in pixels."""


@dataclass(frozen=True)
class Face:
    crop: Array
    """Aligned RGB, 128 x 128."""
    box: Box
    """In the picture as a viewer shows it, at its full size."""
    size: float
    """The face's width in that picture's pixels."""
    prominence: float
    """Larger for a face that is large and central."""
    to_crop: Similarity
    certainty: float
    """The refiner's, that this is a well-aligned face."""


def find_faces(picture: Picture, detector: Detector, cropped: bool = False) -> list[Face]:
    """The faces of a picture, the most prominent first. With `cropped`, the picture is taken to be one tight face.

    A photo with no clear upright face is also tried on its sides and upside down, since many have lost the tag that
    says how to turn them.
    """

    def search(quarter_turns: int) -> list[Face]:
        if cropped:
            return _whole(picture, quarter_turns, must_be_sure=False)
        # Detectors miss a face that overflows the frame. With no detector to agree, the refiner must be sure.
        return _search_in_detail(picture, detector, quarter_turns) or _whole(picture, quarter_turns)

    def quick_search(quarter_turns: int) -> list[Face]:
        if cropped:
            return search(quarter_turns)
        views = next(detector.views(min(max(picture.pixels.shape[:2]), QUICK_SEARCH_SIDE), picture.scale))
        found = _look(picture, detector, views + _panorama_views(picture), quarter_turns)
        return found or _whole(picture, quarter_turns)

    faces = search(0)
    if (upright := _certainty(face for face in faces if not face.to_crop.quarter_turns)) < CLEARLY_UPRIGHT:
        others = ([face for face in quick_search(turns) if face.to_crop.quarter_turns] for turns in (1, 2, 3))
        turned = max(others, key=_certainty)
        if _certainty(turned) > max(upright + TURNED_LEAD, MIN_TURNED):
            clearest = max(turned, key=lambda face: face.certainty)
            again = search(clearest.to_crop.quarter_turns)
            faces = again if _certainty(again) > clearest.certainty - TURNED_LEAD else turned
    return sorted(faces, key=lambda face: -face.prominence)


def refine_detections(picture: Picture, guesses: Iterable[Detection]) -> list[Face]:
    """Align a detector's rough detections, dropping repeats and whatever is no face."""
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
            faces.append(_cut(picture, to_crop, reading))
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


def _certainty(faces: Iterable[Face]) -> float:
    return max((face.certainty for face in faces), default=-np.inf)


def _search_in_detail(picture: Picture, detector: Detector, quarter_turns: int) -> list[Face]:
    faces = _search(picture, detector, quarter_turns)
    if picture.file and min((face.size for face in faces), default=0) * picture.scale < DETAILED:
        # The file was decoded at a reduced size, which leaves some face with few pixels, and may hide a smaller one.
        return _search(picture.enlarged(2), detector, quarter_turns)
    return faces


def _search(picture: Picture, detector: Detector, quarter_turns: int) -> list[Face]:
    first, *later = detector.views(max(picture.pixels.shape[:2]), picture.scale)
    for views in (first + _panorama_views(picture), *later):
        if faces := _look(picture, detector, views, quarter_turns):
            return faces
    return []


def _look(picture: Picture, detector: Detector, views: Iterable[View], quarter_turns: int) -> list[Face]:
    turned = (view._replace(quarter_turns=quarter_turns) for view in views)
    return refine_detections(picture, (guess for view in turned for guess in view.search(detector, picture.pixels)))


def _panorama_views(picture: Picture) -> list[View]:
    """A detector's own views limit the longer side, which leaves too little of a very wide or tall picture."""
    height, width = (side / picture.scale for side in picture.pixels.shape[:2])
    longest = round(max(width, height) * min(panorama_scale(width, height), picture.scale))
    return [View(longest, tile=1600, overlap=300)] if longest > 1600 else []


def _whole(picture: Picture, quarter_turns: int, must_be_sure: bool = True) -> list[Face]:
    """Align the whole picture as one face, which may be cropped at the cheeks or include the hair. Gives 0 or 1."""
    height, width = picture.pixels.shape[:2]
    side, down = float(np.sqrt(width * height)), 1j / 1j**quarter_turns
    middle, length = complex(width, height) / 2, width if quarter_turns % 2 else height
    starts = [
        Similarity.around(middle + down * below * length, share * side, -quarter_turns * np.pi / 2)
        for share, below in ((1.16, -0.05), (0.8, 0.05))
    ]
    settled = [refine(picture.pixels, start) for start in starts]
    faces = [(to_crop, reading) for to_crop, reading in settled if reading.faceness > 0.5]
    to_crop, reading = min(faces, key=lambda pair: pair[1].error, default=(starts[0], settled[0][1]))
    if must_be_sure and not (reading.faceness > 0.999 and reading.error < 2.5):
        return []
    return [] if is_noise(picture.pixels, to_crop, reading, WHOLE_PICTURE) else [_cut(picture, to_crop, reading)]


def _box(picture: Picture, to_crop: Similarity) -> Box:
    centre = to_crop.inverse()(FACE_CENTRE)
    extent = complex(FACE_HEIGHT, FACE_WIDTH) if to_crop.quarter_turns % 2 else complex(FACE_WIDTH, FACE_HEIGHT)
    half, (height, width) = extent / abs(to_crop.factor) / 2, picture.pixels.shape[:2]
    (left, top), (right, bottom) = (
        (
            round(min(max(corner.real, 0), width) / picture.scale),
            round(min(max(corner.imag, 0), height) / picture.scale),
        )
        for corner in (complex(centre - half), complex(centre + half))
    )
    return Box(left, top, right - left, bottom - top)


def _cut(picture: Picture, to_crop: Similarity, reading: LandmarkResult) -> Face:
    height, width = picture.pixels.shape[:2]
    size = FACE_WIDTH / abs(to_crop.factor) / picture.scale
    offset = to_crop.inverse()(FACE_CENTRE) - complex(width, height) / 2
    off_centre = np.hypot(offset.real / width, offset.imag / height)
    prominence = float(size**2 * np.exp(-((off_centre / 0.3) ** 2)))
    return Face(warp(picture.pixels, to_crop), _box(picture, to_crop), size, prominence, to_crop, reading.certainty)
