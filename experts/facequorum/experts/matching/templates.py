"""Faces to features and templates, in batches that bound the memory used."""

from collections.abc import Sequence

import numpy as np
from more_itertools import sliced

from facequorum.vision import Array, Portrait

from ..base import Expert

FACE_BATCH, _PEOPLE_BATCH = 32, 8


def describe(expert: Expert, faces: Sequence[Portrait]) -> Array:
    return np.vstack([expert.describe(batch) for batch in sliced(faces, FACE_BATCH)])


def make_templates(expert: Expert, people: Sequence[Sequence[Portrait]]) -> list[Array]:
    """One template for each person's faces. Synthesised faces are used only if the expert asks for them."""
    people = [[face for face in faces if expert.synthetic or not face.domain] for faces in people]
    templates: list[Array] = []
    for batch in sliced(people, _PEOPLE_BATCH):
        features = describe(expert, [face for faces in batch for face in faces])
        ends = np.cumsum([len(faces) for faces in batch[:-1]], dtype=int)
        templates += [expert.enroll(own).astype(np.float32) for own in np.split(features, ends)]
    return templates
