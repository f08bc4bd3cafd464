"""A pseudo-2D hidden Markov model (HMM) of the DCT-mod2 features of a face's blocks.

A chain of states runs down the face. Each of them is itself a chain of states across one row of blocks, and each of
those emits from a few Gaussians. A universal model describes faces in general, and a person's model is a copy whose
means are moved towards their face by maximum a posteriori (MAP) adaptation. The score is the log-likelihood ratio
between the two models, each along its own best path. Nested Viterbi searches find the paths.

Cardinaux, Sanderson and Bengio, "User Authentication via Adapted Statistical Models of Face Images", IEEE Transactions
on Signal Processing, 2006.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Corpus, Expert, table
from ..descriptors import dct_mod2
from ..features.views import frontal, local_contrast

ROWS, COLUMNS, FEATURES = 14, 12, 24
"""The grid of blocks, and the number of features in each block."""
DOWN, ACROSS, MIXTURE = 10, 8, 2
"""The number of states down the face and across a row, and of Gaussians in each state."""
RELEVANCE = 2.5
ROUNDS = 4
_IMPOSSIBLE = np.float32(-1e9)
# A path stays or moves on by one state at each step, so a row can only be in the states near its own height.
_IN_ROW, _IN_STATE = np.nonzero(np.abs((np.arange(ROWS)[:, None] + 0.5) * DOWN / ROWS - np.arange(DOWN) - 0.5) < 1.3)


def _blocks(face: Portrait) -> Array:
    grid = dct_mod2(local_contrast(frontal(face)), block=12, step=4, coefficients=FEATURES - 3)
    grid = grid / (np.sqrt((grid * grid).mean(2, keepdims=True)) + 0.1 * grid.std() + 1e-6)
    return (grid - grid.mean((0, 1))) / (grid.std((0, 1)) + 1e-6)


def viterbi(emissions: Array) -> Array:
    """The log-likelihood of the best path to each state at each step.

    `emissions` and the result are steps x states, and any further axes are independent searches. A path starts in the
    first state, and at each step stays or moves to the next.
    """
    best = emissions.copy()
    best[0, 1:] = _IMPOSSIBLE
    for before, now in pairwise(best):
        now[0] += before[0]
        now[1:] += np.maximum(before[1:], before[:-1])
    return best


def trace(best: Array) -> Array:
    """Backtrack through `viterbi`'s steps x states x searches, from the last state. Returns each step's state."""
    paths = np.arange(best.shape[2])
    states = np.full((len(best), len(paths)), best.shape[1] - 1)
    for step in range(len(best) - 2, -1, -1):
        later = states[step + 1]
        states[step] = later - ((later > 0) & (best[step, later - 1, paths] > best[step, later, paths]))
    return states


def _search(emissions: Array) -> tuple[Array, Array]:
    """Run Viterbi across each row, and then down the face. Returns both tables.

    `emissions` is columns x states across x (row, state down) pairs x models.
    """
    across = viterbi(emissions)
    rows = np.full((ROWS, DOWN, emissions.shape[3]), _IMPOSSIBLE)
    rows[_IN_ROW, _IN_STATE] = across[-1, -1]
    return across, viterbi(rows)


class Hmm(Expert):
    """A template holds each mean's offset from the universal model, indexed by state down, state across, Gaussian."""

    name = "hmm"
    scans = False
    pose_models = True

    def __init__(self, model: Arrays) -> None:
        self._means, self._variances, self._priors = model["means"], model["variances"], model["priors"]
        self._constants = np.log(self._priors) - np.log(self._variances).sum(3) / 2

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        """Viterbi training, starting with the blocks divided evenly among the states."""
        faces = table(corpus.faces[:: len(corpus.faces) // 1000 + 1], _blocks).reshape(-1, ROWS, COLUMNS, FEATURES)
        states = (np.arange(ROWS)[:, None] * DOWN // ROWS * ACROSS + np.arange(COLUMNS) * ACROSS // COLUMNS) * MIXTURE
        gaussians = states + np.random.default_rng(0).integers(MIXTURE, size=faces.shape[:3])
        for _ in range(ROUNDS):
            counts, sums = _totals(gaussians, faces)
            means = sums / (counts + 1)
            variances = (_totals(gaussians, faces**2)[1] + 20) / (counts + 20) - means**2
            priors = (counts[..., 0] + 1) / (counts[..., 0] + 1).sum(2, keepdims=True)
            model = {"means": means, "variances": variances.clip(0.05), "priors": priors}
            gaussians = np.stack([*map(cls(model).align, faces)])
        return model

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return table(faces, _blocks)

    def align(self, blocks: Array) -> Array:
        """The number of the Gaussian that emits each block, on the universal model's best path."""
        densities = self._densities(blocks)
        across, down = _search(densities.max(3).transpose(1, 2, 0)[..., None])
        (state_down,) = trace(down).T
        pairs = np.flatnonzero(state_down[_IN_ROW] == _IN_STATE)
        state_across = trace(across[:, :, pairs, 0]).T
        chosen = densities[pairs[:, None], np.arange(COLUMNS), state_across].argmax(2)
        return (state_down[:, None] * ACROSS + state_across) * MIXTURE + chosen

    def enroll(self, features: Array) -> Array:
        faces = features.reshape(-1, ROWS, COLUMNS, FEATURES)
        counts, sums = _totals(np.stack([*map(self.align, faces)]), faces)
        return ((sums - counts * self._means) / (counts + RELEVANCE * len(faces) ** 0.5)).ravel()

    def compare(self, features: Array, templates: Array) -> Array:
        moves = np.vstack([templates, np.zeros_like(templates[:1])]).reshape(-1, *self._means.shape)
        linear_terms = moves / self._variances
        costs = (linear_terms * (self._means + moves / 2)).sum(4).transpose(1, 2, 3, 0)[_IN_STATE, None]
        linear_terms = linear_terms.transpose(1, 4, 2, 3, 0).reshape(DOWN, FEATURES, -1)[_IN_STATE]
        scores = []
        for blocks in features.reshape(-1, ROWS, COLUMNS, FEATURES):
            densities = (blocks[_IN_ROW] @ linear_terms).reshape(len(_IN_ROW), COLUMNS, ACROSS, MIXTURE, -1)
            densities += self._densities(blocks)[..., None] - costs
            likelihoods = _search(densities.max(3).transpose(1, 2, 0, 3))[1][-1, -1]
            scores.append((likelihoods[:-1] - likelihoods[-1]) / (ROWS * COLUMNS))
        return np.stack(scores)

    def _densities(self, blocks: Array) -> Array:
        """The universal model's log densities: (row, state down) pairs x columns x states across x Gaussians."""
        precisions = (1 / self._variances).reshape(DOWN, -1, FEATURES)[_IN_STATE].transpose(0, 2, 1)
        means, rows = self._means.reshape(DOWN, -1, FEATURES)[_IN_STATE].transpose(0, 2, 1), blocks[_IN_ROW]
        exponents = rows @ (means * precisions) - (rows**2 @ precisions + (means**2 * precisions).sum(1)[:, None]) / 2
        return exponents.reshape(len(rows), COLUMNS, ACROSS, MIXTURE) + self._constants[_IN_STATE, None]


def _totals(gaussians: Array, blocks: Array) -> tuple[Array, Array]:
    """How many blocks each Gaussian emitted, and their sum."""
    shape, count = (DOWN, ACROSS, MIXTURE, -1), DOWN * ACROSS * MIXTURE
    sums = [np.bincount(gaussians.ravel(), each, count) for each in blocks.reshape(-1, FEATURES).T]
    counts = np.bincount(gaussians.ravel(), minlength=count)
    return counts.reshape(shape).astype(np.float32), np.column_stack(sums).reshape(shape).astype(np.float32)
