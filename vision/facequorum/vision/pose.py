"""Which way a head faces, from its landmarks.

Space has a crop's pixels as its unit: x to the right, y down, and z toward the camera.
"""

from typing import NamedTuple

import numpy as np

from .geometry import MEAN_DEPTH, MEAN_SHAPE, Array

CENTRE = 63.5 + 68j
"""Where a frontal crop has the point about which the head turns."""
MEAN_POINTS = np.column_stack([(MEAN_SHAPE - CENTRE).real, (MEAN_SHAPE - CENTRE).imag, MEAN_DEPTH])
RELIABILITY = np.array([1.0] * 8 + [0.6] * 6 + [0.6] * 2 + [0.4] * 2 + [1.0] * 3 + [0.7, 0.4, 0.4])
"""Each landmark's weight in a fit. Lower for the outline, which is vague, and for the lips and chin, which move."""


class Pose(NamedTuple):
    yaw: float
    """Degrees. Positive where the face is turned to the picture's right."""
    pitch: float
    """Degrees. Positive where it is seen from above."""

    @property
    def direction(self) -> Array:
        """Toward the camera, in the head's own frame."""
        return rotation(*self)[2]


def rotation(yaw: float, pitch: float) -> Array:
    """The head turns about its own upright axis, and the camera then looks down on it."""
    (sy, sp), (cy, cp) = np.sin(angles := np.radians([yaw, pitch])), np.cos(angles)
    return np.array([[cy, 0, sy], [-sp * sy, cp, sp * cy], [-cp * sy, -sp, cp * cy]])


def _solver(points: Array) -> Array:
    return np.linalg.pinv(np.column_stack([points, np.ones(len(points))]) * RELIABILITY[:, None]) * RELIABILITY


_MEAN_SOLVER = _solver(MEAN_POINTS)


def camera(landmarks: Array, points: Array = MEAN_POINTS) -> tuple[Array, float, Array]:
    """The rotation, scale and shift with which a distant camera best projects `points` onto the landmarks."""
    seen = np.column_stack([landmarks.real, landmarks.imag])
    left, scales, right = np.linalg.svd((_solver(points) @ seen)[:3].T, full_matrices=False)
    rows, scale = left @ right, float(scales.mean())
    shift = np.average(seen - scale * points @ rows.T, 0, RELIABILITY**2)
    return np.vstack([rows, np.cross(*rows)]), scale, shift


def pose_of(landmarks: Array) -> Pose:
    a, b, c = (_MEAN_SOLVER[:3] @ landmarks).tolist()
    x, y, z = ((p.conjugate() * q).imag for p, q in ((b, c), (c, a), (a, b)))  # the cross product of the camera's rows
    return Pose(float(np.degrees(np.arctan2(-x, z))), float(np.degrees(np.arctan2(-y, np.hypot(x, z)))))
