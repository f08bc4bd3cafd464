"""Moves a turned face within its crop, to where a pretrained embedder recognises it best.

A crop is aligned by fitting five landmarks to their places in a frontal face. In profile, the two eyes and the two
corners of the mouth coincide, so that fit leaves the face small, tilted and too far forward.
"""

import cmath

import numpy as np

from facequorum.vision import Array
from facequorum.vision.geometry import FACE_CENTRE, MEAN_SHAPE, Similarity, five_points
from facequorum.vision.pose import pose_of

WEIGHTS = np.array(
    [
        [-0.01, 0.095, -0.098, 0.11],
        [-1.372, -2.417, 5.145, -11.811],
        [0.502, 0.576, 10.871, -15.471],
        [-0.062, -0.073, -0.194, -0.144],
    ]
)
"""From a face's `predictors` to the amounts of its `move`. `tools/fit_realignment.py` fits them."""


def realignment(landmarks: Array) -> Similarity:
    """The map from a crop to the one that the embedder is to see. Within 20 degrees of frontal, it is the identity."""
    return move(landmarks, WEIGHTS @ predictors(landmarks))


def predictors(landmarks: Array) -> Array:
    """How far the face is turned, how near it is to full profile, and the length and tilt of its upright axis."""
    yaw = pose_of(landmarks).yaw
    turned, profile = np.interp(abs(yaw), (20, 50), (0, 1)), np.interp(abs(yaw), (60, 90), (0, 1))
    axis = cmath.log(_eyes_to_mouth(landmarks) / _eyes_to_mouth(MEAN_SHAPE))
    return np.array([turned, profile, turned * axis.real, turned * axis.imag * np.sign(yaw)])


def move(landmarks: Array, amounts: Array) -> Similarity:
    """The amounts are a zoom's logarithm, pixels forward, pixels down, and radians of roll that lower the nose."""
    zoom, forward, down, roll = amounts.tolist()
    side = 1 if pose_of(landmarks).yaw >= 0 else -1
    factor = cmath.exp(complex(zoom, side * roll))
    return Similarity(factor, FACE_CENTRE * (1 - factor) + complex(side * forward, down))


def _eyes_to_mouth(landmarks: Array) -> complex:
    points = five_points(landmarks)
    return complex(points[3:].mean() - points[:2].mean())
