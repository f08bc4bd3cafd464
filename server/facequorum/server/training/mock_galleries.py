"""Who is enrolled in each mock gallery, from which photos, and which faces are shown to it.

The experts tell apart too well any two people whom they were fitted on. So of an enrolled person and a face that is
shown, at least one is always held out. That leaves four times the pairs of look-alikes that the held-out people have
among themselves.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from more_itertools import map_reduce

from facequorum.vision import Portrait

from ..recognition.quality import rejection
from .corpus import Subject
from .dev_faces import CLEAR, Albums

SMALL_SIZES = (1, 2, 3, 3, 5, 5, 8, 16)
LARGE_SIZES = (30, 50, 100, 200, 400, 1000)
_EVEN_SIZES = (30, 60, 100, 200)
"""Galleries of these sizes are also drawn from each group alike, and so mostly from those that the data has few of."""
_CLEAR_DRAWS, _FAMILIES, _ONE_POSE_DRAWS = 32, 120, 120
_PHOTOS = (1, 1, 1, 2, 2, 3, 5)
_STRANGERS, _PROBES = 24, 10
"""The most faces of strangers, and of enrolled people, that are shown to a small gallery."""
_LARGE_FACTOR, _LARGE_STRANGERS = 20, 200
"""A large gallery is shown this many times as many, and its strangers are so many people."""
_HELD_OUT_SHARE = 2 / 3
"""Of the small galleries, so many enrol held-out people. Only those can be shown their own people's faces."""
_FRONTAL, _FRONTAL_DRAWS = "frontal", 120
FRONTAL_YAW, USUAL_YAW = 0.4, 0.8
"""Photos that are turned further than the second are rarely the enrolled ones."""


class MockGallery(NamedTuple):
    kind: str
    """The conditions of the enrolled photos and of the probes."""
    enrolled: dict[int, list[Portrait]]
    shown: list[tuple[int, Portrait]]
    """Each face with its person, who may not be enrolled."""


def draw_galleries(subjects: Sequence[Subject], faces: Mapping[str, Albums]) -> Iterator[MockGallery]:
    """Households of one group, families of several, and large galleries. Strangers come from the members' groups."""
    rng = np.random.default_rng(0)
    poor = [condition for condition in faces if condition != CLEAR]
    pairings = {(CLEAR, CLEAR): _CLEAR_DRAWS} | {(CLEAR, each): 3 for each in poor} | {(each, each): 3 for each in poor}
    pairings |= {(each, CLEAR): 1 for each in poor} | {pair: 3 for pair in [("tight", "hard light")] if "tight" in poor}

    def usable(person: int, condition: str) -> list[int]:
        return [n for n, face in enumerate(faces[condition][person]) if not rejection(face, np.inf)]

    def divide(order: Sequence[int], size: int, enrol_held_out: bool) -> tuple[list[int], list[int]]:
        """The members, and the others who can be their strangers. A fifth of the people are always left."""
        held_out = [person for person in order if subjects[person].held_out]
        seen, size = [person for person in order if not subjects[person].held_out], min(size, len(order) * 4 // 5)
        members = (held_out if enrol_held_out or not seen else seen + held_out[: len(held_out) * 4 // 5])[:size]
        taken = set(members)
        return members, [person for person in (order if taken <= set(held_out) else held_out) if person not in taken]

    def draw(members: Sequence[int], others: Sequence[int], pairing: tuple[str, str], factor: int = 1) -> MockGallery:
        (enrolling, showing), count = pairing, rng.choice(_PHOTOS if factor == 1 else (1, 1, 2))
        enrolled, probes = dict[int, list[Portrait]](), list[tuple[int, Portrait]]()
        for person in members:
            album, numbers = faces[enrolling][person], rng.permutation(usable(person, enrolling)).tolist()
            if rng.random() < 0.85:
                numbers.sort(key=lambda n: album[n].conditions.yaw > USUAL_YAW)
            if chosen := numbers[: max(min(count, len(numbers) - 1), 1)]:
                enrolled[person] = [album[number] for number in chosen]
                unused = [n for n in usable(person, showing) if n not in chosen and subjects[person].held_out]
                probes += [(person, faces[showing][person][n]) for n in unused]
        strangers = [(person, faces[showing][person][n]) for person in others for n in usable(person, showing)]
        shown = [
            candidates[index]
            for candidates, most in ((probes, _PROBES), (strangers, _STRANGERS))
            for index in rng.permutation(len(candidates))[: most * factor]
        ]
        return MockGallery(" / ".join(pairing), enrolled, shown)

    for pairing, draws in pairings.items():
        groups = defaultdict[str, list[int]](list)
        for person in sorted(faces[pairing[0]].keys() & faces[pairing[1]].keys()):
            groups[subjects[person].group].append(person)
        for people in groups.values():
            count = draws * (1 + sum(subjects[person].held_out for person in people) // 100)
            for size in rng.choice(SMALL_SIZES, count):
                members, others = divide(rng.permutation(people).tolist(), size, rng.random() < _HELD_OUT_SHARE)
                yield draw(members, others[: 2 * _STRANGERS], pairing)
        everyone = [person for people in groups.values() for person in people]
        if pairing == (CLEAR, CLEAR):
            for _ in range(_FAMILIES if len(groups) > 2 else 0):
                enrol_held_out, chosen = rng.random() < _HELD_OUT_SHARE, rng.permutation(list(groups))[:3]
                parts = [divide(rng.permutation(groups[group]).tolist(), 1, enrol_held_out) for group in chosen]
                yield draw([p for own, _ in parts for p in own], [p for _, own in parts for p in own[:7]], pairing)
            even = np.array([1 / len(groups[subjects[person].group]) for person in everyone])
            large = [*((size, None) for size in LARGE_SIZES), *((size, even / even.sum()) for size in _EVEN_SIZES * 2)]
            for (size, chances), enrol_held_out in product(large, (True, False)):
                order = rng.choice(everyone, len(everyone), False, chances).tolist()
                members, others = divide(order, size, enrol_held_out)
                yield draw(members, others[:_LARGE_STRANGERS], pairing, _LARGE_FACTOR)
        elif (pairing[0] != pairing[1] and pairing[1] != CLEAR) or pairing[0] in ("small", "webcam"):
            order = rng.permutation(everyone).tolist()
            yield draw(*divide(order, len(order) // 3, True), pairing, _LARGE_FACTOR // 2)
    if "hard light" in faces:
        stills = {person: album for person, album in faces["tight"].items() if subjects[person].held_out}
        yield from _in_one_pose(stills, faces["hard light"], rng)
    # At a desk everyone faces the camera. A group that has few such photos would seldom be tested on a pair of them.
    faces = {
        **faces,
        _FRONTAL: {p: [f for f in own if f.conditions.yaw < FRONTAL_YAW] for p, own in faces[CLEAR].items()},
    }
    for people in map_reduce(faces[CLEAR], lambda person: subjects[person].group).values():
        frontal, photos = (sum(len(faces[condition][person]) for person in people) for condition in (_FRONTAL, CLEAR))
        for size in rng.choice(SMALL_SIZES, _FRONTAL_DRAWS * (3 * frontal < photos)):
            members, others = divide(rng.permutation(people).tolist(), size, rng.random() < _HELD_OUT_SHARE)
            yield draw(members, others, (_FRONTAL, _FRONTAL))._replace(kind=f"{CLEAR} / {CLEAR}")


def _in_one_pose(stills: Albums, relit: Albums, rng: np.random.Generator) -> Iterator[MockGallery]:
    """Only the light changes, as at a desk where people always face the camera. There the classical experts excel."""
    for _ in range(min(_ONE_POSE_DRAWS, len(stills) // 2)):
        photos = [(person, rng.integers(len(stills[person]))) for person in rng.permutation(list(stills)).tolist()]
        photos = [(person, n) for person, n in photos if stills[person][n].conditions.yaw < USUAL_YAW]
        photos = photos[: SMALL_SIZES[-1] * 5 // 4]
        enrolled = {person: [stills[person][n]] for person, n in photos[: len(photos) * 4 // 5]}
        yield MockGallery("one pose / hard light", enrolled, [(person, relit[person][n]) for person, n in photos])
