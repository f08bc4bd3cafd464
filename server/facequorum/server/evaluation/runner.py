"""Protocols through the engine, on a scratch store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from more_itertools import sliced

from facequorum import vision
from facequorum.common.errors import Code
from facequorum.common.scratch import scratch_folder
from facequorum.experts import Background, specs
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision.footage import faces_of, thin
from facequorum.vision.video import SUFFIXES

from ..engine import Engine
from ..errors import ServiceError
from ..models.manifest import Models
from ..progress import Progress, silent
from ..recognition.requests import NewSample, Policy, Probe
from ..search.pool import LocalPool
from ..training.cache import CachedExpert
from .protocols import Protocol, Row
from .scorers import GATES, BaselineScorer, CommitteeScorer, ProbeResult, SystemResult
from .videos import as_sent, decide_video

_BATCH = 32
CAMERA = "evaluation"


@dataclass
class Run:
    policy: Policy
    systems: list[str]
    cases: list[ProbeResult] = field(default_factory=list)
    """One for each photo, and for each frame tracked in a video."""
    tracks: list[ProbeResult] = field(default_factory=list)
    """One for each video."""
    problems: list[str] = field(default_factory=list)
    portraits: dict[str, bytes] = field(default_factory=dict)
    """One enrolled picture of each person."""

    def complain(self, path: object, error: Exception) -> None:
        self.problems.append(f"{path}: {error}")


def run(
    protocols: Sequence[Protocol],
    models: Models,
    background: Background,
    policy: Policy,
    cropped: bool = False,
    progress: Progress = silent,
    compared: bool = True,
) -> Run:
    """Unless `compared`, only the committee's identifications are measured, which is several times quicker."""
    made = specs(background, models.embedder)
    experts = {name: CachedExpert(spec.build()) for name, spec in made.items()}
    detector, synthetic = vision.open_detector(models.detector), background.synthetic_faces()
    others = [*(f"gates/{gate}" for gate in GATES), "average", *(f"experts/{expert}" for expert in experts)]
    result = Run(policy, ["committee", *others * compared])

    def new_pool() -> LocalPool:
        return LocalPool(made, synthetic, lambda spec: experts[spec.kind.name])

    def read(row: Row) -> Probe | None:
        try:
            faces = vision.find_faces(vision.load(row.path), detector, cropped)
            return Probe.of_face(vision.subject(faces)) if row.role == "enroll" else as_sent(vision.subject(faces[:1]))
        except vision.PictureError as error:
            result.complain(row.path, error)
            return None

    def in_groups(groups: Sequence[Sequence[Row]], description: str) -> Iterator[list[tuple[Row, Probe | None]]]:
        for rows in progress(groups, description):
            yield list(zip(rows, threads.map(read, rows), strict=True))
            for expert in experts.values():
                expert.clear()

    for protocol in protocols:
        albums = defaultdict[str, list[Row]](list)
        for row in protocol:
            if row.role == "enroll":
                albums[row.person].append(row)
        asked = [row for row in protocol if row.role in ("probe", "stranger")]
        videos = [row for row in asked if row.path.suffix.lower() in SUFFIXES]
        tests = [row for row in asked if row.path.suffix.lower() not in SUFFIXES]
        with (
            scratch_folder() as scratch,
            closing(Engine(Path(scratch, "db"), new_pool(), background, policy)) as engine,
            ThreadPoolExecutor(4) as threads,
        ):
            for album in in_groups(list(albums.values()), "Enrolling"):
                _enrol(engine, album, result)
            if not engine.people():
                raise ServiceError(Code.INVALID_REQUEST, f"Nobody could be enrolled. {' '.join(result.problems[:1])}")
            engine.thresholds.refresh()
            if footage := [row.path for row in protocol if row.role == "calibrate"]:
                _calibrate(engine, faces_of(footage, detector, cropped, result.complain), result)
            scorer = (BaselineScorer if compared else CommitteeScorer)(engine, CAMERA)
            for group in in_groups(list(sliced(tests, _BATCH)), "Testing"):
                cases = scorer.score([(row, probe) for row, probe in group if probe])
                result.cases += [next(cases) if probe else ProbeResult(row) for row, probe in group]
            for row in progress(videos, "Watching"):
                _watch(row, scorer, engine, detector, result)
                for expert in experts.values():
                    expert.clear()
    result.problems = sorted(set(result.problems))
    return result


def _watch(row: Row, scorer: CommitteeScorer, engine: Engine, detector: vision.Detector, result: Run) -> None:
    try:
        faces, decision = decide_video(row.path, engine, detector, CAMERA)
    except vision.PictureError as error:
        faces, decision = [], None
        result.complain(row.path, error)
    result.cases += list(scorer.score([(row, face) for face in faces])) or [ProbeResult(row)]
    best = decision.candidates[0] if decision else pb.Candidate(score=-np.inf)
    opinion = SystemResult(best.name, best.score, decision is not None and decision.HasField("person"))
    result.tracks.append(ProbeResult(row, decision, {"committee": opinion}))


def _calibrate(engine: Engine, footage: Iterator[tuple[int, vision.Face]], result: Run) -> None:
    seen = thin(footage)
    try:
        engine.calibrations.begin(CAMERA, [Probe.of_face(face) for _, face in seen], [track for track, _ in seen])
    except ServiceError as error:
        result.problems.append(f"The calibrate rows were not used. {error}")
    engine.calibrations.catch_up()
    result.problems += [each.message for each in engine.calibrations.statuses() if not each.domains]


def _enrol(engine: Engine, album: Sequence[tuple[Row, Probe | None]], result: Run) -> None:
    samples = []
    for number, (row, probe) in enumerate(album):
        try:
            if probe:
                samples.append(NewSample.of(probe, str(number).encode()))
                result.portraits.setdefault(row.person, vision.encode_crop(probe.portrait.crop, lossless=False))
        except ServiceError as error:
            result.complain(row.path, error)
    engine.enroll(album[0][0].person, samples, force=True)
