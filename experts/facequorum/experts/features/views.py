"""The grey images of a face that the classical experts work on, and their normalisation for lighting.

Tan and Triggs, "Enhanced Local Texture Feature Sets for Face Recognition Under Difficult Lighting Conditions", IEEE
Transactions on Image Processing, 2010.
"""

from functools import cache

import cv2
import numpy as np

from facequorum.vision import Array, Portrait
from facequorum.vision.geometry import CROP, MEAN_SHAPE

from ..descriptors import HEIGHT, WIDTH

_STEP = 1.3
_TOP = 30.0
_GRID = (CROP - 1) / 2 + _STEP * (np.arange(WIDTH) - (WIDTH - 1) / 2) + 1j * (_TOP + _STEP * np.arange(HEIGHT))[:, None]


def rigid(face: Portrait) -> Array:
    """The face from forehead to chin, cut from the aligned crop with no warping."""
    return _sample(face, _GRID)


def frontal(face: Portrait) -> Array:
    """The face from forehead to chin, warped so that its landmarks fall on those of the mean face.

    This removes much of the pose and the expression, but also some of the face's own shape.
    """
    offsets = (face.landmarks - MEAN_SHAPE).astype(np.complex64)
    return _sample(face, _GRID + (_spline() @ offsets).reshape(HEIGHT, WIDTH))


def _sample(face: Portrait, where: Array) -> Array:
    grey = cv2.cvtColor(face.crop, cv2.COLOR_RGB2GRAY).astype(np.float32)
    x, y = where.real.astype(np.float32), where.imag.astype(np.float32)
    return cv2.remap(cv2.GaussianBlur(grey, (3, 3), 0.5), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@cache
def _spline() -> Array:
    """A pixels x landmarks matrix that turns landmarks' offsets into pixels', by a smoothed thin-plate spline."""

    def basis(points: Array) -> Array:
        squared = np.abs(points[:, None] - MEAN_SHAPE) ** 2 / CROP**2
        radial = squared * np.log(squared + 1e-12)
        return np.column_stack([radial, np.ones(len(points)), points.real / CROP, points.imag / CROP])

    count = len(MEAN_SHAPE)
    system = np.zeros((count + 3, count + 3))
    system[:count] = basis(MEAN_SHAPE) + 0.01 * np.eye(count, count + 3)
    system[count:, :count] = system[:count, count:].T
    return (basis(_GRID.ravel()) @ np.linalg.inv(system)[:, :count]).astype(np.complex64)


def tan_triggs(grey: Array, fine: float = 0.7, coarse: float = 2.0) -> Array:
    """Gamma, a difference of Gaussians, and two rounds of contrast equalisation (Tan and Triggs, 2010)."""
    lifted = (grey + 1) ** np.float32(0.2)
    band = cv2.GaussianBlur(lifted, (0, 0), fine) - cv2.GaussianBlur(lifted, (0, 0), coarse)
    for ceiling in (np.inf, 10):
        band = band / (np.mean(np.minimum(np.abs(band), ceiling) ** np.float32(0.1)) ** 10 + 1e-5)
    return 10 * np.tanh(band / 10)


def local_contrast(grey: Array) -> Array:
    """Fine detail divided by the contrast around it, so that a shadowed cheek counts as much as a lit one."""
    lifted = np.log(grey + 4)
    detail = lifted - cv2.GaussianBlur(lifted, (0, 0), 4)
    contrast = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 4))
    return detail / (contrast + 0.3 * contrast.mean() + 1e-3)
