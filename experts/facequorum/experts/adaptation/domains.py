"""Clusters a camera's faces into a few domains: groups with a similar pose, lighting and blur.

Mokhayeri, Granger and Bilodeau, "Domain-Specific Face Synthesis for Video Face Recognition From a Single Sample Per
Person", IEEE Transactions on Information Forensics and Security, 2019.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from facequorum.vision import CONDITIONS, Array, Portrait
from facequorum.vision.geometry import FACE_WIDTH
from facequorum.vision.pose import Pose, pose_of

from ..base import Arrays

MAX_POSES, MAX_DOMAINS = 4, 5
POSE_SPREAD = 16.0
"""The unit of distance between poses, in degrees. Poses closer than this count as similar."""
LIGHT_CELLS = 8
_MEASURES = ("brightness", "contrast", "slope", "saturation", "smallness", "blur")
_SPREADS = np.array([0.35, 0.45, 0.35, 1.0, 0.5, 0.45])
"""The unit of distance for each of `_MEASURES`. The first three measures are logarithms."""
_INNER = np.s_[44:112, 34:94]


@dataclass(frozen=True)
class Domain:
    """The mean capture conditions of one cluster of a camera's faces."""

    share: float
    """The fraction of the camera's faces that are in this cluster."""
    pose: Array
    """Yaw and pitch, in degrees."""
    measures: Array
    """The values named in `_MEASURES`."""
    light: Array
    """A coarse map of the lighting: the logarithm of the grey level on a small grid over the crop."""
    conditions: Array
    """The quality measures, in the form that the gating network takes."""

    def measure(self, name: str) -> float:
        value = float(self.measures[index := _MEASURES.index(name)])
        return float(np.exp(value)) if index < 2 else value

    @property
    def size(self) -> float:
        return FACE_WIDTH / 2 ** self.measure("smallness")


def measures(face: Portrait) -> Array:
    """The values named in `_MEASURES`. The slope is the ratio of the left half's brightness to the right half's."""
    colour = face.crop[_INNER].astype(np.float32) + 2
    grey = colour.mean(2)
    slope = grey[:, :30].mean() / grey[:, 30:].mean()
    saturation = 5 * np.abs(colour - grey[..., None]).mean() / grey.mean()
    logs = np.log([grey.mean() / 255, (grey.std() + 1) / 255, slope])
    return np.array([*logs, saturation, face.conditions.smallness, face.conditions.blur])


def light(crop: Array) -> Array:
    grey = np.log(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32) + 4)
    return cv2.resize(grey, (LIGHT_CELLS, LIGHT_CELLS), interpolation=cv2.INTER_AREA)


def find_domains(faces: Sequence[Portrait]) -> list[Domain]:
    """Cluster by pose, and then by lighting and blur within each pose. The largest domain comes first."""
    poses, measured = np.array([pose_of(face.landmarks) for face in faces]), np.array([*map(measures, faces)])
    lights, conditions = np.array([light(f.crop) for f in faces]), np.array([f.conditions.vector() for f in faces])
    by_pose = _clusters(poses / POSE_SPREAD, MAX_POSES)
    spare = MAX_DOMAINS - len(by_pose)
    clusters = [
        rows[within]
        for rows in by_pose
        for within in _clusters(measured[rows] / _SPREADS, 1 + int(spare * len(rows) / len(faces) + 0.25))
    ]
    clusters = sorted(clusters, key=len, reverse=True)[:MAX_DOMAINS]
    total = sum(map(len, clusters))
    return [
        Domain(len(c) / total, *(each[c].mean(0) for each in (poses, measured, lights, conditions))) for c in clusters
    ]


def _clusters(points: Array, limit: int) -> list[Array]:
    """The row numbers in each of at most `limit` clusters, found by affinity propagation.

    The algorithm takes a penalty for each cluster, not a count, so the penalty is raised until there are few enough.
    """
    from sklearn.cluster import affinity_propagation

    similarity = -((points[:, None] - points) ** 2).sum(2)
    penalty = 0.15 * len(points) + 2
    while limit > 1 and penalty < -similarity.sum(1).max():
        with warnings.catch_warnings(action="ignore"):  # a run that does not converge is repeated with a higher penalty
            exemplars, labels = affinity_propagation(
                similarity, preference=-penalty, damping=0.85, convergence_iter=30, random_state=0
            )
        if 0 < len(exemplars) <= limit:
            return [np.flatnonzero(labels == label) for label in range(len(exemplars))]
        penalty *= 1.6
    return [np.arange(len(points))]


def pose_likelihoods(face: Portrait, domains: Sequence[Domain]) -> Array:
    """The probability that this face comes from each domain, judged by its pose, lighting and blur."""
    pose, measured = pose_of(face.landmarks).direction, measures(face)
    angles = np.degrees(np.arccos(np.clip([Pose(*domain.pose).direction @ pose for domain in domains], -1, 1)))
    apart = (((measured - [domain.measures for domain in domains]) / _SPREADS) ** 2).mean(1)
    return _posterior(domains, (angles / POSE_SPREAD) ** 2 + apart)


def gate_likelihoods(conditions: Array, domains: Sequence[Domain]) -> Array:
    """The probability of each domain, judged by quality measures alone, since feedback records hold no picture."""
    return _posterior(
        domains, 4 * ((conditions - np.reshape([d.conditions for d in domains], (-1, len(CONDITIONS)))) ** 2).sum(1)
    )


def _posterior(domains: Sequence[Domain], squared_distances: Array) -> Array:
    odds = np.exp((squared_distances.min() - squared_distances) / 2) * [domain.share for domain in domains]
    return odds / odds.sum()


def pack_domains(domains: Sequence[Domain]) -> Arrays:
    return {field.name: np.array([getattr(d, field.name) for d in domains], np.float32) for field in fields(Domain)}


def unpack_domains(arrays: Arrays) -> list[Domain]:
    return [Domain(*values) for values in zip(*(arrays[field.name] for field in fields(Domain)), strict=True)]
