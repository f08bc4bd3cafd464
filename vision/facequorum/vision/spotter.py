"""Our own small detector, for where there is no YuNet. It also finds profiles. `tools/networks` trains it."""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .geometry import FACE_WIDTH, Array, Similarity, resize
from .runtime import open_session

MODEL = Path(__file__).with_name("spotter.onnx")
STRIDE = 8
WIDTHS = (17.0, 44.0)
"""The faces that the network finds, in pixels. Wider ones are found in the picture halved, and halved again."""
USUAL_WIDTH = 28.0
_LIFT = np.sqrt(np.arange(256, dtype=np.float32) + 1) / 4 - 2.5


def lifted(grey: Array) -> Array:
    """The network's input: the square root of the brightness, which lightens shadows."""
    return cv2.LUT(np.ascontiguousarray(grey), _LIFT)


def cell_centres(rows: int, columns: int) -> Array:
    return STRIDE * (np.arange(columns) + 1j * np.arange(rows)[:, None]) + (STRIDE - 1) / 2 * (1 + 1j)


@cache
def _session() -> Any:
    return open_session(MODEL.read_bytes())


def spot(picture: Array, least: float) -> list[tuple[float, Similarity]]:
    """Each face whose log-odds exceed `least`, with the map to its crop, the likeliest first."""
    grey, to_level = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), Similarity(1)
    odds, maps, boxes = [], [], []
    while min(grey.shape) >= WIDTHS[0]:
        out = _session().run(None, {"grey": lifted(grey)[None, None]})[0][0]
        rows, columns = np.nonzero(out[0] > least)
        centres = cell_centres(*out.shape[1:])[rows, columns]
        for cell, (belief, across, down, growth, roll) in zip(centres, out[:, rows, columns].T.tolist(), strict=True):
            centre = cell + STRIDE * complex(across, down)
            to_crop = to_level.then(Similarity.around(centre, USUAL_WIDTH * np.exp(growth), roll))
            centre, width = to_level.inverse()(centre), FACE_WIDTH / abs(to_crop.factor)
            odds.append(belief)
            maps.append(to_crop)
            boxes.append([centre.real - width / 2, centre.imag - width / 2, width, width])
        grey, halving = resize(grey, 0.5)
        to_level = to_level.then(halving)
    return [(odds[i], maps[i]) for i in cv2.dnn.NMSBoxes(boxes, [each - least for each in odds], 0, 0.3)]
