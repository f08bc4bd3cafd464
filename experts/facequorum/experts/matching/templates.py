"""Faces to features and templates, in batches that bound the memory used."""

from collections.abc import Sequence

import numpy as np
from more_itertools import sliced

from facequorum.vision import Array, Portrait

from ..base import Expert

FACE_BATCH, _PEOPLE_BATCH = 32, 8
_MAX_REPEATS = 3


def describe(expert: Expert, faces: Sequence[Portrait]) -> Array:
    return np.vstack([expert.describe(batch) for batch in sliced(faces, FACE_BATCH)])


def make_templates(expert: Expert, people: Sequence[Sequence[Portrait]]) -> list[Array]:
    """A template of each person's faces, by their weights. Synthesised ones count only if the expert asks for them."""
    people = [[face for face in faces if expert.synthetic or not face.domain] for faces in people]
    templates: list[Array] = []
    for batch in sliced(people, _PEOPLE_BATCH):
        features = describe(expert, [face for faces in batch for face in faces])
        ends = np.cumsum([len(faces) for faces in batch[:-1]], dtype=int)
        for faces, own in zip(batch, np.split(features, ends), strict=True):
            templates.append(expert.enroll(own.repeat(_repeats(faces), 0)).astype(np.float32))
    return templates


def _repeats(faces: Sequence[Portrait]) -> Array:
    """How many times each face is given to `enroll`, which is how any expert can be made to weight them."""
    weights = np.array([face.weight for face in faces])
    counts = (_MAX_REPEATS * weights / weights.max()).round().astype(int)
    return counts // np.gcd.reduce(counts)
