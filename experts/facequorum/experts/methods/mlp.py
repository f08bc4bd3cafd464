"""A multilayer perceptron, trained to identify the background model's people from the texture of their faces.

Enrolling someone needs no retraining. The weights of their output unit are imprinted: set to the mean of their photos'
hidden activations, after an LDA projection.

Qi, Brown and Lowe, "Low-Shot Learning with Imprinted Weights", CVPR, 2018.
"""

import warnings
from collections.abc import Sequence

import cv2
import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Corpus, Expert, table
from ..descriptors import hog, lbp
from ..features.subspace import Subspace, lda, pca_lda
from ..features.views import frontal, local_contrast, rigid


def _texture(face: Portrait) -> Array:
    """LBP, HOG and pixels. HOG uses the unwarped view, to keep the proportions that the other experts lose."""
    warped = frontal(face)
    patterns = lbp(cv2.GaussianBlur(warped, (0, 0), 0.6), radius=2, cell=8)
    return np.concatenate([patterns, hog(np.sqrt(rigid(face) + 1), cell=4) * 3, local_contrast(warped) / 5], axis=None)


class Mlp(Expert):
    name = "mlp"
    pose_models = True

    def __init__(self, model: Arrays) -> None:
        self._inputs, self._outputs = Subspace.unpack(model, "inputs_"), Subspace.unpack(model, "outputs_")
        self._weights, self._biases = model["weights"].astype(np.float32), model["biases"]

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        rows = corpus.table(_texture)
        inputs = pca_lda(rows, corpus.people, 900, 384)
        inputs = Subspace(inputs.mean, inputs.basis * 0.3)  # keeps the units out of saturation
        projected = inputs.project(rows)
        network = MLPClassifier([768], "tanh", alpha=0.01, max_iter=6, random_state=0)
        with warnings.catch_warnings(
            category=ConvergenceWarning, action="ignore"
        ):  # it stops early, against overfitting
            network.fit(projected, corpus.people)
        weights, biases = network.coefs_[0], network.intercepts_[0]
        outputs = lda(np.tanh(projected @ weights + biases), corpus.people, 320, shrinkage=0.3)
        layer = {"weights": weights.astype(np.float16), "biases": biases}
        return inputs.pack("inputs_") | layer | outputs.pack("outputs_")

    def describe(self, faces: Sequence[Portrait]) -> Array:
        hidden = np.tanh(self._inputs.project(table(faces, _texture)) @ self._weights + self._biases)
        return self._outputs.directions(hidden)
