"""The `Terms` on which a poll is merged: each expert's weight, and the scale on which scores meet thresholds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from facequorum.committee.feedback import FeedbackStats
from facequorum.experts.adaptation.domains import Domain, gate_likelihoods
from facequorum.v1 import committee_pb2 as pb

from ..search.camera_threshold import camera_shift
from ..search.fusion import FusionModel
from ..search.index import CameraProfile, GalleryIndex
from ..search.scores import ScoreTable
from ..store import Scope
from .feedback import FeedbackCache
from .requests import Policy

_MAX_CACHED_SHIFTS = 1024


@dataclass(frozen=True)
class CameraDomain:
    """One of a calibrated camera's domains. It is a cache key, so it holds only averages, and no face."""

    profile: str
    number: int
    domains: Sequence[Domain] = field(compare=False)

    def __call__(self, conditions: Sequence[float]) -> float:
        return float(gate_likelihoods(np.array(conditions), self.domains)[self.number])


class BatchKey(NamedTuple):
    """What requests must have in common to share a search, and its terms."""

    profile: CameraProfile | None
    scope: Scope | None
    """Which feedback counts. None where there is none."""
    domain: CameraDomain | None
    claim: str
    gate: pb.GateKind
    all_votes: bool


@cache
def _no_feedback(experts: tuple[str, ...]) -> FeedbackStats:
    return FeedbackStats.gather([], experts, 0)


class TermsBuilder:
    def __init__(self, fusion: FusionModel, feedback: FeedbackCache, policy: Policy) -> None:
        self._fusion, self._feedback, self._policy = fusion, feedback, policy
        self.gate = fusion.network.to_proto()

    def feedback(self, key: BatchKey, experts: Sequence[str]) -> FeedbackStats:
        if key.scope is None:
            return _no_feedback(tuple(experts))
        return self._feedback.stats(key.scope, experts, key.domain)

    def build(self, index: GalleryIndex, key: BatchKey, table: ScoreTable, absent: Collection[str]) -> pb.Terms:
        """For ballots from the table's experts. Those `absent` could not be asked, or did not answer."""
        rate = self._policy.verify_rate if key.claim else self._policy.identify_rate
        terms = pb.Terms(gate=key.gate, gate_version=self.gate.version, false_alarm_rate=rate)
        terms.lowest_measured_rate = self._fusion.lowest_rate
        terms.missing_experts.extend([*(expert for expert in index.experts if expert in absent), *index.awaited])
        if table.experts:
            feedback = self.feedback(key, table.experts)
            terms.weights.extend(self._fusion.weights(terms.gate, table, feedback).tolist())
            shift = self.shift(terms, table, key.profile, bool(key.claim))
            terms.location, terms.decade = shift + feedback.threshold_offset, 1
        return terms

    def shift(self, terms: pb.Terms, table: ScoreTable, profile: CameraProfile | None, claims: bool) -> float:
        """What is taken off scores like the table's. A calibrated camera never lowers a claim's threshold."""
        shift = self._camera_shift(terms, table, profile)
        return max(shift, 0) if claims else shift

    def _camera_shift(self, terms: pb.Terms, table: ScoreTable, profile: CameraProfile | None) -> float:
        if not (profile and (impostors := profile.impostors) and set(table.experts) <= set(impostors.table.experts)):
            return 0.0
        if (shift := impostors.shifts.get(key := (terms.gate, tuple(terms.weights), table.experts))) is None:
            if len(impostors.shifts) >= _MAX_CACHED_SHIFTS:
                impostors.shifts.clear()
            own = replace(impostors.table.of(table.experts), measurements=table.measurements)
            best = self._fusion.fuse(terms, own).scores.max(1)
            shift = impostors.shifts[key] = camera_shift(best, impostors.strangers, impostors.erased)
        return shift
