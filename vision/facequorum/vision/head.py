"""A morphable head: fitting it to a picture, and rendering that picture from another side."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from .geometry import CROP, Array, Similarity, alignment
from .pose import MEAN_POINTS, RELIABILITY, Pose, camera, rotation

LANDMARK_ERROR = 2.0
"""In crop pixels. The larger it is, the nearer a fitted shape stays to the mean."""
_CANVAS, _FINENESS, _REACH = 224, 5, 22.0


class Bust(NamedTuple):
    """One picture of a person, in three dimensions. Arrays are over the head's grid, unless they say otherwise."""

    picture: Array
    offsets: Array
    """From the mean head."""
    landmarks: Array
    """24 x 3."""
    texture: Array
    """For each point: its position in the picture, its mirror point's, and the weights of that and of `hair`."""
    hair: Array
    """A colour for the back of the head."""


class Rendering(NamedTuple):
    pixels: Array
    cover: Array
    """1 on the head and 0 beside it."""
    landmarks: Array


class Head:
    """The surface is a grid of points: rows from the crown to the neck, and columns from the nape round to the nape."""

    def __init__(self, model: Mapping[str, Array]) -> None:
        self._surface, self._landmark_modes = model["surface"], model["landmark_modes"]
        self._modes = model["modes"].astype(np.float32).reshape(len(self._landmark_modes), -1)
        self.modes = len(self._modes)
        smooth = cv2.GaussianBlur(self._surface, (0, 0), 3)
        normals = np.cross(np.gradient(smooth, axis=1), np.gradient(smooth, axis=0))
        self._normals = normals / (np.linalg.norm(normals, axis=2, keepdims=True) + 1e-9)
        # What the modes cannot explain, such as a smile, is spread smoothly around each landmark.
        nearness = [
            np.exp(-((points[..., None, :] - MEAN_POINTS) ** 2).sum(-1) / _REACH**2)
            for points in (self._surface, MEAN_POINTS)
        ]
        inverse = np.linalg.inv(nearness[1] + 0.05 * np.eye(len(MEAN_POINTS)))
        self._spread, self._landmark_spread = ((near @ inverse).astype(np.float32) for near in nearness)
        # No landmark says where the skull ends, so its colours are taken well inside, clear of the background.
        height = self._surface[..., 1:2]
        self._inside = self._surface * (1 - np.array([0.03, 0.07, 0.03], "f4") * ((-25 - height) / 45).clip(0, 1))
        self._crown = (height[..., 0] < -58) & (self._surface[..., 2] > 0)
        self._seen = lru_cache(maxsize=80)(self._rasterise)

    def fit(self, picture: Array, landmarks: Array, prior: Array | float = 0.0) -> Bust:
        """`prior` is the likeliest shape, as a weight for each mode."""
        seen = np.column_stack([landmarks.real, landmarks.imag])
        weights = prior + np.zeros(len(self._modes))
        for _ in range(2):
            points = MEAN_POINTS + np.tensordot(weights, self._landmark_modes, 1)
            turn, scale, shift = camera(landmarks, points)
            design = (self._landmark_modes @ turn[:2].T * RELIABILITY[:, None]).reshape(len(weights), -1)
            misfit = (((seen - shift) / scale - points @ turn[:2].T) * RELIABILITY[:, None]).ravel()
            damping = LANDMARK_ERROR**2
            weights += np.linalg.solve(
                design @ design.T + damping * np.eye(len(weights)), design @ misfit - damping * (weights - prior)
            )
        points = MEAN_POINTS + np.tensordot(weights, self._landmark_modes, 1)
        rest = (((seen - shift) / scale - points @ turn[:2].T) @ turn[:2]).astype(np.float32)
        offsets = (weights.astype(np.float32) @ self._modes).reshape(self._surface.shape) + self._spread @ rest
        turn, shift = turn.astype(np.float32), shift.astype(np.float32)
        where = (self._inside + offsets) @ (scale * turn[:2].T) + shift
        facing = self._normals @ turn[2]
        opposite = ((0.45 - facing) * 3).clip(0, 1) * ((facing[:, ::-1] - facing) * 4).clip(0, 1)
        behind = ((0.15 - np.maximum(facing, facing[:, ::-1])) * 4).clip(0, 1)
        x, y = where[self._crown].round().clip(0, np.array(picture.shape[1::-1]) - 1).astype(int).T
        texture = np.dstack([where, where[:, ::-1], opposite, behind]).astype(np.float32)
        return Bust(picture, offsets, points + self._landmark_spread @ rest, texture, np.median(picture[y, x], 0))

    def render(self, bust: Bust, pose: Pose, size: int = CROP, placing: Similarity | None = None) -> Rendering:
        """An aligned crop or, with `placing`, the picture to which `placing` maps the crop."""
        turn = rotation(*pose)[:2].astype(np.float32)
        landmarks = bust.landmarks @ turn.T @ np.array([1, 1j]) + _CANVAS / 2 * (1 + 1j)
        to_picture = alignment(landmarks).then(placing or Similarity(1))
        grid, cover = self._seen(pose)
        places = to_picture.inverse()(_pixels(size)).astype(np.complex64)[..., None].view(np.float32)
        # Each pixel shows what the mean head has there, less this person's offset.
        places = places - _look_up(cv2.blur(bust.offsets @ turn.T, (3, 3)), _look_up(grid, places))
        on_grid = _look_up(grid, places)
        where, shares = _look_up(bust.texture[..., :4].copy(), on_grid), _look_up(bust.texture[..., 4:].copy(), on_grid)
        own, opposite = (_look_up(bust.picture, where[..., at : at + 2].copy(), cv2.INTER_CUBIC) for at in (0, 2))
        skin = blend(own, opposite, shares[..., 0])
        pixels = blend(skin, np.full_like(skin, bust.hair), shares[..., 1])
        return Rendering(pixels, _look_up(cover, places), to_picture(landmarks))

    def _rasterise(self, pose: Pose) -> tuple[Array, Array]:
        """For each pixel of a canvas, the place on the grid that the mean head shows there or nearest to it."""
        rows, columns = self._surface.shape[:2]
        across, down = (np.linspace(0, count - 1, _FINENESS * count, dtype=np.float32) for count in (columns, rows))
        fine = np.dstack(np.meshgrid(across, down))
        points = _look_up(self._surface @ rotation(*pose).T.astype(np.float32), fine).reshape(-1, 3)
        x, y = (points[:, :2] + _CANVAS / 2).round().clip(0, _CANVAS - 1).astype(int).T
        pixel, foremost = y * _CANVAS + x, np.full(_CANVAS**2, -999, np.float32)
        np.maximum.at(foremost, pixel, points[:, 2])
        # Points are sparse where the surface is steep, and must not let the far side show through.
        depth = cv2.morphologyEx(foremost.reshape(_CANVAS, -1), cv2.MORPH_CLOSE, np.ones((3, 3)))
        front = points[:, 2] > depth.ravel()[pixel] - 4
        counts = np.bincount(pixel[front], minlength=_CANVAS**2)
        sums = [np.bincount(pixel[front], part.ravel()[front], _CANVAS**2) for part in cv2.split(fine)]
        empty = (counts == 0).reshape(_CANVAS, -1).astype(np.uint8)
        nearest = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
        grid = (np.column_stack(sums)[counts > 0] / counts[counts > 0, None])[nearest - 1]
        return grid.astype(np.float32), cv2.GaussianBlur((depth > -999).astype(np.float32), (3, 3), 0.8)


def blend(first: Array, second: Array, share: Array) -> Array:
    """Two pictures mixed pixel by pixel, with this share of the second."""
    share = np.ascontiguousarray(share, np.float32)
    return cv2.blendLinear(first, second, 1 - share, share)


def _look_up(table: Array, places: Array, interpolation: int = cv2.INTER_LINEAR) -> Array:
    return cv2.remap(table, places, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


@lru_cache
def _pixels(size: int) -> Array:
    return np.arange(size) + 1j * np.arange(size)[:, None]
