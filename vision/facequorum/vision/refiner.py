"""Our landmark regressor: a small network that reads a roughly aligned crop. `tools/refiner` trains it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .geometry import MEAN_SHAPE, Array, Similarity, alignment, mirror, warp
from .runtime import open_session

MODEL = Path(__file__).with_name("refiner.onnx")
WINDOW = 64
OFFSET_UNIT = 8.0
"""The network gives each landmark's offset from the mean shape, in this many crop pixels."""
MAX_PASSES = 5
SETTLED = 2.0
"""Refining ends when a pass moves the face by less than this many crop pixels."""


@dataclass(frozen=True)
class Reading:
    """What the refiner sees in a crop."""

    landmarks: Array
    error: float
    """The expected error of a landmark, in crop pixels."""
    faceness: float
    eyes_covered: float
    mouth_covered: float


def window(grey_crop: Array) -> Array:
    """The network's input: small, with shadows lifted, and of unit contrast."""
    small = np.sqrt(cv2.resize(grey_crop.astype(np.float32), (WINDOW, WINDOW), interpolation=cv2.INTER_AREA) + 1)
    inner = small[18:56, 16:48]
    return ((small - inner.mean()) / (inner.std() + 0.1)).clip(-4, 4)


@cache
def _session() -> Any:
    return open_session(MODEL.read_bytes())


def read(crop: Array) -> Reading:
    """The mean of the network's answers for an RGB crop and for its mirror image."""
    plain = window(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY))
    out = _session().run(None, {"window": np.stack([plain, plain[:, ::-1]])[:, None]})[0].astype(float)
    shapes = MEAN_SHAPE + OFFSET_UNIT * (out[:, 4::2] + 1j * out[:, 5::2])
    log_error, *logits = out[:, :4].mean(0)
    face, eyes, mouth = (0.5 + 0.5 * np.tanh(np.array(logits) / 2)).tolist()
    return Reading((shapes[0] + mirror(shapes[1])) / 2, OFFSET_UNIT * float(np.exp(log_error)), face, eyes, mouth)


def refine(picture: Array, to_crop: Similarity) -> tuple[Similarity, Reading]:
    """Improve a rough alignment until it settles. Also gives the last reading."""
    for attempt in range(MAX_PASSES):
        reading = read(warp(picture, to_crop))
        step = alignment(reading.landmarks)
        to_crop = to_crop.then(step)
        if attempt and np.abs(step(MEAN_SHAPE) - MEAN_SHAPE).mean() < SETTLED:
            break
    return to_crop, reading
