"""Eigenfaces: PCA of the pixels. Here they are normalised for lighting first, then whitened and compared by cosine.

Turk and Pentland, "Eigenfaces for Recognition", Journal of Cognitive Neuroscience, 1991.
"""

import numpy as np

from facequorum.vision import Array, Portrait

from ..adaptation.transfer import Objective, Transferable, pca_objective
from ..base import Arrays, Corpus, Stage
from ..features.subspace import pca
from ..features.views import frontal, tan_triggs


class Eigenface(Transferable):
    name = "eigenface"
    stage = Stage.SECOND

    @staticmethod
    def inputs(face: Portrait) -> Array:
        return tan_triggs(frontal(face))

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        return pca(corpus.table(cls.inputs), 400, whitening=1.0).pack()

    def objective(self) -> Objective:
        # Whitening divided each axis by its standard deviation, so the axis's length gives back the variance.
        return pca_objective(np.diag(1 / (self._subspace.basis**2).sum(0)))
