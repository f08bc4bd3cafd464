"""A small convolutional network of our own, which ships in the package.

It was trained on faces rendered from many angles, by `convnet.py` and then `finetune.py` in tools/networks. See
docs/reference/model-card.md.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from facequorum.vision import Array, Portrait
from facequorum.vision.runtime import open_session

from ..base import Arrays, Expert, Stage
from ..descriptors import unit

MODEL = Path(__file__).with_name("convnet.onnx")
WINDOW = 64
TYPICAL_NORM = 1.2
"""The network's output vector is shorter than this for a face unlike those that it was trained on. Such a face's
features, and so its scores, are scaled down in proportion."""


def window(crop: Array) -> Array:
    return cv2.resize(crop, (WINDOW, WINDOW), interpolation=cv2.INTER_AREA)


class Convnet(Expert):
    name = "convnet"
    pose_models = True
    cost = 1.0
    stage = Stage.FIRST
    shortlist_weight = 4.0
    same_person_score = 0.75

    def __init__(self, model: Arrays) -> None:
        self._session = open_session(MODEL.read_bytes())

    @classmethod
    def fingerprint(cls) -> Arrays:
        return {"digest": np.frombuffer(hashlib.sha256(MODEL.read_bytes()).digest(), np.uint8)}

    def glance(self, faces: Sequence[Portrait]) -> Array:
        return self._embed(np.stack([window(face.crop) for face in faces]))

    def look_again(self, faces: Sequence[Portrait], glanced: Array) -> Array:
        both = glanced + self._embed(np.stack([cv2.flip(window(face.crop), 1) for face in faces]))
        return unit(both) * np.linalg.norm(glanced, axis=1, keepdims=True)

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self.look_again(faces, self.glance(faces))

    def _embed(self, windows: Array) -> Array:
        out = self._session.run(None, {"pixels": windows.transpose(0, 3, 1, 2).astype(np.float32, order="C")})[0]
        return out / np.maximum(np.linalg.norm(out, axis=1, keepdims=True), TYPICAL_NORM)
