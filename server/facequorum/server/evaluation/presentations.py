"""Measures liveness on one photo or video: what its faces are called, and whom they would be named as."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import cast

from facequorum import vision
from facequorum.committee.track import SLOW_INTERVAL, TrackFusion
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision.liveness import Liveness, LivenessChecker, TrackLiveness
from facequorum.vision.tracks import Tracker
from facequorum.vision.video import SUFFIXES, Source

from ..engine import Engine
from ..recognition.requests import RecognitionRequest, RecognitionResult
from .protocols import Row
from .videos import as_sent, look


@dataclass
class SeenFace:
    """A photo's subject, or one track of a video."""

    answers: list[Liveness] = field(default_factory=list)
    """Each different one that it was given, in order."""
    name: str = ""
    """The name that it gets with liveness off."""
    prominence: float = 0.0

    def note(self, answer: Liveness) -> None:
        if answer not in self.answers:
            self.answers.append(answer)


@dataclass(frozen=True)
class Presentation:
    row: Row
    faces: list[SeenFace]
    """The subject first. It is empty if no face was found."""


@dataclass
class _Track:
    seen: SeenFace = field(default_factory=SeenFace)
    liveness: TrackLiveness = field(default_factory=TrackLiveness)
    fusion: TrackFusion = field(default_factory=TrackFusion)
    decision: pb.Decision | None = None


@dataclass(frozen=True)
class PresentationReader:
    engine: Engine
    detector: vision.Detector
    checker: LivenessChecker
    camera: str
    cropped: bool

    def read(self, row: Row) -> Presentation:
        is_video = row.path.suffix.lower() in {*SUFFIXES, ".gif"}
        return Presentation(row, self._video(row) if is_video else self._photo(row))

    def _photo(self, row: Row) -> list[SeenFace]:
        picture = vision.load(row.path)
        if not (faces := vision.find_faces(picture, self.detector, self.cropped)):
            return []
        (result,) = self.engine.vote([RecognitionRequest([as_sent(faces[0])], self.camera)])
        return [
            SeenFace([self.checker.judge(picture, faces[0])], cast(RecognitionResult, result).decisions[0].person.name)
        ]

    def _video(self, row: Row) -> list[SeenFace]:
        """Every track is checked from its start to its end, as `watch` checks it."""
        tracker, tracks, time = Tracker(self.detector), defaultdict[int, _Track](_Track), 0.0
        for frame in Source(str(row.path)).frames():
            for sighting in tracker.update(frame) or ():
                track, time, interval = tracks[sighting.track], frame.time, tracker.pace.interval
                is_sent = track.decision is None and track.fusion.wants(time, sighting.quality)
                track.liveness.observe(
                    self.checker,
                    time,
                    frame.picture(),
                    sighting,
                    to_be_named=is_sent,
                    is_slow=interval >= SLOW_INTERVAL,
                )
                if track.liveness.is_settled:
                    track.seen.note(track.liveness.answer)
                if is_sent:
                    look(self.engine, self.camera, track.fusion, time, sighting)
                track.decision = track.decision or track.fusion.verdict(time, interval=interval)
                track.seen.prominence += sighting.face.prominence
        for track in tracks.values():
            track.seen.name = (track.decision or track.fusion.verdict(time, ended=True) or pb.Decision()).person.name
            if not track.seen.answers and track.seen.name:  # it ended during its first check
                track.seen.note(track.liveness.answer)
        return sorted((track.seen for track in tracks.values() if track.seen.answers), key=lambda f: -f.prominence)
