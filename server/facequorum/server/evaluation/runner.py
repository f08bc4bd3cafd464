"""Protocols through the engine, on a scratch store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from more_itertools import map_reduce, sliced

from facequorum import vision
from facequorum.common.errors import Code
from facequorum.common.scratch import scratch_folder
from facequorum.experts import Background, specs
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision.footage import faces_of, thin
from facequorum.vision.liveness import open_checker
from facequorum.vision.video import SUFFIXES

from ..engine import Engine
from ..errors import ServiceError
from ..models.manifest import Models
from ..progress import Progress, silent
from ..recognition.requests import NewSample, Policy, Probe
from ..search.pool import LocalPool
from ..training.cache import CachedExpert, FeatureCache
from .presentations import Presentation, PresentationReader
from .protocols import PRESENTATIONS, Protocol, Row
from .scorers import GATES, BaselineScorer, CommitteeScorer, ProbeResult, SystemResult
from .videos import as_sent, decide_video

_BATCH = 32
_POOLED_PHOTOS, _LONE_PHOTOS = 2048, 128
"""How many photos are remembered for several protocols, and for one, which needs only its current batch."""
_FEATURE_BYTES = 384 * 2**10
"""Room for every expert's features of one face."""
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
    presentations: list[Presentation] = field(default_factory=list)
    """One for each photo or video on which liveness was measured."""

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
    liveness: bool = False,
) -> Run:
    remembered = _POOLED_PHOTOS if len(protocols) > 1 else _LONE_PHOTOS
    return Evaluator(models, background, policy, cropped, remembered).run(
        protocols, progress, compared, liveness=liveness
    )


class Evaluator:
    """It remembers the latest photos' faces and features, so that protocols which share photos share that work."""

    def __init__(
        self,
        models: Models,
        background: Background,
        policy: Policy,
        cropped: bool = False,
        remembered: int = _POOLED_PHOTOS,
    ) -> None:
        self._background, self._policy, self._cropped = background, policy, cropped
        self._specs, features = specs(background, models.embedder), FeatureCache(remembered * _FEATURE_BYTES)
        self._experts = {name: CachedExpert(spec.build(), features) for name, spec in self._specs.items()}
        self._detector = vision.open_detector(models.detector)
        self._checker = open_checker(models.liveness)
        self._probe = _reader(self._detector, cropped, remembered)

    def run(
        self,
        protocols: Sequence[Protocol],
        progress: Progress = silent,
        compared: bool = True,
        frames: bool = True,
        liveness: bool = False,
    ) -> Run:
        """Each protocol has a gallery of its own, and their results are pooled.

        Unless `compared`, only the committee's identifications are measured, which is several times quicker. Without
        `frames`, a video is decided only as a whole. With `liveness`, that is measured on probes and strangers too.
        """
        presented = (*PRESENTATIONS, *("probe", "stranger") * liveness)
        if not self._checker.names and any(row.role in presented for protocol in protocols for row in protocol):
            message = "Measuring liveness needs [[liveness]] networks in models.toml, or a check of your own."
            raise ServiceError(Code.NO_LIVENESS_CHECK, message)
        others = [*(f"gates/{gate}" for gate in GATES), "average", *(f"experts/{expert}" for expert in self._experts)]
        result = Run(self._policy, ["committee", *others * compared])
        for protocol in protocols:
            asked = [row for row in protocol if row.role in ("probe", "stranger")]
            videos = [row for row in asked if row.path.suffix.lower() in SUFFIXES]
            photos = [row for row in asked if row.path.suffix.lower() not in SUFFIXES]
            pool = LocalPool(self._specs, self._background.population, lambda spec: self._experts[spec.kind.name])
            with (
                scratch_folder() as scratch,
                closing(Engine(Path(scratch, "db"), pool, self._background, self._policy)) as engine,
            ):
                self._fill(engine, protocol, progress, result)
                scorer = (BaselineScorer if compared else CommitteeScorer)(engine, CAMERA)
                for batch in self._read(progress(list(sliced(photos, _BATCH)), "Testing"), result):
                    cases = scorer.score([(row, probe) for row, probe in batch if probe])
                    result.cases += [next(cases) if probe else ProbeResult(row) for row, probe in batch]
                for row in progress(videos, "Watching"):
                    faces = _watch(row, engine, self._detector, result)
                    if frames:
                        cases = scorer.score([(row, as_sent(face)) for face in faces])
                        result.cases += list(cases) or [ProbeResult(row)]
                if rows := [row for row in protocol if row.role in presented]:
                    self._present(engine, progress(rows, "Checking liveness"), result)
        result.problems = sorted(set(result.problems))
        return result

    def _present(self, engine: Engine, rows: Iterable[Row], result: Run) -> None:
        reader = PresentationReader(engine, self._detector, self._checker, CAMERA, self._cropped)
        for row in rows:
            try:
                result.presentations.append(reader.read(row))
            except vision.PictureError as error:
                result.presentations.append(Presentation(row, []))
                result.complain(row.path, error)

    def _fill(self, engine: Engine, protocol: Protocol, progress: Progress, result: Run) -> None:
        albums = map_reduce((row for row in protocol if row.role == "enroll"), lambda row: row.person)
        for album in self._read(progress(list(albums.values()), "Enrolling"), result):
            _enrol(engine, album, result)
        if albums and not engine.people():
            cause = " ".join(result.problems[-1:])
            raise ServiceError(Code.INVALID_REQUEST, f"Nobody could be enrolled. {cause}")
        if footage := [row.path for row in protocol if row.role == "calibrate"]:
            _calibrate(engine, faces_of(footage, self._detector, self._cropped, result.complain), result)

    def _read(self, batches: Iterable[Sequence[Row]], result: Run) -> Iterator[list[tuple[Row, Probe | None]]]:
        def read(row: Row) -> Probe | None:
            try:
                return self._probe(row.path.resolve(), row.role == "enroll")
            except vision.PictureError as error:
                result.complain(row.path, error)
                return None

        with ThreadPoolExecutor(4) as threads:
            for rows in batches:
                yield list(zip(rows, threads.map(read, rows), strict=True))


def _reader(detector: vision.Detector, cropped: bool, remembered: int) -> Callable[[Path, bool], Probe]:
    @lru_cache(remembered)
    def faces(path: Path) -> list[vision.Face]:
        return vision.find_faces(vision.load(path), detector, cropped)

    @lru_cache(remembered)
    def probe(path: Path, to_enrol: bool) -> Probe:
        return Probe.of_face(vision.subject(faces(path))) if to_enrol else as_sent(vision.subject(faces(path)[:1]))

    return probe


def _watch(row: Row, engine: Engine, detector: vision.Detector, result: Run) -> list[vision.Face]:
    """Records the video's decision, and gives its track's faces."""
    try:
        faces, decision = decide_video(row.path, engine, detector, CAMERA)
    except vision.PictureError as error:
        faces, decision = [], None
        result.complain(row.path, error)
    best = decision.candidates[0] if decision else pb.Candidate(score=-np.inf)
    opinion = SystemResult(best.name, best.score, decision is not None and decision.HasField("person"))
    result.tracks.append(ProbeResult(row, decision, {"committee": opinion}))
    return faces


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
