"""The aligned crop's frame, its landmarks, and the similarity transforms from a picture to it.

Points are complex numbers, x + iy, so that a similarity is one multiplication and one addition.
"""

import cmath
import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CROP = 128
MARGIN = 8
"""A crop is the usual 112-pixel ArcFace crop with this margin on every side."""

ARCFACE = np.array([38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j])
FIVE_POINTS = ARCFACE + MARGIN * (1 + 1j)
"""Where a crop has the eyes, the nose tip and the mouth's corners, each pair from the picture's left."""

# The left one of each pair: outer and inner eye corner, mouth corner, nostril, three on the brow, ear, jaw.
_LEFT = np.array([38.5 + 59.5j, 53.5 + 60.4j, 48.3 + 98.3j, 51.2 + 80.7j, 31.3 + 51.5j, 40.5 + 46.9j, 55.5 + 48.4j,
                  23.4 + 70.6j, 31.2 + 106j])  # fmt: skip
# Nose tip, nose base, nose bridge, upper lip, lower lip, chin.
_MIDLINE = (CROP - 1) / 2 + 1j * np.array([82.9, 86.2, 57.7, 94.4, 107.0, 126.5])
MEAN_SHAPE = np.concatenate([np.column_stack([_LEFT, CROP - 1 - _LEFT.conj()]).ravel(), _MIDLINE])
MEAN_DEPTH = np.append(
    np.repeat([39.7, 42.6, 43.1, 48.3, 40.5, 49.1, 52.9, 10.0, 16.9], 2), [61.1, 57.8, 51.1, 51.2, 48.0, 38.5]
)
"""How far each landmark lies in front of the head's axis, on ICT-FaceKit's mean face."""
NOSE_TIP = 2 * len(_LEFT)
_MIRROR_ORDER = np.concatenate([np.arange(NOSE_TIP) ^ 1, np.arange(NOSE_TIP, len(MEAN_SHAPE))])
_FIVE_BETWEEN = np.array([[0, 1, NOSE_TIP, 4, 5], [2, 3, NOSE_TIP, 4, 5]])

FACE_WIDTH = 84.0
"""The width of a face in a crop, ear to ear."""
FACE_CENTRE = 63.5 + 74j
_MAX_WARPED_SIDE = 32_000
"""OpenCV 4 addresses the pixels that it warps with 16-bit numbers."""


class Box(NamedTuple):
    """A rectangle in the upright picture, in pixels."""

    x: int
    y: int
    width: int
    height: int

    @property
    def centre(self) -> complex:
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    def overlap(self, other: "Box") -> float:
        """The share of the smaller box that lies inside the other."""
        width = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        height = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return max(width, 0) * max(height, 0) / max(min(self.width * self.height, other.width * other.height), 1)


class Similarity(NamedTuple):
    """The map z -> factor * z + shift."""

    factor: complex
    shift: complex = 0j

    @classmethod
    def fit(cls, source: Array, target: Array) -> "Similarity":
        start, end = (complex(sum(points.tolist())) / len(points) for points in (source, target))
        centred = source - start
        factor = complex(np.vdot(centred, target)) / (complex(np.vdot(centred, centred)) + 1e-9)
        return cls(factor, end - factor * start)

    @classmethod
    def around(cls, centre: complex, width: float, roll: float = 0.0) -> "Similarity":
        """The map to a crop, for a face of this centre and width, rolled clockwise by `roll` radians."""
        factor = complex(FACE_WIDTH / width * np.exp(-1j * roll))
        return cls(factor, FACE_CENTRE - factor * centre)

    def __call__(self, points: Any) -> Any:
        return self.factor * points + self.shift

    def then(self, other: "Similarity") -> "Similarity":
        return Similarity(other.factor * self.factor, other(self.shift))

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.factor, -self.shift / self.factor)

    @property
    def quarter_turns(self) -> int:
        """By how many right angles the map turns a picture clockwise, from 0 to 3.

        Up to 65 degrees counts as none, since aligning an upright face in profile can take that much.
        """
        degrees = math.degrees(cmath.phase(self.factor))
        return 0 if abs(degrees) < 65 else round(degrees / 90) % 4


def five_points(landmarks: Array) -> Array:
    return (landmarks[_FIVE_BETWEEN[0]] + landmarks[_FIVE_BETWEEN[1]]) / 2


def alignment(landmarks: Array) -> Similarity:
    """The map from a picture with these landmarks to its aligned crop."""
    return Similarity.fit(five_points(landmarks), FIVE_POINTS)


def mirror(landmarks: Array) -> Array:
    """The landmarks of a crop's mirror image."""
    return CROP - 1 - landmarks[..., _MIRROR_ORDER].conj()


def moments(grey: Array) -> tuple[float, float]:
    """The mean and the standard deviation. On a small picture, NumPy takes several times as long."""
    mean, deviation = cv2.meanStdDev(grey)
    return mean.item(), deviation.item()


def warp(picture: Array, to_crop: Similarity, size: int = CROP, smooth: bool = False) -> Array:
    """Cut a crop out of a picture. A large face is first shrunk by averaging, which keeps it from aliasing.

    `smooth` is quicker, and will do for a crop that is to be halved.
    """
    scale = abs(to_crop.factor)
    is_large = scale < (0.4 if smooth else 0.75)
    if is_large or max(picture.shape) > _MAX_WARPED_SIDE:
        corners = to_crop.inverse()(np.array([0, size, size * 1j, size + size * 1j]))
        height, width = picture.shape[:2]
        left, right = np.clip([corners.real.min() - 2 / scale, corners.real.max() + 2 / scale], 0, width).astype(int)
        top, bottom = np.clip([corners.imag.min() - 2 / scale, corners.imag.max() + 2 / scale], 0, height).astype(int)
        if min(right - left, bottom - top) * scale >= 2:
            picture, to_small = resize(picture[top:bottom, left:right], scale if is_large else 1)
            to_crop = Similarity(1, -complex(left, top)).then(to_small).inverse().then(to_crop)
    a, b = to_crop
    matrix = np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])
    how = cv2.INTER_LINEAR if smooth else cv2.INTER_CUBIC
    return cv2.warpAffine(picture, matrix, (size, size), flags=how, borderMode=cv2.BORDER_REPLICATE)


def resize(picture: Array, scale: float) -> tuple[Array, Similarity]:
    """A picture at another scale, and the map from the old pixels to the new."""
    rest = scale
    while rest <= 0.5:  # OpenCV averages quickly only when it halves
        picture, rest = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * rest
    if rest != 1:
        picture = cv2.resize(
            picture, None, fx=rest, fy=rest, interpolation=cv2.INTER_LINEAR if rest < 1 else cv2.INTER_CUBIC
        )
    return picture, Similarity(scale, (scale - 1) / 2 * (1 + 1j))


def turn(picture: Array, quarter_turns: int) -> tuple[Array, Similarity]:
    """A picture turned clockwise by right angles, and the map from the old pixels to the new."""
    to_turned = Similarity(1)
    for _ in range(quarter_turns):
        to_turned = to_turned.then(Similarity(1j, len(picture) - 1))
        picture = cv2.rotate(picture, cv2.ROTATE_90_CLOCKWISE)
    return picture, to_turned
