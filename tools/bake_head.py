"""Bake ICT-FaceKit's morphable model into a background model, as its `head` section.

    python bake_head.py ict_facekit/face.npz experts/facequorum/experts/background/background.npz

The mesh is resampled on a cylinder, closed with a plain skull, and moved into a crop's frame. The landmarks' depths
that it prints are those in facequorum.vision.geometry.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from facequorum.experts import Background
from facequorum.vision.geometry import MEAN_SHAPE
from facequorum.vision.pose import CENTRE, rotation

MODES, ROWS, COLUMNS = 10, 96, 97
# Our landmarks among the usual 68. The nostrils and brows are defined differently, so they do not guide the fit.
AMONG_68 = [36, 45, 39, 42, 48, 54, 31, 35, 17, 26, 19, 24, 21, 22, 1, 15, 4, 12, 30, 33, 27, 51, 57, 8]
GUIDES = [0, 1, 2, 3, 4, 5, 18, 19, 20, 21, 22, 23]
OUTLINE = [14, 15, 16, 17, 23]
TOP, WIDEST, BOTTOM = -72.0, -20.0, 84.0
SKULL_WIDTH, SKULL_LENGTH, SKULL_SHIFT = 46.0, 55.0, -4.0


def bake(mesh):
    upright = np.array([1, -1, 1])
    mean, modes = mesh["mean"] * upright, mesh["modes"][:MODES].astype(float) * upright
    marks = mesh["landmarks68"][AMONG_68]
    wanted = np.column_stack([(MEAN_SHAPE - CENTRE).real, (MEAN_SHAPE - CENTRE).imag])

    def place(points, pitch, scale, drop):
        return scale * points @ rotation(0, pitch).T + [0, drop, 0]

    fit = least_squares(lambda p: (place(mean[marks], *p)[:, :2] - wanted)[GUIDES].ravel(), [0, 5, 0]).x
    mean, modes = place(mean, *fit), place(modes, *fit[:2], 0)
    mean[:, 2] -= mean[marks[14], 2] - 10  # the head turns about an axis just behind the outline
    front = np.flatnonzero(mean[:, 2] > 20)
    near = front[KDTree(mean[front, :2]).query(wanted, 6)[1]]
    nearest = np.take_along_axis(near, mean[near, 2].argmax(1)[:, None], 1)[:, 0]
    nearest[OUTLINE] = marks[OUTLINE]

    # Rows crowd at the crown and columns at the front, where the surface turns fastest.
    down, around = np.linspace(0, 1, ROWS)[:, None], np.linspace(-1, 1, COLUMNS)
    y = TOP + (BOTTOM - TOP) * np.where(down < 0.2, down**2 / 0.4, down - 0.1) / 0.9 + 0 * around
    angle = np.pi * (0.45 * around + 0.55 * around**3) + 0 * down
    known = np.column_stack([np.arctan2(mean[:, 0], mean[:, 2]) * 45, mean[:, 1]])
    values = np.column_stack([np.hypot(mean[:, 0], mean[:, 2]), modes.transpose(1, 0, 2).reshape(len(mean), -1)])
    outer = values[:, 0] > values[KDTree(known).query(known, 8)[1], 0].max(1) - 2.5  # not inside the mouth or nose
    found = np.nan_to_num(LinearNDInterpolator(known[outer], values[outer])(angle * 45, y))
    distance = KDTree(known).query(np.stack([angle * 45, y], -1))[0]
    inside = cv2.erode(((distance < 4) & (found[..., 0] > 0)).astype(np.float32), np.ones((5, 5)))
    share = cv2.GaussianBlur(inside, (5, 5), 1.5)

    dome = np.sqrt(1 - ((y - WIDEST).clip(max=0) / (TOP - WIDEST)) ** 2)
    neck = 1 - 0.33 * ((y - 10) / 40).clip(0, 1)
    ellipse = 1 / np.hypot(np.sin(angle) / SKULL_WIDTH, np.cos(angle) / SKULL_LENGTH) + SKULL_SHIFT * np.cos(angle)
    radius = share * found[..., 0] + (1 - share) * ellipse * dome * neck
    radius = (radius + radius[:, ::-1]) / 2
    offsets = (share[..., None] * found[..., 1:]).reshape(ROWS, COLUMNS, MODES, 3).transpose(2, 0, 1, 3)
    print("depths:", mean[nearest, 2].round(1).tolist())
    return {
        "surface": np.stack([radius * np.sin(angle), y, radius * np.cos(angle)], -1).astype(np.float32),
        "modes": offsets.astype(np.float16),
        "landmark_modes": modes[:, nearest].astype(np.float32),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", type=Path)
    parser.add_argument("background", type=Path)
    args = parser.parse_args()
    Background(Background.load(args.background).sections | {"head": bake(np.load(args.mesh))}).save(args.background)


if __name__ == "__main__":
    main()
