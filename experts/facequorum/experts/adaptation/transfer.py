"""Transfer subspace learning: finds a subspace in which clear photos and a camera's faces are distributed alike.

The clear photos are the source, and the camera's faces are the target. The method minimises F(W) + alpha D(W) over
orthonormal bases W. F is the objective of PCA or LDA on the source. D is the quadratic Bregman divergence between
kernel density estimates of the projected source and target. Each term is divided by its starting value, because D
would otherwise be vanishingly small in many dimensions.

Si, Tao and Geng, "Bregman Divergence-Based Regularization for Transfer Subspace Learning", IEEE Transactions on
Knowledge and Data Engineering, 2010.
Anuse, Deshmukh and Vyas, "Transfer Subspace Learning Model for Face Recognition at a Distance", International Journal
of Image, Graphics and Signal Processing, 2017.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import copy

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Expert, table
from ..descriptors import unit
from ..features.subspace import Subspace

ALPHA = 0.5
DROPPED = 8
"""A camera's subspace has this many fewer dimensions. Dropping a quarter of them lost more accuracy than it gained."""
MIN_DIFFICULTY, MIN_FACES = 1.0, 40
"""Transfer is skipped for a camera whose faces are large, frontal and evenly lit, or that has too few faces."""

Objective = Callable[[Array], tuple[float, Array]]
"""A function that takes a basis, and returns the value to minimise and its gradient."""


def pca_objective(covariance: Array) -> Objective:
    def objective(basis: Array) -> tuple[float, Array]:
        spread = covariance @ basis
        return -float(np.vdot(basis, spread)), -2 * spread

    return objective


def lda_objective(within: Array, between: Array) -> Objective:
    def objective(basis: Array) -> tuple[float, Array]:
        noise, signal = within @ basis, between @ basis
        a, b = float(np.vdot(basis, noise)), float(np.vdot(basis, signal))
        return a / b, 2 * noise / b - 2 * a * signal / b**2

    return objective


def divergence(source: Array, target: Array, bandwidth: float) -> Objective:
    """The term D. Each sample's kernel with itself is left out, since it does not depend on the basis."""
    rows = np.vstack([source, target])
    signs = np.repeat([1 / len(source), -1 / len(target)], [len(source), len(target)]).astype(rows.dtype)
    pairs = np.outer(signs, signs) * (1 - np.eye(len(rows), dtype=rows.dtype))

    def objective(basis: Array) -> tuple[float, Array]:
        projected = rows @ basis
        kernel = pairs * np.exp(-_squared_distances(projected) / (4 * bandwidth**2))
        pulled = kernel.sum(1)[:, None] * projected - kernel @ projected
        return float(kernel.sum()), -rows.T @ pulled / bandwidth**2

    return objective


def transfer(objective: Objective, start: Array, source: Array, target: Array, alpha: float, steps: int = 25) -> Array:
    """Gradient descent from `start`, with an adaptive step. A QR decomposition keeps the basis orthonormal."""
    bandwidth = float(np.sqrt(np.median(_squared_distances(np.vstack([source, target]) @ start)))) / 3
    apart = divergence(source, target, bandwidth)
    terms = [(term, weight / (abs(term(start)[0]) + 1e-12)) for term, weight in ((objective, 1), (apart, alpha))]

    def total(basis: Array) -> tuple[float, Array]:
        (f, df), (d, dd) = ([scale * part for part in term(basis)] for term, scale in terms)
        return f + d, df + dd  # type: ignore[return-value]

    basis, (value, gradient), step = start, total(start), 1.0
    for _ in range(steps):
        tangent = gradient - basis @ (basis.T @ gradient)
        moved = np.linalg.qr(basis - step * tangent / (np.linalg.norm(tangent) + 1e-12))[0]
        if (tried := total(moved))[0] < value:
            basis, (value, gradient), step = moved, tried, 1.3 * step
        else:
            step /= 3
    return basis


class Transferable(Expert):
    """An expert that projects onto a subspace, and learns a slightly smaller one for a camera with poor faces."""

    pose_models = synthetic = True
    version = 2

    def __init__(self, model: Arrays) -> None:
        self._subspace = Subspace.unpack(model)
        self._transfer: Array | None = None

    @staticmethod
    @abstractmethod
    def inputs(face: Portrait) -> Array: ...

    @abstractmethod
    def objective(self) -> Objective:
        """The term F for this method, in the coordinates of its subspace."""

    def describe(self, faces: Sequence[Portrait]) -> Array:
        projected = self._subspace.project(table(faces, self.inputs))
        return unit(projected if self._transfer is None else projected @ self._transfer)

    def adapt(self, stills: Sequence[Portrait], strangers: Sequence[Portrait]) -> Arrays:
        difficulty = np.median(
            [face.conditions.smallness + face.conditions.yaw + face.conditions.side_light for face in strangers]
        )
        if difficulty < MIN_DIFFICULTY or len(strangers) < MIN_FACES:
            return {}
        source, target = self.describe(stills), self.describe(strangers)
        start = np.eye(source.shape[1], source.shape[1] - DROPPED, dtype=np.float32)
        return {"transfer": transfer(self.objective(), start, source, target, ALPHA)}

    def adapted(self, adaptation: Arrays) -> Expert:
        adapted = copy(self)
        adapted._transfer = adaptation["transfer"]
        return adapted


def _squared_distances(points: Array) -> Array:
    lengths = (points**2).sum(1)
    return (lengths[:, None] + lengths - 2 * points @ points.T).clip(0)
