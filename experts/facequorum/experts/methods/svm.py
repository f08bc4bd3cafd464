"""A linear support vector machine (SVM) for each person, trained one against the rest on whitened HOG features.

Cortes and Vapnik, "Support-Vector Networks", Machine Learning, 1995.
"""

from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Corpus, Expert, Stage, table
from ..descriptors import hog, unit
from ..features.subspace import Subspace, pca_lda, synthetic_negatives
from ..features.views import frontal


def _gradients(face: Portrait) -> Array:
    return hog(np.sqrt(frontal(face) + 1), cell=4)


class Svm(Expert):
    """The negative examples are synthetic, so enrolling or forgetting one person changes no other person's SVM."""

    name = "svm"
    stage = Stage.SECOND
    version = 2
    synthetic = pose_models = True

    def __init__(self, model: Arrays) -> None:
        self._subspace = Subspace.unpack(model)
        self._negatives = model["negatives"].astype(np.float32)
        self._negative_kernel = self._negatives @ self._negatives.T

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        rows = corpus.table(_gradients)
        subspace = pca_lda(rows, corpus.people, 900, 384)
        return subspace.pack() | {"negatives": synthetic_negatives(subspace.directions(rows), 400).astype(np.float16)}

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._subspace.directions(table(faces, _gradients))

    def enroll(self, features: Array) -> Array:
        """The hyperplane's unit normal. Its bias is dropped, since score normalisation offsets each template anyway."""
        from sklearn.svm import SVC

        across = features @ self._negatives.T
        kernel = np.block([[features @ features.T, across], [across.T, self._negative_kernel]])
        is_person = np.arange(len(kernel)) < len(features)
        machine = SVC(C=1.0, kernel="precomputed", class_weight={True: 1 / len(features), False: 0.05})
        machine.fit(kernel, is_person)
        normal = machine.dual_coef_[0] @ np.vstack([features, self._negatives])[machine.support_]
        return unit(normal).astype(np.float32)
