"""Our landmark regressor: a small network that is given a roughly aligned crop. `tools/networks` trains it."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .geometry import MEAN_SHAPE, Array, Similarity, alignment, mirror, moments, warp
from .runtime import open_session

MODEL = Path(__file__).with_name("refiner.onnx")
WINDOW = 64
OFFSET_UNIT = 8.0
"""The network gives each landmark's offset from the mean shape, in this many crop pixels."""
MAX_PASSES = 5
MIN_ODDS = -4.0
"""Refining is abandoned when the log-odds of a face fall below this."""
SETTLED = 2.0
"""Refining ends when a pass moves the face by less than this many crop pixels."""


@dataclass(frozen=True)
class LandmarkResult:
    """What the refiner sees in a crop."""

    landmarks: Array
    error: float
    """The expected error of a landmark, in crop pixels."""
    odds: float
    """The log-odds that the crop shows a face."""
    eyes_covered: float
    mouth_covered: float

    @property
    def faceness(self) -> float:
        return 0.5 + 0.5 * math.tanh(self.odds / 2)

    @property
    def certainty(self) -> float:
        """The log-odds, less a penalty for vague landmarks. A clear face gets about 17, and noise under 9."""
        return self.odds - 8 * math.log(self.error)


def window(grey_crop: Array) -> Array:
    """The network's input: small, with shadows lifted, and of unit contrast."""
    small = np.sqrt(cv2.resize(grey_crop.astype(np.float32), (WINDOW, WINDOW), interpolation=cv2.INTER_AREA) + 1)
    mean, deviation = moments(small[18:56, 16:48])
    return ((small - mean) / (deviation + 0.1)).clip(-4, 4)


@cache
def _session() -> Any:
    return open_session(MODEL.read_bytes())


def read(crop: Array, twice: bool = True) -> LandmarkResult:
    """Run the network on an RGB crop. With `twice`, the result is averaged with that for the mirror image."""
    plain = window(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY))
    windows = np.array([plain, plain[:, ::-1]] if twice else [plain])
    out = _session().run(None, {"grey": windows[:, None]})[0]
    shapes = MEAN_SHAPE + OFFSET_UNIT * np.ascontiguousarray(out[:, 4:]).view(np.complex64)
    log_error, odds, *covers = ((out[0, :4] + out[-1, :4]) / 2).tolist()
    landmarks = (shapes[0] + mirror(shapes[1])) / 2 if twice else shapes[0]
    return LandmarkResult(
        landmarks, OFFSET_UNIT * math.exp(log_error), odds, *(0.5 + 0.5 * math.tanh(c / 2) for c in covers)
    )


def refine(picture: Array, to_crop: Similarity) -> tuple[Similarity, LandmarkResult]:
    """Improve a rough alignment until it converges. Also gives the network's last result."""
    for attempt in range(MAX_PASSES):
        reading = read(warp(picture, to_crop, smooth=True), twice=attempt > 0)
        step = alignment(reading.landmarks)
        to_crop = to_crop.then(step)
        if attempt and (
            reading.odds < MIN_ODDS or np.abs(step(MEAN_SHAPE) - MEAN_SHAPE).sum() < SETTLED * len(MEAN_SHAPE)
        ):
            break
    return to_crop, reading
