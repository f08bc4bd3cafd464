"""Elastic graph matching: compares grids of Gabor jets, letting each node move at a cost for distorting the grid.

Lades and colleagues, "Distortion Invariant Object Recognition in the Dynamic Link Architecture", IEEE Transactions on
Computers, 1993.
"""

from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Corpus, Expert
from ..descriptors import gabor_jets, unit
from ..features.subspace import lda
from ..features.views import frontal, local_contrast

ROWS, COLUMNS, SPACING, REACH = 11, 10, 3, 2
"""The grid's size, the distance between its nodes, and how far a node may move. Distances are in steps of 2 pixels."""
NODES = ROWS * COLUMNS
JET = 24
STIFFNESS = 0.04
"""The cost of stretching an edge. At this value, about a third of the nodes move between two photos of one person."""
SWEEPS = 2

MOVES = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1).T
AT_REST = len(MOVES) // 2
_GRID = np.indices((ROWS, COLUMNS)).reshape(2, -1).T
_PLACES = (_GRID * SPACING + REACH)[:, None] + MOVES
_EDGES = (np.abs(_GRID[:, None] - _GRID).sum(2) == 1).astype(np.float32)
_COLOURS = [np.flatnonzero(_GRID.sum(1) % 2 == colour) for colour in (0, 1)]


def _jets(face: Portrait) -> Array:
    """The jet at every position to which each node may move: nodes x moves x 40."""
    return np.sqrt(gabor_jets(local_contrast(frontal(face)), step=2))[_PLACES[..., 0], _PLACES[..., 1]]


def match(similarity: Array) -> tuple[Array, Array]:
    """Fit each graph to a probe, given the jets' similarities as graphs x nodes x moves. Returns scores and moves.

    The graph first shifts as a whole. Then each node takes the move that best trades similarity against the stretch of
    its edges. Nodes are split like a chessboard's squares: those of one colour are not neighbours, so all move at once.
    """
    moves = MOVES.astype(np.float32)
    chosen = np.repeat(similarity.sum(1).argmax(1)[:, None], NODES, axis=1)
    own_stretch = _EDGES.sum(1)[:, None] * (moves**2).sum(1)
    for nodes in _COLOURS * SWEEPS:
        stretch = own_stretch[nodes] - 2 * (_EDGES[nodes] @ moves[chosen]) @ moves.T
        chosen[:, nodes] = (similarity[:, nodes] - STIFFNESS * stretch).argmax(2)
    placed = moves[chosen]
    distortion = (placed * (_EDGES.sum(1)[:, None] * placed - _EDGES @ placed)).sum((1, 2))
    total = np.take_along_axis(similarity, chosen[..., None], 2).sum((1, 2))
    return (total - STIFFNESS * distortion) / NODES, chosen


class Egm(Expert):
    """Each node's jets are whitened, and weighted by how well that node tells people apart."""

    name = "egm"
    scans = False
    pose_models = True

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        jets = corpus.table(lambda face: _jets(face)[:, AT_REST].copy()).reshape(len(corpus.faces), NODES, -1)
        spaces = [lda(jets[:, node], corpus.people, JET) for node in range(NODES)]
        # A node's weight grows with the similarity of its jets in different photos of one person.
        step = np.bincount(corpus.people).min()
        same = corpus.people[step:] == corpus.people[:-step]
        white = np.stack([space.directions(jets[:, node]) for node, space in enumerate(spaces)], 1)
        weights = np.einsum("fnj,fnj->n", white[step:][same], white[:-step][same]).clip(0) ** 2 + 1e-6
        means, bases = np.stack([space.mean for space in spaces]), np.stack([space.basis for space in spaces])
        return {"means": means, "bases": bases, "weights": weights / weights.mean()}

    def describe(self, faces: Sequence[Portrait]) -> Array:
        means, bases = self.model["means"][:, None], self.model["bases"]
        return np.stack([unit((_jets(face) - means) @ bases).ravel() for face in faces])

    def enroll(self, features: Array) -> Array:
        at_rest = features.reshape(-1, NODES, len(MOVES), JET)[:, :, AT_REST]
        return (unit(at_rest.mean(0)) * self.model["weights"][:, None]).ravel()

    def compare(self, features: Array, templates: Array) -> Array:
        graphs = templates.reshape(-1, NODES, JET).transpose(1, 0, 2)
        probes = features.reshape(-1, NODES, len(MOVES), JET).transpose(0, 1, 3, 2)
        return np.stack([match((graphs @ probe).transpose(1, 0, 2))[0] for probe in probes])
