"""Evaluates a video: takes the faces of its longest track, and decides that track as `watch` would."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from facequorum import vision
from facequorum.committee.track import TrackFusion
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision.tracks import Sighting, Tracker
from facequorum.vision.video import Source

from ..engine import Engine
from ..recognition.requests import Probe, RecognitionRequest, RecognitionResult

MAX_FRAMES = 100
"""The most faces that are scored one by one from a video. They are evenly spread over its track."""


def decide_video(
    path: Path, engine: Engine, detector: vision.Detector, camera: str
) -> tuple[list[vision.Face], pb.Decision | None]:
    """The faces of the track seen longest, and its decision."""
    tracker, tracks = Tracker(detector), dict[int, list[tuple[float, Sighting]]]()
    for frame in Source(str(path)).frames():
        for sighting in tracker.update(frame) or ():
            tracks.setdefault(sighting.track, []).append((frame.time, sighting))
    track = max(tracks.values(), key=len, default=[])
    fusion, decision = TrackFusion(), None
    for time, sighting in track:
        if fusion.wants(time, sighting.quality):
            look(engine, camera, fusion, time, sighting)
        if decision := fusion.verdict(time, sighting is track[-1][1], tracker.pace.interval):
            break
    return [sighting.face for _, sighting in track[:: len(track) // MAX_FRAMES + 1]], decision


def look(engine: Engine, camera: str, fusion: TrackFusion, time: float, sighting: Sighting) -> None:
    """Has one face of a track scored, and adds that to its fusion."""
    request = RecognitionRequest([as_sent(sighting.face)], camera, rate=fusion.rate)
    (answer,) = cast(list[RecognitionResult], engine.vote([request]))
    fusion.add(answer.polls[0], answer.terms, engine.fusion.network, time, sighting.quality)


def as_sent(face: vision.Face) -> Probe:
    """A face as the server would receive it from a client, which compresses it as JPEG."""
    return Probe.of_face(replace(face, crop=vision.decode_crop(vision.encode_crop(face.crop, lossless=False))))
