"""Aligned crops as they travel and are stored, and what can be told from one alone."""

from dataclasses import astuple, dataclass, fields
from itertools import pairwise

import cv2
import numpy as np

from . import refiner
from .errors import PictureError
from .geometry import CROP, FACE_WIDTH, NOSE_TIP, Array
from .pictures import decode


@dataclass(frozen=True)
class Conditions:
    """How a face was captured. Each figure is of the order of 1."""

    smallness: float
    """Octaves by which the face was narrower than a crop shows it; 0 for any larger one."""
    blur: float
    darkness: float
    side_light: float
    yaw: float
    pitch: float
    eyes_covered: float
    mouth_covered: float
    misalignment: float

    def vector(self) -> Array:
        return np.array(astuple(self), np.float32)


CONDITIONS = tuple(field.name for field in fields(Conditions))


@dataclass(frozen=True)
class Portrait:
    """An aligned crop, read by the refiner: what every expert is given."""

    crop: Array
    landmarks: Array
    conditions: Conditions
    faceness: float
    domain: int = 0
    """For a synthetic face, the number of the camera's domain that it imitates, from 1. 0 for a real one."""


def study(crop: Array, size: float = FACE_WIDTH) -> Portrait:
    """Read a crop whose face was `size` pixels wide when captured."""
    reading = refiner.read(crop)
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32) + 1
    inner, *smoothed = (
        image[44:112, 34:94] for image in (grey, *(cv2.GaussianBlur(grey, (0, 0), s) for s in (0.7, 1.4, 4)))
    )
    fine, coarse = ((sharper - softer).std() + 0.01 for sharper, softer in pairwise(smoothed))
    points = reading.landmarks
    nose, eyes, mouth = points[NOSE_TIP], points[:4].mean(), points[4:6].mean()
    conditions = Conditions(
        smallness=float(np.log2(FACE_WIDTH / np.clip(size, 8, FACE_WIDTH))),
        blur=float(np.log2(coarse / fine) - 1.3),
        darkness=float(np.log2(128 / inner.mean()) / 2),
        side_light=float(abs(np.log2(inner[:, :30].mean() / inner[:, 30:].mean())) / 2),
        yaw=float(abs(nose.real - (eyes.real + mouth.real) / 2) / 12),
        pitch=float((nose.imag - (eyes.imag + mouth.imag) / 2 - 3.5) / 6),
        eyes_covered=reading.eyes_covered,
        mouth_covered=reading.mouth_covered,
        misalignment=float(np.log2(reading.error / 1.5)),
    )
    return Portrait(crop, points, conditions, reading.faceness)


def encode_crop(crop: Array, lossless: bool = True) -> bytes:
    """PNG, about 25 KB, or JPEG, about 7 KB."""
    bgr = cv2.cvtColor(crop, cv2.COLOR_RGB2BGR)
    _, packed = cv2.imencode(".png", bgr) if lossless else cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 95])
    return packed.tobytes()


def decode_crop(data: bytes) -> Array:
    crop = decode(data, max_pixels=CROP * CROP).pixels
    if crop.shape[:2] != (CROP, CROP):
        raise PictureError("UNREADABLE_PICTURE", f"An aligned crop must be {CROP} x {CROP} pixels.")
    return crop
