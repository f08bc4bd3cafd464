"""Telling who is who in unlabelled footage, so that enrolled people never serve as strangers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facequorum.vision import Portrait

from ..recognition.gallery import Gallery
from ..recognition.recogniser import Recogniser
from ..recognition.templates import portraits
from ..store.calibrations import StoredFace

MIN_FACES = 10
FACES_A_STRANGER = 8
ENROLLED = 2.5
"""A face that scores this for an enrolled person is erased."""
RESEMBLES = 1.0
"""A face that scores this may be an enrolled person, so nothing is fitted on it. It still counts when the threshold is
set, since leaving out every look-alike would set that too low."""
RESEMBLES_NEWCOMER = 1.5
"""The same, for someone enrolled after the calibration. It is higher because each such face costs a new fit."""


class TopMatch(NamedTuple):
    person: str
    score: float


class Screener:
    def __init__(self, gallery: Gallery, recogniser: Recogniser) -> None:
        self._gallery, self._recogniser = gallery, recogniser

    def group(self, faces: Sequence[Portrait], tracks: Sequence[int]) -> list[int]:
        """A number for each face's presumed person. A face joins its track, or else the first that it is very like."""
        specs = self._gallery.snapshot.index.pool.specs.values()
        expert = next(spec for spec in specs if spec.kind.same_person_score is not None).build()
        features = expert.describe(faces)
        leaders, numbers, by_track = list[int](), list[int](), dict[int, int]()
        for index, track in enumerate(tracks):
            if track not in by_track or not track:
                alike = np.flatnonzero(expert.compare(features[[index]], features[leaders]) > expert.same_person_score)
                by_track[track] = int(alike[0]) if len(alike) else len(leaders)
                leaders += [] if len(alike) else [index]
            numbers.append(by_track[track])
        return numbers

    def screen(self, faces: Sequence[StoredFace], newcomers: Collection[str] | None = None) -> list[StoredFace]:
        """The faces to keep. With `newcomers`, only likeness to them counts, and other faces stay as they were."""
        self._gallery.read()
        found = self._recogniser.top_matches(self._gallery.snapshot, portraits(faces))
        matches = [TopMatch(best.person_id, best.score) if best else TopMatch("", 0) for best in found]
        by_stranger = defaultdict[int, list[TopMatch]](list)
        for face, match in zip(faces, matches, strict=True):
            by_stranger[face.stranger].append(match)
        usual = {number: _usual_match(own) for number, own in by_stranger.items()}
        kept, least = [], RESEMBLES if newcomers is None else RESEMBLES_NEWCOMER
        for face, match in zip(faces, matches, strict=True):
            person, score = max(match, usual[face.stranger], key=lambda each: each.score)
            if score < least or not (newcomers is None or person in newcomers):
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


def too_few_faces(found: str) -> str:
    return (
        f"Calibration needs at least {MIN_FACES} faces of people who are not enrolled, and the footage has {found}. "
        "Give footage of more visitors, or calibrate before enrolling."
    )


def _usual_match(matches: Sequence[TopMatch]) -> TopMatch:
    """If at least half of one stranger's faces match the same person, that person and the best of those scores."""
    ((person, count),) = Counter(match.person for match in matches).most_common(1)
    scores = [match.score for match in matches if match.person == person]
    return TopMatch(person, max(scores) if 2 * count >= len(matches) else -np.inf)
