"""Eigenface (Turk and Pentland): PCA of the pixels, here normalised for light, whitened, and compared by cosine."""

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
        return pca_objective(np.diag(1 / (self._subspace.basis**2).sum(0)))  # whitening divided by each deviation
