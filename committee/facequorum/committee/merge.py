"""Ballots to decisions. Clients and the server run this same code; docs/reference/merging.md specifies it."""

import math
from collections.abc import Sequence

import numpy as np

from facequorum.v1 import committee_pb2 as pb

from .gates import Array, GatingNetwork

SHOWN = 5
"""Candidates listed in a decision."""
CLEAR_LEAD = 0.3
"""The lead that the best candidate needs over another who also passes the threshold."""


def weigh(terms: pb.Terms, network: GatingNetwork, experts: Sequence[str], conditions: Array, scores: Array) -> Array:
    """Polls x experts, for scores of polls x experts x candidates."""
    is_gated = terms.gate == pb.GATE_KIND_NETWORK
    return (network.weights(experts, conditions, scores) if is_gated else np.ones(scores.shape[:2])) * terms.weights[:]


def tally(poll: pb.Poll, terms: pb.Terms, network: GatingNetwork) -> tuple[Array, Array]:
    """Each candidate's score, and each expert's weight."""
    scores = np.array([ballot.scores[:] for ballot in poll.ballots])
    weights = weigh(terms, network, [b.expert for b in poll.ballots], np.array([poll.conditions[:]]), scores[None])[0]
    return (weights @ scores - terms.location) / terms.decade, weights


def decide(polls: Sequence[pb.Poll], terms: pb.Terms, network: GatingNetwork) -> list[pb.Decision]:
    """Decide the faces of one picture, giving no name twice."""
    decisions = [decide_one(poll, terms, network)[0] for poll in polls]
    taken = set()
    for decision in sorted((d for d in decisions if d.HasField("person")), key=lambda d: -d.person.score):
        if decision.person.person_id in taken:
            withhold(decision, pb.REASON_NAME_TAKEN)
        taken.add(decision.candidates[0].person_id)
    return decisions


def withhold(decision: pb.Decision, reason: pb.Reason) -> None:
    decision.ClearField("person")
    decision.reason = reason


def decide_one(poll: pb.Poll, terms: pb.Terms, network: GatingNetwork) -> tuple[pb.Decision, list[float]]:
    """The decision on one face, and the score of each of the poll's candidates."""
    decision = pb.Decision(
        decision_id=poll.decision_id,
        box=poll.box,
        reason=poll.veto or pb.REASON_UNKNOWN,
        threshold=-math.log10(terms.false_alarm_rate),
        liveness=poll.liveness or pb.LIVENESS_NOT_CHECKED,
        missing_experts=terms.missing_experts,
        extrapolated=terms.false_alarm_rate < terms.lowest_measured_rate,
    )
    if not poll.candidates:
        return decision, []
    scores, weights = (part.tolist() for part in tally(poll, terms, network))

    def candidate(index: int) -> pb.Candidate:
        scored = pb.Candidate(score=scores[index])
        scored.MergeFrom(poll.candidates[index])
        return scored

    for cast, weight in zip(poll.ballots, weights, strict=True):
        share = weight / sum(weights)
        decision.votes.add(expert=cast.expert, choice=candidate(cast.result), confidence=cast.confidence, weight=share)
    verifying = poll.HasField("claim")
    ranked = [poll.claim] if verifying else sorted(range(len(scores)), key=scores.__getitem__, reverse=True)[:SHOWN]
    decision.candidates.extend(map(candidate, ranked))
    best = decision.candidates[0]
    if best.false_alarm_rate and not verifying:
        decision.threshold = -math.log10(best.false_alarm_rate)
        decision.extrapolated = best.false_alarm_rate < terms.lowest_measured_rate
    if poll.veto or best.score < decision.threshold:
        return decision, scores
    rival = max(scores[: ranked[0]] + scores[ranked[0] + 1 :], default=-math.inf)
    if rival >= decision.threshold and best.score - rival < CLEAR_LEAD:
        decision.reason = pb.REASON_AMBIGUOUS if rival - best.score < CLEAR_LEAD else pb.REASON_UNKNOWN
    else:
        decision.reason = pb.REASON_RECOGNISED
        decision.person.CopyFrom(best)
    return decision, scores
