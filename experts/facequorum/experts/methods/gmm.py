"""A Gaussian mixture model (GMM) of the DCT-mod2 features of a face's blocks.

A universal model describes faces in general. A person's model is a copy whose means are moved towards their face by
maximum a posteriori (MAP) adaptation. The score is a linear approximation of the log-likelihood ratio between the two:
the dot product of the person's and the probe's offsets from the universal means. The offsets are first projected by LDA
onto the subspace that varies least between photos of one person, and scaled to length 1.

Cardinaux, Sanderson and Bengio, "User Authentication via Adapted Statistical Models of Face Images", IEEE Transactions
on Signal Processing, 2006.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Corpus, Expert, table
from ..descriptors import dct_mod2
from ..features.subspace import Subspace, pca_lda
from ..features.views import frontal, local_contrast

COMPONENTS = 128
RELEVANCE = 4.0
POSITION_WEIGHT = 25.0
"""Scales a block's position in the initial clustering, so that each Gaussian covers one region of the face."""


def blocks(face: Portrait) -> Array:
    """Each block's coefficients, normalised within the block and over the face, and then its position."""
    grid = dct_mod2(local_contrast(frontal(face)), block=12, step=2, coefficients=28)
    rows = grid.reshape(-1, grid.shape[2])
    rows = rows / (np.sqrt((rows * rows).mean(1, keepdims=True)) + 0.1 * rows.std() + 1e-6)
    position = np.indices(grid.shape[:2]).reshape(2, -1).T / grid.shape[:2] * 2 - 1
    return np.hstack([(rows - rows.mean(0)) / (rows.std(0) + 1e-6), POSITION_WEIGHT * position], dtype=np.float32)


class UniversalModel:
    def __init__(self, model: Arrays) -> None:
        self._means, variances = model["means"], model["variances"]
        self._deviations = np.sqrt(variances)
        self._linear = np.vstack([(self._means / variances).T, -0.5 / variances.T])
        self._constant = np.log(model["priors"]) - 0.5 * (self._means**2 / variances + np.log(variances)).sum(1)

    def adaptation(self, face: Portrait) -> Array:
        """How far MAP adaptation to this face moves each mean, in standard deviations."""
        rows = blocks(face)
        log_joint = np.hstack([rows, rows * rows]) @ self._linear + self._constant
        posterior = np.exp((log_joint - log_joint.max(1, keepdims=True)).clip(-30))
        posterior /= posterior.sum(1, keepdims=True)
        counts = posterior.sum(0)[:, None]
        return (posterior.T @ rows - counts * self._means) / (counts + RELEVANCE) / self._deviations


class Gmm(Expert):
    name = "gmm"
    pose_models = True

    def __init__(self, model: Arrays) -> None:
        self._universal, self._subspace = UniversalModel(model), Subspace.unpack(model)

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        rng = np.random.default_rng(0)
        faces = corpus.faces[:: max(len(corpus.faces) // 1200, 1)]
        sample = np.vstack([rng.permutation(blocks(face))[:50] for face in faces]).astype(float)
        mixture = GaussianMixture(COMPONENTS, covariance_type="diag", reg_covar=1e-3, max_iter=10, random_state=0)
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            mixture.fit(sample)
        fitted = {"priors": mixture.weights_, "means": mixture.means_, "variances": mixture.covariances_}
        model = {key: value.astype(np.float32) for key, value in fitted.items()}
        return model | pca_lda(corpus.table(UniversalModel(model).adaptation), corpus.people, 800, 320).pack()

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._subspace.directions(table(faces, self._universal.adaptation))
