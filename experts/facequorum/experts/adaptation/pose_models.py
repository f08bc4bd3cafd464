"""A model of each person for each pose, weighted by how likely that pose is."""

from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait

from ..base import Expert, ExpertWrapper
from .domains import Domain, pose_likelihoods

UNLIKELY = 0.1
"""A model with less weight than this is not consulted."""


class PoseModels(ExpertWrapper):
    """Any expert, with a template for each domain, made from the real stills and from those synthesised for it.

    A face's features are the expert's own, then its weight for each domain, then the domain that it imitates.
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
        own, _, imitated = self._split(features)
        if not imitated.any():
            return np.tile(self._expert.enroll(own), len(self._domains))
        numbers = range(1, len(self._domains) + 1)
        return np.concatenate([self._expert.enroll(own[np.isin(imitated, (0, number))]) for number in numbers])

    def compare(self, features: Array, templates: Array) -> Array:
        own, weights, _ = self._split(features)
        scores = np.zeros((len(features), len(templates)), np.float32)
        for weight, models in zip(weights.T, np.split(templates, len(self._domains), 1), strict=True):
            if len(rows := np.flatnonzero(weight)):
                scores[rows] += weight[rows, None] * self._expert.compare(own[rows], models)
        return scores

    def _tagged(self, features: Array, faces: Sequence[Portrait]) -> Array:
        weights = np.array([pose_likelihoods(face, self._domains) for face in faces])
        weights[weights < UNLIKELY] = 0
        tags = [weights / weights.sum(1, keepdims=True), [[face.domain] for face in faces]]
        return np.hstack([features, *tags], dtype=np.float32, casting="unsafe")

    def _split(self, features: Array) -> tuple[Array, Array, Array]:
        start = -1 - len(self._domains)
        return features[:, :start], features[:, start:-1], features[:, -1]
