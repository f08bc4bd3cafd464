"""Questions to polls, with the terms on which to merge them."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from facequorum.committee import decide
from facequorum.committee.merge import ballot
from facequorum.committee.thresholds import Tail
from facequorum.v1 import committee_pb2 as pb

from .assembly import Sheet
from .errors import Refusal
from .gallery import Gallery
from .inputs import Probe, Question
from .ledger import Ledger
from .rules import Rules

_SCORED_TOGETHER = 64


@dataclass(frozen=True)
class Policy:
    """The operator's choices."""

    gate: pb.GateKind = pb.GATE_KIND_NETWORK
    identify_rate: float = 0.01
    verify_rate: float = 0.001


@dataclass(frozen=True)
class Answer:
    polls: list[pb.Poll]
    terms: pb.Terms
    decisions: list[pb.Decision]
    """What a client that merges by the book will conclude."""


class Pollster:
    """Not thread-safe."""

    def __init__(self, gallery: Gallery, ledger: Ledger, rules: Rules, policy: Policy, experts: Sequence[str]) -> None:
        self._gallery, self._ledger, self._rules, self._policy, self._experts = gallery, ledger, rules, policy, experts
        self.gate = rules.network.to_proto()
        self._trial: Sheet | None = None
        self._tail = lru_cache(maxsize=1024)(self._fit_tail)

    def answer(self, questions: Sequence[Question], with_trial: bool = True) -> list[Answer | Refusal]:
        """Questions that can share a round of the experts do. Without the trial, thresholds are quick and rough."""
        answers: dict[int, Answer | Refusal] = {}
        rounds = defaultdict[tuple[str, tuple[tuple[str, float], ...]], list[int]](list)
        for index, question in enumerate(questions):
            try:
                claim = self._gallery.find(question.claimed_name).id if question.claimed_name else ""
                rounds[claim, tuple(self._ledger.trust(question.camera, self._experts).items())].append(index)
            except Refusal as refusal:
                answers[index] = refusal
        for (claim, trust), indices in rounds.items():
            polls = iter(self._polls([p for index in indices for p in questions[index].probes], dict(trust), claim))
            for index in indices:
                own = [next(polls) for _ in questions[index].probes]
                terms = self._terms(questions[index], [b.expert for b in own[0].ballots] if own else [], with_trial)
                answers[index] = Answer(own, terms, decide(own, terms, self._rules.network))
        return [answers[index] for index in range(len(questions))]

    def _polls(self, probes: Sequence[Probe], trust: dict[str, float], claim: str) -> list[pb.Poll]:
        faces = [probe.portrait for probe in probes]
        groups = (faces[at : at + _SCORED_TOGETHER] for at in range(0, len(faces), _SCORED_TOGETHER))
        sheets = [self._gallery.assembly.poll(group, trust, claim) for group in groups]
        experts = [expert for expert in self._experts if all(expert in sheet.experts for sheet in sheets)]
        quorate = 2 * len(experts) > len(self._experts) or not self._gallery.by_id
        polls = []
        for index, probe in enumerate(probes):
            sheet, row = sheets[index // _SCORED_TOGETHER], index % _SCORED_TOGETHER
            poll = pb.Poll(decision_id=secrets.token_hex(12), box=probe.box, conditions=sheet.conditions[row].tolist())
            poll.veto = probe.veto if quorate else pb.REASON_NO_QUORUM
            if experts:
                for person in (self._gallery.by_id[person_id] for person_id in sheet.people[row]):
                    poll.candidates.add(person_id=person.id, name=person.name, false_alarm_rate=person.false_alarm_rate)
                poll.ballots.extend(ballot(e, sheet.scores[row, sheet.experts.index(e)]) for e in experts)
                if claim:
                    poll.claim = sheet.people[row].tolist().index(claim)
            polls.append(poll)
        return polls

    def _terms(self, question: Question, experts: Sequence[str], with_trial: bool) -> pb.Terms:
        rate = self._policy.verify_rate if question.claimed_name else self._policy.identify_rate
        terms = pb.Terms(gate=question.gate or self._policy.gate, gate_version=self.gate.version, false_alarm_rate=rate)
        if question.probes and self._gallery.by_id:
            terms.missing_experts.extend(expert for expert in self._experts if expert not in experts)
        if not experts:
            return terms
        if with_trial and (trial := self._gallery.assembly.trial()) is not self._trial:
            self._trial = trial
            self._tail.cache_clear()
        evidence = self._ledger.evidence(question.camera, experts)
        terms.weights.extend(self._rules.weights(terms.gate, experts, evidence).tolist())
        tail = self._tail(terms.gate, tuple(terms.weights), tuple(experts), with_trial)
        if question.claimed_name:
            tail = tail.for_claims(len(self._gallery.by_id))
        terms.location, terms.decade = tail.location + evidence.caution * tail.decade, tail.decade
        return terms

    def _fit_tail(self, gate: pb.GateKind, weights: tuple[float, ...], experts: tuple[str, ...], tried: bool) -> Tail:
        return self._rules.tail(pb.Terms(gate=gate, weights=weights), experts, self._trial if tried else None)
