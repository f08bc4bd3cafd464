"""A dynamic ensemble of exemplar SVMs (Ee-SVM) for each person.

A person has one SVM for each patch of the face, descriptor and random subspace. Its only positive example is the
person's still (enrolled photo), or the mean of their stills. The SVMs are ranked by how far the still lies from the
nearest negative support vector, and the worst for each patch and descriptor is dropped. For a probe, only those SVMs
vote in whose subspace the probe is nearer to the still than to the support vectors. The nearer, the more weight.

The negative examples are synthetic. On a calibrated camera, up to two thirds of them are that camera's own faces.

Bashbaghi, Granger, Sabourin and Bilodeau, "Dynamic ensembles of exemplar-SVMs for still-to-video face recognition",
Pattern Recognition, 2017.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Arrays, Corpus, Expert
from ..descriptors import hog, lpq, unit
from ..features.subspace import Subspace, pca_lda, synthetic_negatives
from ..features.views import frontal, local_contrast

PARTS = 18
"""3 x 3 patches, each with two descriptors."""
DIMENSIONS, SUBSPACE = 64, 44
DRAWN, KEPT = 4, 3
"""Random subspaces for each part, before and after pruning."""
NEGATIVES, SUPPORT = 96, 4
POSITIVE_COST, NEGATIVE_COST = 1.0, 0.01
SLACK = 1.25
"""An SVM is selected if the probe's squared distance to the still is at most this many times its squared distance to
the nearest support vector. At 1, the probe would have to be strictly nearer to the still."""


def _parts(face: Portrait) -> list[Array]:
    view = frontal(face)
    gradients, phases = hog(np.sqrt(view + 1), cell=4), lpq(local_contrast(view), window=7, cell=8)
    return [
        patch.flatten()
        for row, column in np.ndindex(3, 3)
        for patch in (
            gradients[6 * row : 6 * row + 6, 5 * column : 5 * column + 6],
            phases[3 * row : 3 * row + 3, (0, 3, 5)[column] : (3, 5, 8)[column]],
        )
    ]


def train_exemplars(stills: Array, negatives: Array) -> tuple[Array, Array]:
    """Train many linear SVMs at once, by Newton's method on the squared hinge loss.

    `stills` is SVMs x features, and `negatives` is SVMs x negatives x features. Returns each SVM's weights, with its
    bias last, and a mask of the negatives that are support vectors.
    """
    points = np.concatenate([stills[:, None], negatives], axis=1)
    signed = np.concatenate([points, np.ones_like(points[..., :1])], axis=2)
    signed[:, 1:] *= -1
    costs = np.array([POSITIVE_COST] + [NEGATIVE_COST] * negatives.shape[1], np.float32)
    active = np.ones(points.shape[:2], bool)
    for _ in range(8):
        weighted = (signed * (2 * costs * active)[..., None]).transpose(0, 2, 1)
        hessian = weighted @ signed + np.eye(signed.shape[2], dtype=np.float32)
        weights = np.linalg.solve(hessian, weighted.sum(2, keepdims=True))
        was_active, active = active, (signed @ weights)[..., 0] < 1
        if (active == was_active).all():
            break
    return weights[..., 0], active[:, 1:]


class EeSvm(Expert):
    name = "eesvm"
    scans = False
    pose_models = True

    def __init__(self, model: Arrays) -> None:
        self._spaces = [Subspace.unpack(model, f"part{part}_") for part in range(PARTS)]
        self._subspaces = model["subspaces"]
        self._stills = model["negatives"]
        self._negatives = self._for_each_machine(self._stills)

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        model: dict[str, Array] = {}
        negatives = []
        for part, patches in enumerate(zip(*map(_parts, corpus.faces), strict=True)):
            rows = np.stack(patches)
            space = pca_lda(rows, corpus.people, 200, DIMENSIONS)
            model |= space.pack(f"part{part}_")
            negatives.append(synthetic_negatives(space.directions(rows), NEGATIVES))
        rng = np.random.default_rng(0)
        drawn = [rng.permutation(DIMENSIONS)[:SUBSPACE] + m // DRAWN * DIMENSIONS for m in range(PARTS * DRAWN)]
        return model | {"subspaces": np.array(drawn), "negatives": np.hstack(negatives).astype(np.float16)}

    def adapt(self, stills: Sequence[Portrait], strangers: Sequence[Portrait]) -> Arrays:
        return {
            "negatives": np.vstack([self._stills[: NEGATIVES // 2], self.describe(strangers[:NEGATIVES])], dtype="f2")
        }

    def adapted(self, adaptation: Arrays) -> Expert:
        adapted = copy(self)
        adapted._negatives = self._for_each_machine(adaptation["negatives"])
        return adapted

    def _for_each_machine(self, negatives: Array) -> Array:
        return np.ascontiguousarray(self._split(negatives.astype(np.float32)).transpose(1, 0, 2))

    def _split(self, features: Array) -> Array:
        """Project features into each SVM's subspace: faces x SVMs x dimensions."""
        return unit(features[:, self._subspaces])

    def describe(self, faces: Sequence[Portrait]) -> Array:
        parts = zip(self._spaces, zip(*map(_parts, faces), strict=True), strict=True)
        return np.hstack([space.directions(np.stack(patches)) for space, patches in parts])

    def enroll(self, features: Array) -> Array:
        """For each SVM kept, the template has its index, its support vectors' indices, the still, weights and bias."""
        stills = self._split(features.mean(0, keepdims=True))[0]
        weights, is_support = train_exemplars(stills, self._negatives)
        similarity = np.where(is_support, (self._negatives @ stills[..., None])[..., 0], -1)
        support = np.argsort(-similarity, axis=1)[:, :SUPPORT]
        ranked = np.argsort(-self.merit(weights, similarity).reshape(PARTS, DRAWN), axis=1)
        kept = (ranked[:, :KEPT] + DRAWN * np.arange(PARTS)[:, None]).ravel()
        return np.column_stack([kept, support[kept], stills[kept], weights[kept]]).astype(np.float32).ravel()

    def merit(self, weights: Array, similarity: Array) -> Array:
        """The score that ranks SVMs. docs/guides/calibration.md compares it with ranking on a validation set."""
        return -similarity.max(1)

    def compare(self, features: Array, templates: Array) -> Array:
        rows = templates.reshape(len(templates), PARTS * KEPT, -1)
        numbers, stills, weights, biases = np.split(rows, np.cumsum([1 + SUPPORT, SUBSPACE, SUBSPACE]), axis=2)
        machines, support = numbers[..., 0].astype(int), numbers[..., 1:].astype(int)
        scores = []
        for probe in self._split(features):
            seen = probe[machines]
            # For unit vectors, 1 minus the dot product is half of the squared distance.
            to_still = 1 - np.einsum("tms,tms->tm", seen, stills)
            to_support = 1 - (self._negatives @ probe[..., None])[machines[..., None], support, 0].max(2)
            competence = (to_still <= SLACK * to_support) * to_support / (to_support + to_still + 1e-6)
            # An SVM that is not selected contributes -1, the score of its negative examples.
            margins = np.einsum("tms,tms->tm", seen, weights) + biases[..., 0] + 1
            scores.append((competence * margins.clip(0)).mean(1) - 1)
        return np.stack(scores)
