"""Linear subspaces: fitting them by PCA and LDA, and storing them with one byte for each coefficient."""

from dataclasses import dataclass

import numpy as np

from facequorum.vision import Array

from ..base import Arrays
from ..descriptors import unit


@dataclass(frozen=True)
class Subspace:
    mean: Array
    basis: Array
    """Input dimensions x subspace dimensions."""

    def project(self, rows: Array) -> Array:
        return (rows - self.mean) @ self.basis

    def directions(self, rows: Array) -> Array:
        return unit(self.project(rows))

    def pack(self, prefix: str = "") -> dict[str, Array]:
        step = np.abs(self.basis).max(0) / 127 + 1e-30
        packed = {"mean": self.mean, "step": step.astype(np.float32), "basis": (self.basis / step).round().astype("i1")}
        return {prefix + key: value for key, value in packed.items()}

    @classmethod
    def unpack(cls, model: Arrays, prefix: str = "") -> "Subspace":
        return cls(model[prefix + "mean"], model[prefix + "basis"] * model[prefix + "step"])


def pca(rows: Array, dimensions: int, whitening: float = 0.0) -> Subspace:
    """The principal axes, each divided by its standard deviation to the power `whitening`."""
    from sklearn.utils.extmath import randomized_svd

    mean = rows.mean(0)
    dimensions = min(dimensions, len(rows) // 3, rows.shape[1])
    _, lengths, axes = randomized_svd(rows - mean, dimensions, n_oversamples=100, n_iter=1, random_state=0)
    return Subspace(mean, axes.T / (lengths / len(rows) ** 0.5 + 1e-6) ** whitening)


def scatter(rows: Array, people: Array) -> tuple[Array, Array]:
    """The covariance within people, and between them."""
    counts = np.bincount(people)
    means = np.zeros((len(counts), rows.shape[1]))
    np.add.at(means, people, rows)
    means /= counts[:, None]
    # People with the fewest rows have one photo and its augmented copies, which would understate their variation.
    varied = counts > counts.min() if counts.max() > counts.min() else counts > 0
    residuals = (rows - means[people])[varied[people]]
    return residuals.T @ residuals / len(residuals), np.cov(means.T)


def lda(rows: Array, people: Array, dimensions: int, shrinkage: float = 0.08) -> Subspace:
    """Fisher's linear discriminants.

    The axes are scaled to whiten the variation within a person. Those that separate people poorly are then scaled down.
    """
    from scipy.linalg import eigh

    within, between = scatter(rows, people)
    within += (shrinkage * np.trace(within) / len(within) + 1e-12) * np.eye(len(within))
    ratios, axes = eigh(between, within)
    ratios, axes = ratios[::-1][:dimensions].clip(0), axes[:, ::-1][:, :dimensions]
    return Subspace(rows.mean(0), (axes * np.sqrt(ratios / (1 + ratios))).astype(np.float32))


def pca_lda(rows: Array, people: Array, components: int, dimensions: int) -> Subspace:
    principal = pca(rows, components)
    return Subspace(principal.mean, principal.basis @ lda(principal.project(rows), people, dimensions).basis)


def synthetic_negatives(directions: Array, count: int) -> Array:
    """Feature vectors that belong to no real person: random draws from a Gaussian fitted to `directions`."""
    noise = np.random.default_rng(0).standard_normal((count, len(directions)), np.float32)
    return unit(noise @ (directions - directions.mean(0)) / len(directions) ** 0.5 + directions.mean(0))
