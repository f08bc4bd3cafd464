"""Who is enrolled in each mock gallery, from which photos, and which faces are shown to it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facequorum.vision import Portrait

from ..recognition.quality import rejection
from .corpus import Subject
from .dev_faces import CLEAR, Albums

SMALL_SIZES = (1, 2, 3, 3, 5, 5, 8, 16)
LARGE_SIZES = (30, 50, 100, 200, 400, 1000)
"""No gallery holds more than four fifths of the people, since the rest must be its strangers."""
_CLEAR_DRAWS, _FAMILIES, _ONE_POSE_DRAWS = 24, 120, 120
_PHOTOS = (1, 1, 1, 2, 2, 3, 5)
_STRANGERS, _PROBES = 24, 10
"""The most faces of strangers, and of enrolled people, that are shown to a small gallery."""
_LARGE_FACTOR = 20
"""A large gallery is shown this many times as many."""
USUAL_YAW = 0.8
"""Photos that are turned further than this are rarely the enrolled ones."""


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

    def draw(members: Sequence[int], others: Sequence[int], pairing: tuple[str, str], factor: int = 1) -> MockGallery:
        (enrolling, showing), count = pairing, rng.choice(_PHOTOS if factor == 1 else (1, 1, 2))
        enrolled, probes = dict[int, list[Portrait]](), list[tuple[int, Portrait]]()
        for person in members:
            album, numbers = faces[enrolling][person], rng.permutation(usable(person, enrolling)).tolist()
            if rng.random() < 0.85:
                numbers.sort(key=lambda n: album[n].conditions.yaw > USUAL_YAW)
            if chosen := numbers[: max(min(count, len(numbers) - 1), 1)]:
                enrolled[person] = [album[number] for number in chosen]
                probes += [(person, faces[showing][person][n]) for n in usable(person, showing) if n not in chosen]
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
            for size in rng.choice(SMALL_SIZES, draws * (1 + len(people) // 100)):
                order = rng.permutation(people).tolist()
                if size := min(size, len(order) * 2 // 3):
                    yield draw(order[:size], order[size : size + 2 * _STRANGERS], pairing)
        everyone = [person for people in groups.values() for person in people]
        if pairing == (CLEAR, CLEAR):
            for _ in range(_FAMILIES if len(groups) > 2 else 0):
                chosen = [rng.permutation(groups[group]).tolist() for group in rng.permutation(list(groups))[:3]]
                yield draw([own[0] for own in chosen], [p for own in chosen for p in own[1:8]], pairing)
            # Galleries that are drawn from each group alike are mostly of the groups that the data has few of.
            chances = np.array([1 / len(groups[subjects[person].group]) for person in everyone])
            for size, even in ((size, even) for size in LARGE_SIZES for even in (False, True)):
                order = rng.choice(everyone, len(everyone), False, chances / chances.sum() if even else None).tolist()
                size = min(size, len(order) * 4 // 5)
                if not even or size <= 100:
                    order = rng.permutation(order[: size * 3 // 2]).tolist() if even else order
                    yield from (draw(order[:size], order[size:], pairing, _LARGE_FACTOR) for _ in range(2))
        elif (pairing[0] != pairing[1] and pairing[1] != CLEAR) or pairing[0] in ("small", "webcam"):
            order = rng.permutation(everyone).tolist()
            yield draw(order[: len(order) // 2], order[len(order) // 2 :], pairing, _LARGE_FACTOR // 2)
    if "hard light" in faces:
        yield from _in_one_pose(faces["tight"], faces["hard light"], rng)


def _in_one_pose(stills: Albums, relit: Albums, rng: np.random.Generator) -> Iterator[MockGallery]:
    """Only the light changes, as at a desk where people always face the camera. There the classical experts excel."""
    for _ in range(min(_ONE_POSE_DRAWS, len(stills) // 2)):
        photos = [(person, rng.integers(len(stills[person]))) for person in rng.permutation(list(stills)).tolist()]
        photos = [(person, n) for person, n in photos if stills[person][n].conditions.yaw < USUAL_YAW]
        photos = photos[: SMALL_SIZES[-1] * 5 // 4]
        enrolled = {person: [stills[person][n]] for person, n in photos[: len(photos) * 4 // 5]}
        yield MockGallery("one pose / hard light", enrolled, [(person, relit[person][n]) for person, n in photos])
