"""Protocols through the engine, on a scratch store."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np

from facequorum import vision
from facequorum.committee.feedback import Evidence
from facequorum.committee.thresholds import Tail
from facequorum.experts import Background, recipes
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import Array
from facequorum.vision.video import SUFFIXES

from ..engine import Engine
from ..errors import Refusal
from ..inputs import NewSample, Probe, Question
from ..models import Models
from ..panel import LocalPanel, Remembering
from ..polling import Answer, Policy
from ..progress import Progress, silent
from .protocols import Protocol, Row
from .videos import hear_video

GATES = {"network": pb.GATE_KIND_NETWORK, "static": pb.GATE_KIND_STATIC, "counted": pb.GATE_KIND_COUNTED}
MOST_CLAIMS = 500
"""Verification is measured on each face's claims to be this many people: everyone, or else the likeliest."""
_TOGETHER = 32


@dataclass(frozen=True)
class Opinion:
    """What one system made of one face. Scores are on the scale of thresholds."""

    best: str = ""
    score: float = -np.inf
    named: bool = False
    rank: float = np.inf
    """The true person's, from 1."""
    true_claim: float = -np.inf
    false_claims: Array = field(default_factory=lambda: np.empty(0))
    """Scores in verification. -inf is a claim refused unseen."""


@dataclass(frozen=True)
class Case:
    row: Row
    decision: pb.Decision | None = None
    """The committee's, exactly as `serve` would give it. None if no face was found."""
    opinions: dict[str, Opinion] = field(default_factory=dict)
    """By system: `committee`, `average`, `gates/NAME` and `experts/NAME`."""
    picture: bytes = b""


@dataclass
class Run:
    policy: Policy
    systems: list[str]
    cases: list[Case] = field(default_factory=list)
    """One for each photo, and for each frame tracked in a video."""
    tracks: list[Case] = field(default_factory=list)
    """One for each video."""
    problems: list[str] = field(default_factory=list)
    portraits: dict[str, bytes] = field(default_factory=dict)
    """One enrolled picture of each person."""


def run(
    protocols: Sequence[Protocol],
    models: Models,
    background: Background,
    policy: Policy,
    cropped: bool = False,
    progress: Progress = silent,
) -> Run:
    made = recipes(background, models.embedder)
    experts = {name: Remembering(recipe.build()) for name, recipe in made.items()}
    detector, synthetic = vision.open_detector(models.detector), background.synthetic_faces()
    result = Run(policy, ["committee", *(f"gates/{g}" for g in GATES), "average", *(f"experts/{e}" for e in experts)])

    def read(row: Row) -> Probe | None:
        try:
            faces = vision.find_faces(vision.load(row.path), detector, cropped)
            return Probe.of_face(vision.subject(faces if row.role == "enroll" else faces[:1]))
        except vision.PictureError as error:
            result.problems.append(f"{row.path}: {error}")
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
        tests = [
            row for row in protocol if row.role in ("probe", "stranger") and row.path.suffix.lower() not in SUFFIXES
        ]
        videos = [row for row in protocol if row.role in ("probe", "stranger") and row.path.suffix.lower() in SUFFIXES]
        with (
            tempfile.TemporaryDirectory(prefix="facequorum-") as scratch,
            closing(Engine(Path(scratch, "db"), LocalPanel(experts, synthetic), made, background, policy)) as engine,
            ThreadPoolExecutor(4) as threads,
        ):
            for album in in_groups(list(albums.values()), "Enrolling"):
                _enrol(engine, album, result)
            if not engine.people():
                raise Refusal("INVALID_REQUEST", f"Nobody could be enrolled. {' '.join(result.problems[:1])}")
            judge = _Judge(engine)
            for group in in_groups([tests[at : at + _TOGETHER] for at in range(0, len(tests), _TOGETHER)], "Testing"):
                cases = judge.hear([(row, probe) for row, probe in group if probe])
                result.cases += [next(cases) if probe else Case(row) for row, probe in group]
            for row in progress(videos, "Watching"):
                _watch(row, judge, engine, detector, result)
                for expert in experts.values():
                    expert.clear()
    result.problems = sorted(set(result.problems))
    return result


def _watch(row: Row, judge: "_Judge", engine: Engine, detector: vision.Detector, result: Run) -> None:
    try:
        faces, decision = hear_video(row.path, engine, detector)
    except vision.PictureError as error:
        faces, decision = [], None
        result.problems.append(f"{row.path}: {error}")
    result.cases += list(judge.hear([(row, face) for face in faces])) or [Case(row)]
    best = decision.candidates[0] if decision else pb.Candidate(score=-np.inf)
    opinion = Opinion(best.name, best.score, decision is not None and decision.HasField("person"))
    result.tracks.append(Case(row, decision, {"committee": opinion}))


def _enrol(engine: Engine, album: Sequence[tuple[Row, Probe | None]], result: Run) -> None:
    samples = []
    for number, (row, probe) in enumerate(album):
        try:
            if probe:
                samples.append(NewSample.of(probe, str(number).encode()))
                result.portraits.setdefault(row.person, vision.encode_crop(probe.portrait.crop, lossless=False))
        except Refusal as refusal:
            result.problems.append(f"{row.path}: {refusal}")
    engine.enroll(album[0][0].person, samples, force=True)


class _Judge:
    """Puts faces to the engine, and scores them against everyone again for each system that it is compared with."""

    def __init__(self, engine: Engine) -> None:
        self._engine, experts, rules = engine, engine.experts, engine.rules
        unknowing = Evidence.gather([], experts, 0)
        systems = {
            f"gates/{name}": (experts, pb.Terms(gate=gate, weights=rules.weights(gate, experts, unknowing).tolist()))
            for name, gate in GATES.items()
        }
        systems["average"] = experts, pb.Terms(weights=[1] * len(experts))
        systems |= {f"experts/{expert}": ([expert], pb.Terms(weights=[1])) for expert in experts}
        trial = engine.gallery.assembly.trial()
        self._systems = {name: (who, terms, rules.tail(terms, who, trial)) for name, (who, terms) in systems.items()}
        self._own = next(f"gates/{name}" for name, gate in GATES.items() if gate == engine.policy.gate)

    def hear(self, faces: Sequence[tuple[Row, Probe]]) -> Iterator[Case]:
        if not faces:
            return
        engine = self._engine
        answers = cast(list[Answer], engine.vote([Question([probe]) for _, probe in faces]))
        sheet = engine.gallery.assembly.poll([probe.portrait for _, probe in faces], length=MOST_CLAIMS)
        merged = {name: engine.rules.merge(terms, who, sheet)[0] for name, (who, terms, _) in self._systems.items()}
        for index, ((row, probe), answer) in enumerate(zip(faces, answers, strict=True)):
            names = np.array([engine.gallery.by_id[person].name for person in sheet.people[index]])
            opinions = {
                name: self._opinion(merged[name][index], tail, names, row, bool(probe.veto))
                for name, (_, _, tail) in self._systems.items()
            }
            (decision,) = answer.decisions
            best, own = decision.candidates[0], opinions[self._own]
            rank = 1 if best.name == row.person else max(own.rank, 2)
            named = decision.HasField("person")
            opinions["committee"] = Opinion(best.name, best.score, named, rank, own.true_claim, own.false_claims)
            yield Case(row, decision, opinions, vision.encode_crop(probe.portrait.crop, lossless=False))

    def _opinion(self, merged: Array, tail: Tail, names: Array, row: Row, vetoed: bool) -> Opinion:
        people = len(self._engine.gallery.by_id)
        score, own = (merged.max() - tail.location) / tail.decade, (names == row.person) & (row.role == "probe")
        claims = np.where(vetoed, -np.inf, (merged - tail.for_claims(people).location) / tail.decade)
        return Opinion(
            best=str(names[merged.argmax()]),
            score=float(score),
            named=bool(score >= -np.log10(self._engine.policy.identify_rate) and not vetoed),
            rank=float((merged >= merged[own][0]).sum()) if own.any() else np.inf,
            true_claim=float(claims[own].max(initial=-np.inf)),
            false_claims=claims[~own].astype(np.float16),
        )
