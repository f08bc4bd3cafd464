"""Eigenface (Turk and Pentland): PCA of the pixels, here normalised for light, whitened, and compared by cosine."""

from collections.abc import Sequence

from facequorum.vision import Array, Portrait

from .contract import Arrays, Corpus, Expert, table
from .subspace import Subspace, pca
from .views import frontal, tan_triggs


def _pixels(face: Portrait) -> Array:
    return tan_triggs(frontal(face))


class Eigenface(Expert):
    name = "eigenface"

    def __init__(self, model: Arrays) -> None:
        self._subspace = Subspace.unpack(model)

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        return pca(corpus.table(_pixels), 400, whitening=1.0).pack()

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._subspace.directions(table(faces, _pixels))
