"""Minivision's MiniFASNets, which class a face in its surroundings as a print, a live face or a screen.

The evidence for a print and for a screen are held to limits of their own. A live face that is blurred, small or
without colour often looks like a screen to the networks, and seldom like a print.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..faces import FACE_HEIGHT, Face
from ..geometry import FACE_WIDTH, Array, turn
from ..pictures import Picture
from ..runtime import open_session
from .checks import LivenessCheck, LivenessChecker, installed_checks

SIDE = 80
LIMITS = np.array([[-1.7, 2.2], [-8.1, -2.3]])
"""For a print and for a screen: the log-odds of a live face under which it is a spoof, and from which it is live.
`tools/fit_liveness.py` prints them."""
SMALL, DARK, TIGHT = 32, 24, 1.1
"""A face is poorly seen under this width in pixels, this grey level, or this many times its size in the frame."""
POOR_WEIGHT = 1 / 3
"""A poorly seen face is never live, and its evidence of a spoof counts for this much."""
MIN_COLOUR = 1.0


class LivenessNetwork(NamedTuple):
    model: bytes
    """ONNX, from N x 3 x 80 x 80 in BGR to three logits."""
    context: float
    """How many times the face's box it is shown."""


class MiniFasNets(LivenessCheck):
    name = "minifasnet"

    def __init__(self, networks: Sequence[LivenessNetwork]) -> None:
        self._sessions = [(open_session(network.model), network.context) for network in networks]

    def score(self, picture: Picture, face: Face) -> float | None:
        if not has_colour(picture):  # a night camera: the networks take most of its live faces for spoofs
            return None
        spoof, live = LIMITS.T
        score = float((2 * (self.log_odds(picture, face) - spoof) / (live - spoof) - 1).min())
        return min(POOR_WEIGHT * score, 0) if is_poorly_seen(picture, face) else score

    def log_odds(self, picture: Picture, face: Face) -> Array:
        """Of a live face against a print, and against a screen. Each is the mean over the networks."""
        outputs = []
        for session, context in self._sessions:
            bgr = surroundings(picture, face, context, SIDE)[..., ::-1].transpose(2, 0, 1)
            outputs.append(session.run(None, {session.get_inputs()[0].name: bgr[None].astype(np.float32)})[0][0])
        logits = np.mean(outputs, 0)
        return logits[1] - logits[[0, 2]]


def open_checker(networks: Sequence[LivenessNetwork]) -> LivenessChecker:
    """The networks, if there are any, and the checks that the user has installed."""
    return LivenessChecker([*([MiniFasNets(networks)] if networks else []), *installed_checks()])


def surroundings(picture: Picture, face: Face, context: float, side: int) -> Array:
    """The face's box, enlarged `context` times or as far as fits, moved inside the picture, and made upright."""
    whole, centre = np.array(picture.pixels.shape[1::-1]), face.box.centre * picture.scale
    extent = _extent(picture, face) * min(context, _room(picture, face))
    start = np.clip([centre.real, centre.imag] - extent / 2, 0, np.maximum(whole - extent, 0))
    (left, top), (right, bottom) = start.astype(int), np.ceil(start + extent).astype(int)
    return turn(cv2.resize(picture.pixels[top:bottom, left:right], (side, side)), face.to_crop.quarter_turns)[0]


def is_poorly_seen(picture: Picture, face: Face) -> bool:
    grey = cv2.cvtColor(face.crop[44:112, 34:94], cv2.COLOR_RGB2GRAY)
    return face.size * picture.scale < SMALL or float(grey.mean()) < DARK or _room(picture, face) < TIGHT


def has_colour(picture: Picture) -> bool:
    """Of the whole picture, so that a grey print in a coloured room is judged. One tint throughout is no colour."""
    samples = cv2.resize(picture.pixels, (40, 40), interpolation=cv2.INTER_NEAREST).reshape(-1, 3)
    return bool(np.linalg.eigvalsh(np.cov(samples.T))[1] > MIN_COLOUR**2)


def _extent(picture: Picture, face: Face) -> Array:
    """The width and height of the face in the picture's pixels, with any part that lies outside."""
    upright = face.size * picture.scale * np.array([1, FACE_HEIGHT / FACE_WIDTH])
    return upright[::-1] if face.to_crop.quarter_turns % 2 else upright


def _room(picture: Picture, face: Face) -> float:
    return float((picture.pixels.shape[1::-1] / _extent(picture, face)).min())
