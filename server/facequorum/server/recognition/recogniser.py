"""Questions to polls, with the terms on which to merge them."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from more_itertools import sliced

from facequorum.committee import decide
from facequorum.committee.feedback import FeedbackStats
from facequorum.committee.merge import ballots
from facequorum.committee.thresholds import ImpostorTail
from facequorum.experts.adaptation.domains import Domain, gate_likelihoods
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import Array

from ..errors import ServiceError
from ..search.cascade import stages
from ..search.fusion import FusionModel
from ..search.index import CameraProfile
from ..search.scores import ImpostorScores, ScoreTable
from .decisions import Ledger
from .gallery import Gallery
from .requests import Policy, Probe, RecognitionRequest, RecognitionResult

_SCORE_BATCH, _TAILS_KEPT = 64, 1024


def has_quorum(answering: Collection[str], experts: Collection[str]) -> bool:
    return 2 * len(answering) > len(experts)


@cache
def _untaught(experts: tuple[str, ...]) -> FeedbackStats:
    return FeedbackStats.gather([], experts, 0)


@dataclass(frozen=True)
class _Domain:
    """The ledger remembers these, so they hold nothing of a calibration but its averages."""

    key: str
    number: int
    domains: Sequence[Domain] = field(compare=False)

    def __call__(self, conditions: Sequence[float]) -> float:
        return float(gate_likelihoods(np.array(conditions), self.domains)[self.number])


class _Round(NamedTuple):
    """All that questions must have in common to be put to the experts together."""

    site: CameraProfile | None
    camera: str | None
    """None for any that has had no feedback."""
    domain: _Domain | None
    claim: str
    gate: pb.GateKind
    all_votes: bool
    with_trial: bool


class Recogniser:
    """Threads may share one, while the gallery keeps still."""

    def __init__(
        self, gallery: Gallery, ledger: Ledger, rules: FusionModel, policy: Policy, experts: Sequence[str]
    ) -> None:
        self._gallery, self._ledger, self._rules, self._policy, self._experts = gallery, ledger, rules, policy, experts
        self.gate = rules.network.to_proto()
        self._stages = stages(experts, rules.shares(experts))
        self._no_trial = ImpostorScores(ScoreTable.blank(np.empty((0, 0))), 0)

    def answer(
        self, questions: Sequence[RecognitionRequest], with_trial: bool = True
    ) -> list[RecognitionResult | ServiceError]:
        """Without the trial, thresholds are quick and rough."""
        answers: dict[int, RecognitionResult | ServiceError] = {}
        rounds = defaultdict[_Round, list[int]](list)
        for index, question in enumerate(questions):
            try:
                rounds[self._round(question, with_trial)].append(index)
            except ServiceError as error:
                answers[index] = error
        for shared, indices in rounds.items():
            step = max(_SCORE_BATCH // max(len(questions[index].probes) or 1 for index in indices), 1)
            for group in sliced(indices, step):
                answers |= self._hold(shared, {index: questions[index] for index in group})
        return [answers[index] for index in range(len(questions))]

    def _round(self, question: RecognitionRequest, with_trial: bool) -> _Round:
        claim = self._gallery.find(question.claimed_name).id if question.claimed_name else ""
        site, gate = self._gallery.assembly.site(question.camera), question.gate or self._policy.gate
        evidence, domain = self._ledger.evidence(question.camera, self._experts), None
        if (taught := bool(evidence.trials.any())) and site and question.probes:
            likelihoods = gate_likelihoods(question.probes[0].portrait.conditions.vector(), site.domains)
            domain = _Domain(site.key, int(likelihoods.argmax()), site.domains)
        # Where an expert has lost trust, everyone is asked, so that feedback can raise it again.
        all_votes = question.all_votes or bool(claim) or gate != pb.GATE_KIND_NETWORK or evidence.trust.min() < 1
        return _Round(site, question.camera if taught else None, domain, claim, gate, bool(all_votes), with_trial)

    def _hold(self, shared: _Round, waiting: dict[int, RecognitionRequest]) -> Iterator[tuple[int, RecognitionResult]]:
        """Ask more and more experts, until every face of a question is settled."""
        assembly = self._gallery.assembly
        hearing = assembly.hear(
            [probe.portrait for question in waiting.values() for probe in question.probes],
            site=shared.site.key if shared.site else "",
            trust=dict(zip(self._experts, self._evidence(shared, self._experts).trust.tolist(), strict=True)),
            claim=shared.claim,
        )
        absent = set(self._experts) - assembly.pool.up()
        for stage in self._stages[-1:] if shared.all_votes else self._stages:
            is_last = stage is self._stages[-1]
            # A camera's trial cannot tell its enrolled passers-by from look-alikes by one weak expert's scores.
            if not is_last and (absent.intersection(stage.experts) or (shared.site and len(stage.experts) == 1)):
                continue
            asked = [expert for expert in stage.experts if expert not in absent]
            sheet = hearing.consult(asked, stage.glance)
            if len(sheet.conditions) and self._gallery.by_id:
                absent.update(set(asked) - set(sheet.experts))
            terms = self._terms(shared, sheet.experts, absent)
            complete = sheet.experts == stage.experts
            settled = np.full(len(sheet.conditions), is_last or (stage.final and complete) or not self._gallery.by_id)
            if complete and not stage.final:
                scores = (self._rules.merge(terms, sheet.experts, sheet)[0] - terms.location) / terms.decade
                thresholds = self._thresholds(sheet, waiting.values())
                settled = stage.settles(scores, thresholds, sheet.conditions, shared.site is not None)
            start, rows = 0, list[int]()
            for index, question in list(waiting.items()):
                own = range(start, start := start + len(question.probes))
                if settled[own.start : own.stop].all():
                    yield index, self._answer(waiting.pop(index), sheet, own, terms, shared.claim)
                else:
                    rows += own
            if not waiting:
                return
            hearing = hearing.narrowed(rows)

    def _thresholds(self, sheet: ScoreTable, questions: Collection[RecognitionRequest]) -> Array:
        """For each face and candidate."""
        usual = np.repeat([q.rate or self._policy.identify_rate for q in questions], [len(q.probes) for q in questions])
        own = np.array([[self._gallery.by_id[person].false_alarm_rate for person in row] for row in sheet.people])
        return -np.log10(np.where(own > 0, own, usual[:, None]))

    def _answer(
        self, question: RecognitionRequest, sheet: ScoreTable, rows: range, terms: pb.Terms, claim: str
    ) -> RecognitionResult:
        answering = set(self._experts).difference(terms.missing_experts)
        quorate = has_quorum(answering, self._experts) and bool(sheet.experts or not self._gallery.by_id)
        polls = [
            self._poll(probe, sheet, row, claim, quorate) for probe, row in zip(question.probes, rows, strict=True)
        ]
        return RecognitionResult(polls, terms, decide(polls, terms, self._rules.network))

    def _poll(self, probe: Probe, sheet: ScoreTable, row: int, claim: str, quorate: bool) -> pb.Poll:
        poll = pb.Poll(decision_id=secrets.token_hex(12), box=probe.box, conditions=sheet.conditions[row].tolist())
        poll.veto = probe.veto if quorate else pb.REASON_NO_QUORUM
        if sheet.experts:
            for person in map(self._gallery.by_id.__getitem__, sheet.people[row]):
                poll.candidates.add(person_id=person.id, name=person.name, false_alarm_rate=person.false_alarm_rate)
            poll.ballots.extend(ballots(sheet.experts, sheet.scores[row]))
            if claim:
                poll.claim = sheet.people[row].tolist().index(claim)
        return poll

    def _evidence(self, shared: _Round, experts: Sequence[str]) -> FeedbackStats:
        if shared.camera is None:
            return _untaught(tuple(experts))
        return self._ledger.evidence(shared.camera, experts, shared.domain)

    def _terms(self, shared: _Round, experts: tuple[str, ...], absent: Collection[str]) -> pb.Terms:
        rate = self._policy.verify_rate if shared.claim else self._policy.identify_rate
        terms = pb.Terms(gate=shared.gate, gate_version=self.gate.version, false_alarm_rate=rate)
        if self._gallery.by_id:
            terms.missing_experts.extend(expert for expert in self._experts if expert in absent)
        if not experts:
            return terms
        trial = (
            shared.site.trial if shared.site else self._gallery.assembly.trial(experts) if shared.with_trial else None
        )
        evidence = self._evidence(shared, experts)
        terms.weights.extend(self._rules.weights(terms.gate, experts, evidence).tolist())
        tail = self._tail(terms, experts, trial or self._no_trial)
        if shared.claim:
            tail = tail.for_claims(len(self._gallery.by_id))
        terms.location, terms.decade = tail.location + evidence.caution * tail.decade, tail.decade
        return terms

    def _tail(self, terms: pb.Terms, experts: tuple[str, ...], trial: ImpostorScores) -> ImpostorTail:
        if not (tail := trial.tails.get(key := (terms.gate, tuple(terms.weights), experts))):
            if len(trial.tails) >= _TAILS_KEPT:
                trial.tails.clear()
            tail = trial.tails[key] = self._rules.tail(terms, experts, trial)
        return tail
