"""Answers to a liveness challenge: real turns of the head, and a printed photo that is tilted, bent or folded."""

from pathlib import Path

import cv2
import numpy as np

from facequorum.vision import Array
from facequorum.vision.pose import rotation

_GRID = 20


def london_turns(person: Path) -> list[Path]:
    """Facing front, turned to their own left, and turned to their own right. A file's name has the picture's side."""
    return [person / f"neutral_{pose}.jpg" for pose in ("front", "right_3quarter", "left_3quarter")]


def held_up(photo: Array, yaw: float, bend: float = 0, axis: float = 0, fold: bool = False, pitch: float = 0) -> Array:
    """All angles are in degrees, and a positive `yaw` turns the sheet to the picture's right.

    The sheet curves through `bend` from edge to edge, with its middle toward the camera if that is positive. It curves
    about a line at `axis` from the vertical, smoothly or with one `fold`.
    """
    height, width = photo.shape[:2]
    x, y = np.meshgrid(np.linspace(0, width - 1, _GRID + 1), np.linspace(0, height - 1, _GRID + 1))
    spin, angle = np.exp(1j * np.radians(axis)), np.radians(bend) or 1e-6
    flat = (x - width / 2 + 1j * (y - height / 2)) / spin
    if fold:
        across, depth = flat.real * np.cos(angle / 2), -np.abs(flat.real) * np.sin(angle / 2)
    else:
        radius = width / angle
        across, depth = radius * np.sin(flat.real / radius), radius * (np.cos(flat.real / radius) - 1)
    curved = (across + 1j * flat.imag) * spin
    points = np.dstack([curved.real, curved.imag, depth]) @ rotation(yaw, pitch).T
    seen = points[..., :2] / (1 - points[..., 2:] / (2 * width)) + (width / 2, height / 2)
    places, source = np.full((height, width, 2), -9, np.float32), np.dstack([x, y])
    for cell in np.argsort(points[:-1, :-1, 2], axis=None):  # the farthest first
        row, column = divmod(int(cell), _GRID)
        corners = [row, row, row + 1, row + 1], [column, column + 1, column + 1, column]
        left, top = np.floor(seen[corners].min(0)).clip(0).astype(int)
        right, bottom = np.ceil(seen[corners].max(0)).clip(0, (width, height)).astype(int)
        if left < right and top < bottom:
            to_source = np.linalg.lstsq(np.column_stack([seen[corners], np.ones(4)]), source[corners])[0]
            rows, columns = np.mgrid[top:bottom, left:right]
            places[top:bottom, left:right] = np.dstack([columns, rows, np.ones_like(rows)]) @ to_source
    return cv2.remap(photo, places, None, cv2.INTER_LINEAR, borderValue=(90, 90, 90))


def random_bend(rng: np.random.Generator) -> dict:
    """Arguments for `held_up`: a sheet curved about the vertical, folded down the middle, or curved another way."""
    return [
        {"bend": rng.uniform(90, 260)},
        {"bend": rng.uniform(30, 100), "fold": True},
        {"bend": rng.uniform(-120, 220), "axis": rng.choice([45, 90])},
    ][rng.integers(3)]
