"""The faces of the mock galleries, as they are and as poor cameras would give them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from more_itertools import map_reduce

from facequorum.vision import Array, Portrait, assess, degrade
from facequorum.vision.geometry import FACE_WIDTH
from facequorum.vision.head import Head

from .corpus import Subject, turn
from .lights import lights_of, tight, under

CLEAR = "clear"
_PEOPLE_A_GROUP, _PHOTOS = 60, 4
"""Only so many held-out people of a group, and so many photos of each, are degraded."""
_FEW_PEOPLE, _SEEN_PHOTOS = 25, 2
"""A group that has fewer than this many is filled up with people whom the experts were fitted on."""
_SEEN_A_GROUP = 400
"""The most such people of one group whose clear photos are used."""

Albums = dict[int, list[Portrait]]
"""By the person's number. In every condition, a person's photos are in the same order."""
_Change = Callable[[Portrait, np.random.Generator], Portrait]


def in_every_condition(subjects: Sequence[Subject], head: Head) -> dict[str, Albums]:
    """By condition. Within a group, everyone gets the same covering, lighting and camera, which is the hardest case."""
    chosen, photos = _chosen(subjects), [each.faces[: _PHOTOS if each.held_out else _SEEN_PHOTOS] for each in subjects]
    shared = (degrade.cover_eyes, degrade.cover_mouth, degrade.relight, degrade.infrared, degrade.webcam)
    changes: dict[str, _Change] = {change.__name__: partial(_changed, change) for change in (*shared, degrade.defocus)}
    changes |= {"small": _small, "turned": partial(_turned, head)}
    # `convnet` was trained on simulated shadows, and would look too good under those, so measured ones are used.
    if lights := [
        light for subject in subjects if subject.cropped and subject.held_out for light in lights_of(subject.faces)
    ]:
        changes |= {"hard light": partial(_changed, partial(under, lights)), "tight": partial(_changed, tight)}
    seen = map_reduce((n for n, each in enumerate(subjects) if not each.held_out), lambda n: subjects[n].group)
    unused = {number for people in seen.values() for number in people[_SEEN_A_GROUP:]}
    found = {CLEAR: {number: subject.faces for number, subject in enumerate(subjects) if number not in unused}}
    for seed, (condition, change) in enumerate(changes.items()):
        varying, is_shared = np.random.default_rng(seed), any(condition == each.__name__ for each in shared)
        found[condition] = {
            person: [change(f, np.random.default_rng([seed, group]) if is_shared else varying) for f in photos[person]]
            for person, group in chosen
        }
    return found


def _chosen(subjects: Sequence[Subject]) -> list[tuple[int, int]]:
    """Those whose photos are degraded, each with a number for their group. The held-out ones come first."""
    uncropped = [number for number, subject in enumerate(subjects) if not subject.cropped]
    uncropped.sort(key=lambda number: (not subjects[number].held_out, -len(subjects[number].faces[:_PHOTOS])))
    chosen = [
        (person, group)
        for group, people in enumerate(map_reduce(uncropped, lambda number: subjects[number].group).values())
        for rank, person in enumerate(people)
        if rank < (_PEOPLE_A_GROUP if subjects[person].held_out else _FEW_PEOPLE)
    ]
    return sorted(chosen, key=lambda pair: not subjects[pair[0]].held_out)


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
