"""Whether a head turned between two pictures, and whether it has depth.

Landmarks alone cannot tell. A photo that is folded down the middle and tilted looks turned to the refiner, which knows
only heads. But a sheet's picture follows one smooth warp, whereas a real nose moves against the cheek. Only the half of
the face that is nearer to the camera is compared, as a bend can hide the other.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ..crops import Portrait
from ..geometry import CROP, NOSE_TIP, Array
from ..pose import CENTRE, RELIABILITY, pose_of

_LEFT_SIDE, _MIDLINE = np.array([0, 4, 8, 10, 12]), np.array([18, 20, 22])
"""The landmarks around one half of the inner face. Each one on the picture's right follows its partner on the left."""
_FAR_WEIGHT = 0.1
_SCALES, _STEPS = (3.0, 2.0, 1.2), 5
_STIFFNESS = 1e-3


class Turn(NamedTuple):
    degrees: float
    """Positive toward the picture's right."""
    flatness: float
    """The correlation of the two faces after the best warp that a bent sheet allows. It is near 1 for a photo."""


def measure_turn(frontal: Portrait, turned: Portrait) -> Turn:
    degrees = pose_of(turned.landmarks).yaw - pose_of(frontal.landmarks).yaw
    return Turn(degrees, _flatness(frontal, turned, near=int(degrees < 0)))


def _flatness(frontal: Portrait, turned: Portrait, near: int) -> float:
    """The warp starts from the landmarks, and Gauss-Newton steps fit it to the pixels, from coarse to fine.

    `near` is 0 for the half on the picture's left, and 1 for the other.
    """
    inner, weights = turned.landmarks[np.append(_LEFT_SIDE + near, _MIDLINE)], RELIABILITY.copy()
    weights[1 - near : NOSE_TIP : 2] *= _FAR_WEIGHT
    outline = cv2.convexHull(np.column_stack([inner.real, inner.imag]).round().astype(np.int32))
    rows, columns = np.nonzero(cv2.fillConvexPoly(np.zeros((CROP, CROP), np.uint8), outline, (1,))[::2, ::2])
    rows, columns, middle = 2 * rows, 2 * columns, complex(inner.mean())
    terms = _sheet_terms(columns + 1j * rows - middle)
    at_landmarks = _sheet_terms(turned.landmarks - middle) * weights[:, None]
    start = _damped_solution(at_landmarks, (frontal.landmarks - CENTRE) * weights)
    places = terms @ start + CENTRE
    for scale in _SCALES:
        source, target = _detail(frontal.crop, scale), _detail(turned.crop, scale)[rows, columns]
        layers = np.dstack([source, *np.gradient(source)[::-1]])
        for _ in range(_STEPS):
            seen, across, down = _sample(layers, places).T
            step = _damped_solution(np.hstack([terms * across[:, None], terms * down[:, None]]), target - seen)
            places = places + terms @ (step[: len(start)] + 1j * step[len(start) :])
    return float(np.corrcoef(_sample(layers, places)[:, 0], target)[0, 1])


def _sheet_terms(points: Array) -> Array:
    """Tilt, perspective and a bend about any axis, with more freedom across the face."""
    x, y = points.real / 32, points.imag / 32
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y, x**3, np.abs(x), np.abs(x) * y])


def _damped_solution(design: Array, wanted: Array) -> Array:
    normal = design.T @ design
    damping = _STIFFNESS * normal.diagonal().mean() + 1e-9
    return np.linalg.solve(normal + damping * np.eye(len(normal)), design.T @ wanted)


def _detail(crop: Array, scale: float) -> Array:
    """A band of frequencies at even contrast, so that neither the light nor the edge of a sheet counts for much."""
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32)
    band = cv2.GaussianBlur(grey, (0, 0), scale) - cv2.GaussianBlur(grey, (0, 0), 3 * scale)
    return band / np.sqrt(cv2.GaussianBlur(band**2, (0, 0), 4) + 1)


def _sample(layers: Array, places: Array) -> Array:
    x, y = (part.astype(np.float32)[None] for part in (places.real, places.imag))
    return cv2.remap(layers, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
