"""A pretrained ArcFace-style network on ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime

from facequorum.vision import Array, Portrait
from facequorum.vision.geometry import FACE_CENTRE, MARGIN, Similarity, warp
from facequorum.vision.runtime import open_session

from .contract import Arrays, Expert
from .descriptors import unit

PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider", "CPUExecutionProvider")
_CLOSER = Similarity(1.08, -0.08 * FACE_CENTRE)
"""The second, mirrored look is also a little closer, which averages out more of the network's noise."""


@dataclass(frozen=True)
class Embedder:
    """An ONNX model that takes (RGB pixel - mean) * scale, 1 x 3 x 112 x 112."""

    network: bytes
    mean: float
    scale: float
    impostor_cosine: float

    def arrays(self) -> Arrays:
        settings = np.array([self.mean, self.scale, self.impostor_cosine], float)
        return {"network": np.frombuffer(self.network, np.uint8), "settings": settings}


class Embedding(Expert):
    """Scores are minus the logarithm of a distance, so stretching an embedder's space only shifts them."""

    name = "embedding"
    pose_models = True

    def __init__(self, model: Arrays) -> None:
        installed = [provider for provider in PROVIDERS if provider in onnxruntime.get_available_providers()]
        self._session = open_session(model["network"].tobytes(), installed)
        self._input = self._session.get_inputs()[0].name
        self._mean, self._scale, cosine = model["settings"].tolist()
        self._least_distance = 0.02 * (1 - cosine)
        self.impostor_score = float(self._score(np.array(cosine)))

    def embed(self, crop: Array) -> Array:
        # One picture a run: some files fix the batch size, and a CPU thread gains nothing from more.
        pixels = crop[MARGIN:-MARGIN, MARGIN:-MARGIN].transpose(2, 0, 1)[None].astype(np.float32, order="C")
        return unit(self._session.run(None, {self._input: (pixels - self._mean) * self._scale})[0].ravel())

    def glance(self, faces: Sequence[Portrait]) -> Array:
        return np.stack([self.embed(face.crop) for face in faces])

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return unit(np.stack([self.embed(face.crop) + self.embed(warp(face.crop, _CLOSER)[:, ::-1]) for face in faces]))

    def compare(self, features: Array, templates: Array) -> Array:
        return self._score(features @ templates.T)

    def _score(self, cosine: Array) -> Array:
        return -np.log((1 - cosine).clip(0) + self._least_distance)
