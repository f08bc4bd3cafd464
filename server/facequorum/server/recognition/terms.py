"""The `Terms` on which a poll is merged: each expert's weight, and the scale on which scores meet thresholds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from facequorum.committee.feedback import FeedbackStats
from facequorum.committee.thresholds import ImpostorTail
from facequorum.experts.adaptation.domains import Domain, gate_likelihoods
from facequorum.v1 import committee_pb2 as pb

from ..search.fusion import FusionModel
from ..search.index import CameraProfile
from ..search.scores import ImpostorScores
from ..store import Scope
from .feedback import FeedbackCache
from .requests import Policy
from .snapshot import GallerySnapshot

_MAX_CACHED_TAILS = 1024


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

    def build(
        self, snapshot: GallerySnapshot, key: BatchKey, experts: tuple[str, ...], absent: Collection[str]
    ) -> pb.Terms:
        """For ballots from `experts`. Those `absent` could not be asked, or did not answer."""
        index, size = snapshot.index, len(snapshot.index.entries)
        rate = self._policy.verify_rate if key.claim else self._policy.identify_rate
        terms = pb.Terms(gate=key.gate, gate_version=self.gate.version, false_alarm_rate=rate)
        terms.missing_experts.extend([*(expert for expert in index.experts if expert in absent), *index.awaited])
        if not experts:
            return terms
        feedback = self.feedback(key, experts)
        terms.weights.extend(self._fusion.weights(terms.gate, experts, feedback).tolist())
        impostors = (key.profile and key.profile.impostors) or snapshot.impostors.of(experts)
        tail = self._tail(snapshot, terms, experts, impostors).for_gallery(impostors.growth(size))
        if key.claim:
            tail = tail.for_claims(size)
        terms.location, terms.decade = tail.location + feedback.threshold_offset * tail.decade, tail.decade
        return terms

    def _tail(
        self, snapshot: GallerySnapshot, terms: pb.Terms, experts: tuple[str, ...], impostors: ImpostorScores
    ) -> ImpostorTail:
        if not (tail := impostors.tails.get(key := (terms.gate, tuple(terms.weights), experts))):
            if len(impostors.tails) >= _MAX_CACHED_TAILS:
                impostors.tails.clear()
            kinds = {expert: snapshot.index.experts[expert] for expert in experts}
            tail = impostors.tails[key] = self._fusion.tail(terms, kinds, impostors)
        return tail
