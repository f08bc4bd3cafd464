"""Makes the reference population, by blending real faces. A blend shows no real person, so it can ship."""

from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait, assess, degrade
from facequorum.vision.pose import pose_of

from ..descriptors import unit
from ..population import CLEAR, Population

COUNT, TWINS = 1100, 64
BLENDED = 4
"""The people in a blend, who have equal weights."""
_DEGREES = 100.0
"""In choosing look-alikes, a difference of this much yaw counts as much as the whole range of the cosine."""
_FRONTAL_DEGREES = 15.0
_DEGRADED = 5
"""One in this many faces is degraded, so that a poor face also has references that are poor in the same way."""
_DEGRADATIONS = (
    *(degrade.shrink, degrade.defocus, degrade.cover_eyes, degrade.cover_mouth),
    *(degrade.infrared, degrade.relight, degrade.tighten),
)


def blend_population(faces: Sequence[Portrait], people: Array, groups: Array, features: Array) -> Population:
    """Each blend is the mean of one photo, and of the most similar photos of three other people by these `features`.

    A group of people gets a share of the blends in proportion to the square root of its size, so that small groups are
    well covered too.
    """
    rng, features = np.random.default_rng(0), unit(features)
    yaws = np.array([pose_of(face.landmarks).yaw for face in faces])
    sizes = {group: (len(set(people[groups == group])), np.sum(groups == group)) for group in np.unique(groups)}
    chances = np.array([sizes[group][0] ** 0.5 / sizes[group][1] for group in groups])
    seeds = rng.choice(len(faces), min(COUNT, len(faces)), replace=False, p=chances / chances.sum())
    seeds = rng.permutation(seeds)
    frontal = seeds[np.argsort(np.abs(yaws[seeds]) > _FRONTAL_DEGREES, kind="stable")][:CLEAR]

    def look_alikes(seed: int, allowed: Array) -> Array:
        likeness = features @ features[seed] - np.abs(np.abs(yaws) - abs(yaws[seed])) / _DEGREES
        order = allowed[np.argsort(-likeness[allowed], kind="stable")]
        return order[np.sort(np.unique(people[order], return_index=True)[1])[:BLENDED]]

    def blend(photos: Array) -> Array:
        facing = [faces[photo].crop[:, :: -1 if yaws[photo] * yaws[photos[0]] < 0 else 1] for photo in photos]
        return np.mean(facing, 0).round().astype(np.uint8)

    blends, members, twins = list[Portrait](), list[Array](), list[tuple[int, Portrait]]()
    for number, seed in enumerate([*frontal, *seeds[~np.isin(seeds, frontal)]]):
        crop = blend(photos := look_alikes(seed, np.arange(len(faces))))
        others = np.setdiff1d(np.flatnonzero(np.isin(people, people[photos])), photos)
        if number >= CLEAR and number % _DEGRADED == 0:
            crop = _DEGRADATIONS[number // _DEGRADED % len(_DEGRADATIONS)](crop, rng)
        elif len(twins) < TWINS and len(again := look_alikes(seed, others)) == BLENDED:
            twins.append((number, assess(blend(again))))
        blends.append(assess(crop))
        members.append(people[photos])
    return Population.of(blends, np.array(members), twins)
