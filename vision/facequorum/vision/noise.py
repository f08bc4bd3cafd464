"""Tells a face from noise that happens to resemble one.

A search of many places in random texture sooner or later finds two dark blobs above a third, and the refiner accepts
it. So a second, independent kind of evidence is added. In noise, the differences between neighbouring pixels are
normally distributed. In a photograph, most are small and a few, at edges, are large. Geary's ratio, the mean absolute
difference over its root mean square, measures this: it is 0.80 for a normal distribution, and about 0.65 in photos.

`tools/noise_margin.py` prints the margins that noise and real faces get, from which the numbers here were chosen.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .geometry import FACE_CENTRE, FACE_WIDTH, Array, Similarity
from .refiner import LandmarkResult

_EDGE_WEIGHT = 200.0
_NOISY_RATIO = 0.765
"""From this ratio up, the surroundings count for nothing. It lies below 0.80, as a measured ratio varies by chance."""
_REACH, _PIXELS_A_FACE = 4, 12
"""Edges are measured up to this many face widths from its centre, at a scale where the face has this many pixels."""


class Standard(NamedTuple):
    """The evidence that a face needs."""

    least: float
    most_from_edges: float


DETECTED = Standard(11.0, math.inf)
WHOLE_PICTURE = Standard(11.0, 10.0)
"""For a picture that is taken to be one face. No detector has agreed, and noise made of large blocks has edges too."""
ALIGNED_CROP = Standard(2.0, 10.0)
"""For a crop that is taken as it comes. With no search to pick its most face-like part, noise gets far less."""


def is_noise(pixels: Array, to_crop: Similarity, reading: LandmarkResult, standard: Standard) -> bool:
    """Most faces are clear enough to the refiner alone, and their surroundings are then not measured."""
    return reading.certainty < standard.least and margin(pixels, to_crop, reading, standard) < 0


def margin(pixels: Array, to_crop: Similarity, reading: LandmarkResult, standard: Standard) -> float:
    """By how much the evidence for a face at `to_crop` exceeds the standard, on the scale of the refiner's log-odds."""
    from_edges = _EDGE_WEIGHT * (_NOISY_RATIO - _gearys_ratio(pixels, to_crop))
    return reading.certainty + min(max(from_edges, 0), standard.most_from_edges) - standard.least


def _gearys_ratio(pixels: Array, to_crop: Similarity) -> float:
    centre, width = to_crop.inverse()(FACE_CENTRE), FACE_WIDTH / abs(to_crop.factor)
    rows, columns = (
        slice(max(round(middle - _REACH * width), 0), max(round(middle + _REACH * width), 0))
        for middle in (centre.imag, centre.real)
    )
    if not (around := pixels[rows, columns]).size:
        return _NOISY_RATIO
    size = [max(round(side * _PIXELS_A_FACE / width), 3) for side in around.shape[1::-1]]
    grey = cv2.cvtColor(around, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    steps = np.concatenate([np.diff(small, axis=axis).ravel() for axis in (0, 1)])
    return float((np.abs(steps).mean() + 0.01) / (np.sqrt(np.square(steps).mean()) + 0.01))
