"""Telling who is who in unlabelled footage, so that enrolled people never serve as strangers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facequorum.experts import Convnet
from facequorum.vision import Portrait

from ..store.calibrations import StoredFace

MIN_FACES = 10
FACES_A_STRANGER = 8
SAME_STRANGER = 0.8
"""The cosine between two of our network's descriptions above which they are taken to be of one person."""
ENROLLED, RESEMBLES, RESEMBLES_NEWCOMER = 2.5, 1.0, 1.5
"""Scores. A face above the first is erased, and one above the second is only tried against the gallery, since leaving
out every look-alike would set the threshold too low. Each newcomer who passes the third costs a new fit."""


class TopMatch(NamedTuple):
    person: str
    score: float


def group(faces: Sequence[Portrait], tracks: Sequence[int]) -> list[int]:
    """A number for each face's presumed person. A face joins its track, or else the first face that it is very like."""
    looks = Convnet({}).describe(faces)
    leaders: list[int] = []
    numbers: list[int] = []
    by_track: dict[int, int] = {}
    for index, track in enumerate(tracks):
        if track not in by_track or not track:
            alike = np.flatnonzero(looks[leaders] @ looks[index] > SAME_STRANGER)
            by_track[track] = int(alike[0]) if len(alike) else len(leaders)
            leaders += [] if len(alike) else [index]
        numbers.append(by_track[track])
    return numbers


def screen(
    faces: Sequence[StoredFace], findings: Sequence[TopMatch], newcomers: Collection[str] | None = None
) -> list[StoredFace]:
    """The faces to keep. With `newcomers`, only likeness to them counts, and other faces stay as they were."""
    bar = RESEMBLES if newcomers is None else RESEMBLES_NEWCOMER
    by_stranger = defaultdict[int, list[TopMatch]](list)
    for face, finding in zip(faces, findings, strict=True):
        by_stranger[face.stranger].append(finding)
    verdicts = {number: _verdict(own) for number, own in by_stranger.items()}
    kept = []
    for face, finding in zip(faces, findings, strict=True):
        person, score = max(finding, verdicts[face.stranger], key=lambda each: each.score)
        if score < bar or not (newcomers is None or person in newcomers):
            kept.append(replace(face, resembles=None) if newcomers is None else face)
        elif score < ENROLLED:
            kept.append(replace(face, resembles=person))
    return kept


def thinned(faces: Sequence[StoredFace]) -> list[StoredFace]:
    """A few of each stranger, everyone's first before anyone's second: slow experts use only the first faces."""
    seen, ranked = Counter[int](), []
    for face in faces:
        seen[face.stranger] += 1
        ranked.append((seen[face.stranger], face))
    ranked = sorted((pair for pair in ranked if pair[0] <= FACES_A_STRANGER), key=lambda pair: pair[0])
    return [replace(face, number=number) for number, (_, face) in enumerate(ranked)]


def _verdict(findings: Sequence[TopMatch]) -> TopMatch:
    """For all of one stranger's faces: the best score for whom they most often resemble, if that is often."""
    ((person, count),) = Counter(finding.person for finding in findings).most_common(1)
    scores = [finding.score for finding in findings if finding.person == person]
    return TopMatch(person, max(scores) if 2 * count >= len(findings) else -np.inf)
