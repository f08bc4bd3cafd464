"""Transfer subspace learning (Si, Tao and Geng; for faces at a distance, Anuse, Deshmukh and Vyas).

It minimises F(W) + alpha D(W) over orthonormal W. F is the objective of PCA or LDA on the source. D is the quadratic
Bregman divergence between kernel estimates of the densities of the projected source and target. Each is divided by
its starting value, since D's own scale vanishes in many dimensions.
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
"""Dimensions given up to the camera. Giving up a quarter of them cost more than the transfer gained."""
MIN_HARDSHIP, MIN_FACES = 1.0, 40
"""A camera whose faces are large, frontal and evenly lit has nothing to transfer to."""

Objective = Callable[[Array], tuple[float, Array]]
"""A basis to a value and its gradient."""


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
    """Without each sample's kernel with itself, which does not depend on the basis."""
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
    """Gradient descent from the plain solution, with a line search and QR back onto the orthonormal bases."""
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
    """An expert that projects onto a subspace, and on a camera unlike its stills learns a slightly smaller one."""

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
        """The method's own, within the subspace."""

    def describe(self, faces: Sequence[Portrait]) -> Array:
        projected = self._subspace.project(table(faces, self.inputs))
        return unit(projected if self._transfer is None else projected @ self._transfer)

    def adapt(self, stills: Sequence[Portrait], strangers: Sequence[Portrait]) -> Arrays:
        hardship = np.median(
            [face.conditions.smallness + face.conditions.yaw + face.conditions.side_light for face in strangers]
        )
        if hardship < MIN_HARDSHIP or len(strangers) < MIN_FACES:
            return {}
        source, target = self.describe(stills), self.describe(strangers)
        start = np.eye(source.shape[1], source.shape[1] - DROPPED, dtype=np.float32)
        return {"transfer": transfer(self.objective(), start, source, target, ALPHA)}

    def adapted(self, adaptation: Arrays) -> Expert:
        twin = copy(self)
        twin._transfer = adaptation["transfer"]
        return twin


def _squared_distances(points: Array) -> Array:
    lengths = (points**2).sum(1)
    return (lengths[:, None] + lengths - 2 * points @ points.T).clip(0)
