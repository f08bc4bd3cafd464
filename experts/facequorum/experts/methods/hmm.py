"""The pseudo-2D hidden Markov model, with MAP adaptation (Cardinaux, Sanderson and Bengio).

A chain of states runs down the face. Each of them is a chain of states across one row of DCT blocks, and each of
those emits from a few Gaussians. A person's model is the universal one with adapted means. The score is the
log-likelihood ratio of the two along their own best paths, which nested Viterbi searches find.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Corpus, Expert, table
from ..descriptors import dct_mod2
from ..features.views import frontal, local_contrast

ROWS, COLUMNS, FEATURES = 14, 12, 24
"""Of blocks."""
DOWN, ACROSS, MIXTURE = 10, 8, 2
"""Of states, and of Gaussians in each."""
RELEVANCE = 2.5
ROUNDS = 4
_NEVER = np.float32(-1e9)
# A path stays or moves on by one state at each step, so a row can only be in the states near its own height.
_IN_ROW, _IN_STATE = np.nonzero(np.abs((np.arange(ROWS)[:, None] + 0.5) * DOWN / ROWS - np.arange(DOWN) - 0.5) < 1.3)


def _blocks(face: Portrait) -> Array:
    grid = dct_mod2(local_contrast(frontal(face)), block=12, step=4, coefficients=FEATURES - 3)
    grid = grid / (np.sqrt((grid * grid).mean(2, keepdims=True)) + 0.1 * grid.std() + 1e-6)
    return (grid - grid.mean((0, 1))) / (grid.std((0, 1)) + 1e-6)


def viterbi(emissions: Array) -> Array:
    """The best path to each of steps x states x anything, from the first state, staying or moving on by one."""
    best = emissions.copy()
    best[0, 1:] = _NEVER
    for before, now in pairwise(best):
        now[0] += before[0]
        now[1:] += np.maximum(before[1:], before[:-1])
    return best


def trace(best: Array) -> Array:
    """Each step's state on the path that ends in the last state, for `viterbi`'s steps x states x paths."""
    paths = np.arange(best.shape[2])
    states = np.full((len(best), len(paths)), best.shape[1] - 1)
    for step in range(len(best) - 2, -1, -1):
        later = states[step + 1]
        states[step] = later - ((later > 0) & (best[step, later - 1, paths] > best[step, later, paths]))
    return states


def _search(emissions: Array) -> tuple[Array, Array]:
    """Emissions are columns x states across x (row, state down) pairs x models. Gives the tables across, and down."""
    across = viterbi(emissions)
    rows = np.full((ROWS, DOWN, emissions.shape[3]), _NEVER)
    rows[_IN_ROW, _IN_STATE] = across[-1, -1]
    return across, viterbi(rows)


class Hmm(Expert):
    """A template is how far each mean has moved. Gaussians are in the order down, across, mixture."""

    name = "hmm"
    scans = False
    pose_models = True

    def __init__(self, model: Arrays) -> None:
        self._means, self._variances, self._priors = model["means"], model["variances"], model["priors"]
        self._constants = np.log(self._priors) - np.log(self._variances).sum(3) / 2

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        """Viterbi training, from an even division of the face."""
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
        pulls = moves / self._variances
        costs = (pulls * (self._means + moves / 2)).sum(4).transpose(1, 2, 3, 0)[_IN_STATE, None]
        pulls = pulls.transpose(1, 4, 2, 3, 0).reshape(DOWN, FEATURES, -1)[_IN_STATE]
        scores = []
        for blocks in features.reshape(-1, ROWS, COLUMNS, FEATURES):
            densities = (blocks[_IN_ROW] @ pulls).reshape(len(_IN_ROW), COLUMNS, ACROSS, MIXTURE, -1)
            densities += self._densities(blocks)[..., None] - costs
            likelihoods = _search(densities.max(3).transpose(1, 2, 0, 3))[1][-1, -1]
            scores.append((likelihoods[:-1] - likelihoods[-1]) / (ROWS * COLUMNS))
        return np.stack(scores)

    def _densities(self, blocks: Array) -> Array:
        """Under the universal model: (row, state down) pairs x columns x states across x mixture."""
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
