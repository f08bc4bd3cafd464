"""What the committee, and each system that it is compared with, makes of a face."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from facequorum import vision
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import Array

from ..engine import Engine
from ..recognition.requests import Probe, RecognitionRequest, RecognitionResult
from ..search.conditions import conditions_of
from ..search.scores import ScoreTable
from ..search.search import Search
from .protocols import Row

GATES = {"network": pb.GATE_KIND_NETWORK, "static": pb.GATE_KIND_STATIC, "counted": pb.GATE_KIND_COUNTED}
MAX_CLAIMS = 500
"""To measure verification, each face claims to be each enrolled person, or this many of the likeliest."""


@dataclass(frozen=True)
class SystemResult:
    """What one system made of one face. Scores are on the scale of thresholds."""

    best: str = ""
    score: float = -np.inf
    named: bool = False
    rank: float = np.inf
    """The true person's rank, from 1."""
    true_claim: float = -np.inf
    false_claims: Array = field(default_factory=lambda: np.empty(0))
    """Scores in verification. A claim that was refused without being scored has -inf."""


@dataclass(frozen=True)
class ProbeResult:
    row: Row
    decision: pb.Decision | None = None
    """The committee's, exactly as `serve` would give it. None if no face was found."""
    opinions: dict[str, SystemResult] = field(default_factory=dict)
    """By system: `committee`, `average`, `gates/NAME` and `experts/NAME`."""
    picture: bytes = b""


class CommitteeScorer:
    """Scores faces with the committee, exactly as `serve` would."""

    def __init__(self, engine: Engine, camera: str) -> None:
        self._engine, self._camera = engine, camera

    def score(self, faces: Sequence[tuple[Row, Probe]]) -> Iterator[ProbeResult]:
        answers = cast(
            list[RecognitionResult],
            self._engine.vote([RecognitionRequest([probe], self._camera) for _, probe in faces]),
        )
        for (row, probe), answer in zip(faces, answers, strict=True):
            (decision,) = answer.decisions
            best = decision.candidates[0]
            result = SystemResult(
                best.name, best.score, decision.HasField("person"), 1 if best.name == row.person else 2
            )
            yield ProbeResult(
                row, decision, {"committee": result}, vision.encode_crop(probe.portrait.crop, lossless=False)
            )


class BaselineScorer(CommitteeScorer):
    """Also scores each face against everyone again, for verification and for each system that it is compared with."""

    def __init__(self, engine: Engine, camera: str) -> None:
        super().__init__(engine, camera)
        self._index = engine.gallery.snapshot.index
        self._profile = self._index.profile(camera)
        self._own = next(f"gates/{name}" for name, gate in GATES.items() if gate == engine.policy.gate)

    def score(self, faces: Sequence[tuple[Row, Probe]]) -> Iterator[ProbeResult]:
        if not faces:
            return
        engine = self._engine
        portraits = [probe.portrait for _, probe in faces]
        profile = self._profile.key if self._profile else ""
        table = Search(self._index, portraits, conditions_of(portraits), profile, length=MAX_CLAIMS).run(engine.experts)
        systems = {f"gates/{name}": (table, engine.fusion.terms(table, gate)) for name, gate in GATES.items()}
        systems["average"] = table, pb.Terms(weights=[1] * len(table.experts))
        systems |= {f"experts/{expert}": (table.of([expert]), pb.Terms(weights=[1])) for expert in table.experts}
        scores = {name: [self._scores(*system, claims) for claims in (False, True)] for name, system in systems.items()}
        for index, ((row, probe), case) in enumerate(zip(faces, super().score(faces), strict=True)):
            names = np.array([engine.gallery.snapshot.by_id[person].name for person in table.people[index]])
            opinions = {
                name: self._result(identified[index], claimed[index], names, row, bool(probe.veto))
                for name, (identified, claimed) in scores.items()
            }
            served, own = case.opinions["committee"], opinions[self._own]
            rank = max(own.rank, 2) if served.rank > 1 else 1
            opinions["committee"] = replace(served, rank=rank, true_claim=own.true_claim, false_claims=own.false_claims)
            yield replace(case, opinions=opinions)

    def _scores(self, table: ScoreTable, terms: pb.Terms, claims: bool) -> Array:
        shift = self._engine.recogniser.terms.shift(terms, table, self._profile, claims)
        return self._engine.fusion.fuse(terms, table, claims).scores - shift

    def _result(self, merged: Array, claims: Array, names: Array, row: Row, vetoed: bool) -> SystemResult:
        score, own = merged.max(), (names == row.person) & (row.role == "probe")
        claims = np.where(vetoed, -np.inf, claims)
        return SystemResult(
            best=str(names[merged.argmax()]),
            score=float(score),
            named=bool(score >= -np.log10(self._engine.policy.identify_rate) and not vetoed),
            rank=float((merged >= merged[own][0]).sum()) if own.any() else np.inf,
            true_claim=float(claims[own].max(initial=-np.inf)),
            false_claims=claims[~own].astype(np.float16),
        )
