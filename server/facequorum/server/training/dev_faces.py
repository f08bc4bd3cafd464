"""The faces of the held-out people, as they are and as poor cameras would give them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from facequorum.vision import Array, Portrait, assess, degrade
from facequorum.vision.geometry import FACE_WIDTH
from facequorum.vision.head import Head

from .corpus import Subject, turn
from .lights import lights_of, tight, under

CLEAR = "clear"
_PEOPLE_A_GROUP, _PHOTOS = 60, 4
"""Only so many people of a group, and so many photos of each, are degraded."""

Albums = dict[int, list[Portrait]]
"""By the person's number. In every condition, a person's photos are in the same order."""
_Change = Callable[[Portrait, np.random.Generator], Portrait]


def in_every_condition(subjects: Sequence[Subject], head: Head) -> dict[str, Albums]:
    """By condition. Within a group, everyone gets the same covering, lighting and camera, which is the hardest case."""
    groups = defaultdict[str, list[int]](list)
    for number, subject in sorted(enumerate(subjects), key=lambda pair: -min(len(pair[1].faces), _PHOTOS)):
        if not subject.cropped and len(groups[subject.group]) < _PEOPLE_A_GROUP:
            groups[subject.group].append(number)
    shared = (degrade.cover_eyes, degrade.cover_mouth, degrade.relight, degrade.infrared, degrade.webcam)
    changes: dict[str, _Change] = {change.__name__: partial(_changed, change) for change in (*shared, degrade.defocus)}
    changes |= {"small": _small, "turned": partial(_turned, head)}
    # `convnet` was trained on simulated shadows, and would look too good under those, so measured ones are used.
    if lights := [light for subject in subjects if subject.cropped for light in lights_of(subject.faces)]:
        changes |= {"hard light": partial(_changed, partial(under, lights)), "tight": partial(_changed, tight)}
    found = {CLEAR: {number: subject.faces for number, subject in enumerate(subjects)}}
    for seed, (condition, change) in enumerate(changes.items()):
        found[condition], varying = {}, np.random.default_rng(seed)
        is_shared = any(condition == each.__name__ for each in shared)
        for group, people in enumerate(groups.values()):
            for person in people:
                found[condition][person] = [
                    change(face, np.random.default_rng([seed, group]) if is_shared else varying)
                    for face in subjects[person].faces[:_PHOTOS]
                ]
    return found


def _changed(
    change: Callable[[Array, np.random.Generator], Array], face: Portrait, rng: np.random.Generator
) -> Portrait:
    return assess(change(face.crop, rng))


def _small(face: Portrait, rng: np.random.Generator) -> Portrait:
    size = rng.uniform(20, 50)
    return assess(degrade.shrink(face.crop, rng, size), size)


def _turned(head: Head, face: Portrait, rng: np.random.Generator) -> Portrait:
    size = np.exp(rng.uniform(np.log(24), np.log(FACE_WIDTH)))
    return assess(degrade.shrink(turn(head, face, rng, 70), rng, size), size)
