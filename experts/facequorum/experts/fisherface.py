"""Fisherface (Belhumeur and colleagues): PCA, then LDA, here of Gabor magnitudes.

The discriminants come from the background people, so one photo of an enrolled person is enough.
"""

from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait

from .contract import Arrays, Corpus, Expert, table
from .descriptors import gabor_jets
from .subspace import Subspace, pca_lda
from .views import frontal, local_contrast


def _magnitudes(face: Portrait) -> Array:
    return np.sqrt(gabor_jets(local_contrast(frontal(face)), step=4))


class Fisherface(Expert):
    name = "fisherface"

    def __init__(self, model: Arrays) -> None:
        self._subspace = Subspace.unpack(model)

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        return pca_lda(corpus.table(_magnitudes), corpus.people, 1000, 384).pack()

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._subspace.directions(table(faces, _magnitudes))
