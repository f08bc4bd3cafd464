"""Gives each person one template for each of a camera's domains, and weights their scores by the probe's pose."""

from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Expert, ExpertWrapper
from .domains import Domain, pose_likelihoods

MIN_WEIGHT = 0.1
"""A domain's template is skipped if the probe is less likely than this to come from that domain."""


class PoseModels(ExpertWrapper):
    """Wraps any expert. A domain's template is made from the real photos and the faces synthesised for that domain.

    A row of features holds the wrapped expert's features, then the face's weight for each domain, and last the number
    of the domain that the face was synthesised for, which is 0 for a real face.
    """

    def __init__(self, expert: Expert, domains: Sequence[Domain]) -> None:
        super().__init__(expert)
        self._domains, self.synthetic = domains, True

    def describe(self, faces: Sequence[Portrait]) -> Array:
        return self._tagged(self._expert.describe(faces), faces)

    def glance(self, faces: Sequence[Portrait]) -> Array:
        return self._tagged(self._expert.glance(faces), faces)

    def look_again(self, faces: Sequence[Portrait], glanced: Array) -> Array:
        own = self._split(glanced)[0]
        return np.hstack([self._expert.look_again(faces, own), glanced[:, own.shape[1] :]])

    def enroll(self, features: Array) -> Array:
        own, _, synthesised_for = self._split(features)
        if not synthesised_for.any():
            return self.tiled(self._expert.enroll(own))
        numbers = range(1, len(self._domains) + 1)
        return np.concatenate([self._expert.enroll(own[np.isin(synthesised_for, (0, number))]) for number in numbers])

    def compare(self, features: Array, templates: Array) -> Array:
        own, weights, _ = self._split(features)
        scores = np.zeros((len(features), len(templates)), np.float32)
        for weight, models in zip(weights.T, np.split(templates, len(self._domains), 1), strict=True):
            if len(rows := np.flatnonzero(weight)):
                scores[rows] += weight[rows, None] * self._expert.compare(own[rows], models)
        return scores

    def tiled(self, templates: Array) -> Array:
        """The wrapped expert's templates, as ones that are the same in every domain."""
        return np.tile(templates, len(self._domains))

    def in_every_domain(self, features: Array) -> Array:
        """The wrapped expert's features, as those of faces that belong to each domain by its share."""
        tags = np.tile([*(domain.share for domain in self._domains), 0], (len(features), 1))
        return np.hstack([features, tags], dtype=np.float32, casting="unsafe")

    def _tagged(self, features: Array, faces: Sequence[Portrait]) -> Array:
        weights = np.array([pose_likelihoods(face, self._domains) for face in faces])
        weights[weights < MIN_WEIGHT] = 0
        tags = [weights / weights.sum(1, keepdims=True), [[face.domain] for face in faces]]
        return np.hstack([features, *tags], dtype=np.float32, casting="unsafe")

    def _split(self, features: Array) -> tuple[Array, Array, Array]:
        start = -1 - len(self._domains)
        return features[:, :start], features[:, start:-1], features[:, -1]
