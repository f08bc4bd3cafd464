"""Fisherfaces: PCA followed by LDA. Here the input is Gabor magnitudes, not pixels.

The discriminants are fitted on the background model's people, so one photo of an enrolled person is enough.

Belhumeur, Hespanha and Kriegman, "Eigenfaces vs. Fisherfaces: Recognition Using Class Specific Linear Projection", IEEE
Transactions on Pattern Analysis and Machine Intelligence, 1997.
"""

import numpy as np

from facequorum.vision import Array, Portrait

from ..adaptation.transfer import Objective, Transferable, lda_objective
from ..base import Arrays, Corpus, Stage
from ..descriptors import gabor_jets
from ..features.subspace import pca_lda, scatter
from ..features.views import frontal, local_contrast


class Fisherface(Transferable):
    name = "fisherface"
    stage = Stage.SECOND

    def __init__(self, model: Arrays) -> None:
        super().__init__(model)
        self._scatter = model["scatter"]

    @staticmethod
    def inputs(face: Portrait) -> Array:
        return np.sqrt(gabor_jets(local_contrast(frontal(face)), step=4))

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        rows = corpus.table(cls.inputs)
        subspace = pca_lda(rows, corpus.people, 1000, 384)
        diagonals = [matrix.diagonal() for matrix in scatter(subspace.project(rows), corpus.people)]
        return subspace.pack() | {"scatter": np.array(diagonals, np.float32)}

    def objective(self) -> Objective:
        return lda_objective(*map(np.diag, self._scatter))
