"""A pretrained face embedding network on ONNX Runtime: SFace by default, or any that takes ArcFace-aligned crops.

Zhong, Deng, Hu, Zhao, Li and Wen, "SFace: Sigmoid-Constrained Hypersphere Loss for Robust Face Recognition", IEEE
Transactions on Image Processing, 2021.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import onnxruntime

from facequorum.vision import Array, Portrait
from facequorum.vision.degrade import relight
from facequorum.vision.geometry import FACE_CENTRE, MARGIN, Similarity, warp
from facequorum.vision.runtime import open_session

from ..base import Arrays, Expert, Stage
from ..descriptors import unit
from .quantising import quantised
from .realignment import realignment

log = logging.getLogger(__name__)

PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider", "CPUExecutionProvider")
_CPU = ["CPUExecutionProvider"]
MAX_DRIFT = 0.01
"""The most that a quantised copy may differ from the network on synthetic faces: its mean squared error, as a share of
the mean squared distance between different people. On real faces in hard light it is up to three times as large."""
_MIN_DISTANCE = 1e-4
"""Keeps the score of a photo against itself finite, and clear of rounding errors."""
_ZOOM = Similarity(1.08, -0.08 * FACE_CENTRE)
"""The mirrored view is also zoomed in slightly, so that averaging the two views cancels more of the network's noise."""


@dataclass(frozen=True)
class Embedder:
    """An ONNX model that takes (RGB pixel - mean) * scale, 1 x 3 x 112 x 112."""

    network: bytes
    mean: float
    scale: float

    def arrays(self) -> Arrays:
        settings = np.array([self.mean, self.scale], float)
        return {"network": np.frombuffer(self.network, np.uint8), "settings": settings}


def _open(network: bytes, providers: list[str]) -> tuple[onnxruntime.InferenceSession, bool]:
    """A session for the network, and whether a copy in 8-bit integers is worth trying.

    It is not on a GPU, nor for a network with PReLU layers, such as SFace. ONNX Runtime has no 8-bit PReLU, so the
    copy would convert to floats and back at every layer. It would be slower than the network with those rewritten.
    """
    import onnx  # here, so that the other experts' processes do not load it

    from .prelu import has_prelu, replace_prelu

    uses_prelu = has_prelu(model := onnx.load_from_string(network))
    if uses_prelu and providers == _CPU:
        replace_prelu(model)
        network = model.SerializeToString()
    session = open_session(network, providers)
    return session, session.get_providers() == _CPU and not uses_prelu


class Embedding(Expert):
    """A score is minus the logarithm of the cosine distance.

    If one embedder's distances are a constant multiple of another's, their scores then differ only by a constant.
    """

    name = "embedding"
    version = 2
    pose_models = pretrained = True
    cost = 50.0
    stage = Stage.FIRST
    shortlist_weight = 8.0

    def __init__(self, model: Arrays) -> None:
        installed = [provider for provider in PROVIDERS if provider in onnxruntime.get_available_providers()]
        self._session, try_int8 = _open(model["network"].tobytes(), installed)
        self._to_quantise = model["network"] if try_int8 else None  # a network can be large, so none is kept for long
        self._input = self._session.get_inputs()[0].name
        self._mean, self._scale = model["settings"].tolist()

    def embed(self, crop: Array, session: Any = None) -> Array:
        # One picture at a time, because some ONNX files fix the batch size at 1.
        return unit((session or self._session).run(None, self._feed(crop))[0].ravel())

    def warm_up(self, faces: Sequence[Portrait]) -> None:
        """Switch to a faster copy of the network in 8-bit integers, if it agrees with the original on these faces."""
        if self._to_quantise is None:
            return
        rng, network, self._to_quantise = np.random.default_rng(0), self._to_quantise, None
        crops = [relight(face.crop, rng) if index % 3 else face.crop for index, face in enumerate(faces[:48])]
        try:
            int8 = open_session(quantised(network, [self._feed(crop) for crop in crops[::2]]))
            exact, approximate = (np.stack([self.embed(crop, each) for crop in crops[1::2]]) for each in (None, int8))
        except Exception as error:  # the quantiser refuses some graphs, with errors of many types
            log.info("The embedder cannot be quantised, and runs as it is: %s", error)
            return
        if ((exact - approximate) ** 2).sum(1).mean() < MAX_DRIFT * 2 * exact.var(0).sum():
            self._session = int8

    def glance(self, faces: Sequence[Portrait]) -> Array:
        return np.stack([self.embed(warp(face.crop, realignment(face.landmarks))) for face in faces])

    def look_again(self, faces: Sequence[Portrait], glanced: Array) -> Array:
        closer = (warp(face.crop, realignment(face.landmarks).then(_ZOOM)) for face in faces)
        return unit(glanced + np.stack([self.embed(cv2.flip(crop, 1)) for crop in closer]))

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self.look_again(faces, self.glance(faces))

    def compare(self, features: Array, templates: Array) -> Array:
        return -np.log((1 - features @ templates.T).clip(0) + _MIN_DISTANCE)

    def _feed(self, crop: Array) -> dict[str, Array]:
        pixels = np.array([cv2.split(crop[MARGIN:-MARGIN, MARGIN:-MARGIN])], np.float32)
        return {self._input: (pixels - self._mean) * self._scale}
