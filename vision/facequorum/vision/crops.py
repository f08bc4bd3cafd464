"""How aligned crops are encoded, and the quality measures that are computed from one."""

from dataclasses import dataclass, fields
from itertools import pairwise
from math import log2

import cv2
import numpy as np

from facequorum.common.errors import Code

from . import refiner
from .errors import PictureError
from .geometry import CROP, FACE_WIDTH, NOSE_TIP, Array, Similarity, moments
from .noise import ALIGNED_CROP, is_noise
from .pictures import decode


@dataclass(frozen=True)
class Conditions:
    """How a face was captured. Each figure is of the order of 1."""

    smallness: float
    """The base-2 logarithm of how much the face was enlarged to fill the crop, or 0 if it was not."""
    blur: float
    darkness: float
    side_light: float
    yaw: float
    pitch: float
    eyes_covered: float
    mouth_covered: float
    misalignment: float

    def vector(self) -> Array:
        return np.array([*vars(self).values()], np.float32)


CONDITIONS = tuple(field.name for field in fields(Conditions))


@dataclass(frozen=True)
class Portrait:
    """An aligned crop with its landmarks and quality measures: what every expert is given."""

    crop: Array
    landmarks: Array
    conditions: Conditions
    faceness: float
    """The probability that the crop shows a face."""
    domain: int = 0
    """For a synthetic face, the number of the camera's domain that it imitates, from 1. 0 for a real one."""
    weight: float = 1.0
    """How much an enrolled face counts in its person's template, beside their others. It is above 0."""


def assess(crop: Array, size: float = FACE_WIDTH) -> Portrait:
    """Find the landmarks and measure the quality of a crop whose face was `size` pixels wide when captured."""
    reading = refiner.read(crop)
    grey = cv2.cvtColor(crop[28:, 18:110], cv2.COLOR_RGB2GRAY).astype(np.float32) + 1
    inner, *smoothed = (
        image[16:84, 16:76] for image in (grey, *(cv2.GaussianBlur(grey, (0, 0), s) for s in (0.7, 1.4, 4)))
    )
    fine, coarse = (moments(sharper - softer)[1] + 0.01 for sharper, softer in pairwise(smoothed))
    left, right = (moments(half)[0] for half in (inner[:, :30], inner[:, 30:]))
    points = reading.landmarks.tolist()
    offset = points[NOSE_TIP] - (sum(points[:4]) / 4 + sum(points[4:6]) / 2) / 2
    conditions = Conditions(
        smallness=log2(FACE_WIDTH / min(max(size, 8), FACE_WIDTH)),
        blur=log2(coarse / fine) - 1.3,
        darkness=log2(256 / (left + right)) / 2,
        side_light=abs(log2(left / right)) / 2,
        yaw=abs(offset.real) / 12,
        pitch=(offset.imag - 3.5) / 6,
        eyes_covered=reading.eyes_covered,
        mouth_covered=reading.mouth_covered,
        misalignment=log2(reading.error / 1.5),
    )
    faceness = 0.0 if is_noise(crop, Similarity(1), reading, ALIGNED_CROP) else reading.faceness
    return Portrait(crop, reading.landmarks, conditions, faceness)


def encode_crop(crop: Array, lossless: bool = True) -> bytes:
    """PNG, about 25 KB, or JPEG, about 7 KB."""
    bgr = cv2.cvtColor(crop, cv2.COLOR_RGB2BGR)
    _, packed = cv2.imencode(".png", bgr) if lossless else cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 95])
    return packed.tobytes()


def decode_crop(data: bytes) -> Array:
    crop = decode(data, max_pixels=CROP * CROP).pixels
    if crop.shape[:2] != (CROP, CROP):
        raise PictureError(Code.UNREADABLE_PICTURE, f"An aligned crop must be {CROP} x {CROP} pixels.")
    return crop
