"""Recognition: requests go through the cascade of experts, and come out as polls and decisions."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from more_itertools import sliced

from facequorum.committee import decide
from facequorum.common.errors import Code
from facequorum.experts.adaptation.domains import gate_likelihoods
from facequorum.v1 import committee_pb2 as pb
from facequorum.v1 import face_pb2
from facequorum.vision import CONDITIONS, Array, Portrait
from facequorum.vision.geometry import FACE_WIDTH

from ..errors import ServiceError
from ..search.cascade import CascadeStage, plan, settles, without_pretrained
from ..search.conditions import conditions_of
from ..search.fusion import Fused, FusionModel
from ..search.index import GalleryIndex
from ..search.pool import Failure
from ..search.scores import ScoreTable
from ..search.search import Search
from .feedback import FeedbackCache
from .requests import Policy, Probe, RecognitionRequest, RecognitionResult
from .snapshot import GallerySnapshot
from .terms import BatchKey, CameraDomain, TermsBuilder

_SEARCH_BATCH = 64
"""Faces in one search."""


def has_quorum(answering: Collection[str], experts: Collection[str]) -> bool:
    return 2 * len(answering) > len(experts)


class Recogniser:
    """Thread-safe. It reads only the snapshot that it is given, and records nothing."""

    def __init__(self, fusion: FusionModel, feedback: FeedbackCache, policy: Policy) -> None:
        self.fusion, self._feedback, self._policy = fusion, feedback, policy
        self.terms = TermsBuilder(fusion, feedback, policy)
        self.gate = self.terms.gate

    def recognise(
        self, snapshot: GallerySnapshot, requests: Sequence[RecognitionRequest]
    ) -> list[RecognitionResult | ServiceError]:
        results: dict[int, RecognitionResult | ServiceError] = {}
        batches = defaultdict[BatchKey, list[int]](list)
        for number, request in enumerate(requests):
            try:
                batches[self._batch_key(snapshot, request)].append(number)
            except ServiceError as error:
                results[number] = error
        for key, numbers in batches.items():
            most_faces = max(len(requests[number].probes) or 1 for number in numbers)
            for batch in sliced(numbers, max(_SEARCH_BATCH // most_faces, 1)):
                results |= self._run_cascade(snapshot, key, {number: requests[number] for number in batch})
        return [results[number] for number in range(len(requests))]

    def top_matches(
        self, snapshot: GallerySnapshot, faces: Sequence[Portrait], rate: float = 0.0
    ) -> list[pb.Candidate | None]:
        """Each face's best candidate on cameras in general, or None in an empty gallery. It is background work.

        The caller is checking that faces are not enrolled, so without a quorum this raises, and gives no false comfort.
        """
        key, matches = BatchKey(None, None, None, "", self._policy.gate, False), list[pb.Candidate | None]()
        for batch in sliced(faces, _SEARCH_BATCH):
            requests = [RecognitionRequest([Probe(face, face_pb2.Box(), FACE_WIDTH)], rate=rate) for face in batch]
            results = dict(self._run_cascade(snapshot, key, dict(enumerate(requests)), background=True))
            for result in map(results.__getitem__, range(len(batch))):
                if result.polls[0].veto == pb.REASON_NO_QUORUM:
                    message = "Too few experts are answering to check who is enrolled already: try again shortly."
                    raise ServiceError(Code.UNAVAILABLE, message)
                matches.append(next(iter(result.decisions[0].candidates), None))
        return matches

    def _batch_key(self, snapshot: GallerySnapshot, request: RecognitionRequest) -> BatchKey:
        claim = snapshot.find(request.claimed_name).id if request.claimed_name else ""
        if claim and claim not in snapshot.index.entries:
            raise ServiceError(Code.UNAVAILABLE, "The server is still loading this person: try again shortly.")
        profile, gate = snapshot.index.profile(request.camera), request.gate or self._policy.gate
        scope = self._feedback.scope(request.camera, request.caller)
        feedback, domain = self._feedback.stats(scope, list(snapshot.index.experts)), None
        if (has_feedback := bool(feedback.trials.any())) and profile and request.probes:
            likelihoods = gate_likelihoods(request.probes[0].portrait.conditions.vector(), profile.domains)
            domain = CameraDomain(profile.key, int(likelihoods.argmax()), profile.domains)
        # Where an expert has lost trust, everyone is asked, so that feedback can raise it again.
        all_votes = request.all_votes or bool(claim) or gate != pb.GATE_KIND_NETWORK or feedback.trust.min() < 1
        return BatchKey(profile, scope if has_feedback else None, domain, claim, gate, bool(all_votes))

    def _stages(
        self, index: GalleryIndex, key: BatchKey, absent: Collection[str], table: ScoreTable | None = None
    ) -> list[CascadeStage]:
        """While a pretrained expert is away, the others follow the cascade that was tuned without it.

        Which experts are worth asking last depends on the embedder, and a `table` of its scores shows which it is.
        """
        is_away = any(index.experts[expert].pretrained for expert in absent)
        experts = without_pretrained(index.experts) if is_away else index.experts
        shares = self.fusion.tuning(replace(table, experts=tuple(experts))).shares.tolist() if table else ()
        stages = plan(experts, self.fusion.network.experts, dict(zip(experts, shares, strict=False)))
        return stages[-1:] if key.all_votes else [stage for stage in stages if stage.for_calibrated or not key.profile]

    def _run_cascade(
        self, snapshot: GallerySnapshot, key: BatchKey, waiting: dict[int, RecognitionRequest], background: bool = False
    ) -> Iterator[tuple[int, RecognitionResult]]:
        """Ask more and more experts. A request leaves as soon as all of its faces are settled."""
        index, experts = snapshot.index, list(snapshot.index.experts)
        faces = [probe.portrait for request in waiting.values() for probe in request.probes]
        search = Search(
            index,
            faces,
            conditions_of(faces),
            key.profile.key if key.profile else "",
            background=background,
            trust=dict(zip(experts, self.terms.feedback(key, experts).trust.tolist(), strict=True)),
            claim=key.claim,
            excluded=snapshot.expired,
        )
        absent = set(experts) - index.available() if index.entries else set()
        stages, table = self._stages(index, key, absent), None
        for stage in stages:
            if not (is_last := stage is stages[-1]) and stage.is_final:
                stage = self._stages(index, key, absent, table)[-2]
            if not is_last and absent.intersection(stage.experts):
                continue
            table = search.run([expert for expert in stage.experts if expert not in absent], stage.glance)
            if key.profile and Failure.OUTDATED in search.failures.values():  # its calibration has just been closed
                yield from self._run_cascade(snapshot, key._replace(profile=None, domain=None), waiting, background)
                return
            absent.update(search.failures)
            terms = self.terms.build(index, key, table, absent)
            fused = self.fusion.fuse(terms, table, bool(key.claim)) if table.experts else None
            quorate = has_quorum(set(experts) - absent, experts) and (
                bool(table.experts) or any(index.experts[e].scans for e in experts if e not in absent)
            )
            if is_last or not index.entries:
                settled = np.ones(len(table.conditions), bool)
            elif fused and table.experts == stage.experts and not stage.is_final:
                settled = self._settled(snapshot, stage, table, fused.scores - terms.location, waiting.values())
            else:  # no face is settled unless every expert of the stage answered
                settled = np.full(len(table.conditions), table.experts == stage.experts)
            start, unsettled = 0, list[int]()
            for number, request in list(waiting.items()):
                rows = range(start, start := start + len(request.probes))
                if settled[rows.start : rows.stop].all():
                    probes = zip(waiting.pop(number).probes, rows, strict=True)
                    polls = [_poll(snapshot, probe, table, fused, row, key.claim, quorate) for probe, row in probes]
                    yield number, RecognitionResult(polls, terms, decide(polls, terms, self.fusion.network))
                else:
                    unsettled += rows
            if not waiting:
                return
            search = search.narrowed(unsettled)

    def _settled(
        self,
        snapshot: GallerySnapshot,
        stage: CascadeStage,
        table: ScoreTable,
        scores: Array,
        requests: Collection[RecognitionRequest],
    ) -> Array:
        """Whether each face needs no more experts."""
        rates = [request.rate or self._policy.identify_rate for request in requests for _ in request.probes]
        own = np.array([[snapshot.by_id[person].false_alarm_rate for person in row] for row in table.people])
        thresholds = -np.log10(np.where(own > 0, own, np.array(rates)[:, None]))
        margins = self.fusion.tuning(table).margins
        if stage.number >= len(margins):  # training had no embedder
            return np.zeros(len(scores), bool)
        return settles(margins[stage.number], scores, thresholds, self.fusion.unasked(table))


def _poll(
    snapshot: GallerySnapshot, probe: Probe, table: ScoreTable, fused: Fused | None, row: int, claim: str, quorate: bool
) -> pb.Poll:
    conditions = table.conditions[row, : len(CONDITIONS)].tolist()
    poll = pb.Poll(decision_id=secrets.token_hex(12), box=probe.box, conditions=conditions, liveness=probe.liveness)
    poll.veto = probe.veto if quorate else pb.REASON_NO_QUORUM
    if fused:
        for person in map(snapshot.by_id.__getitem__, table.people[row]):
            poll.candidates.add(person_id=person.id, name=person.name, false_alarm_rate=person.false_alarm_rate)
        for expert, scores, confidences in zip(table.experts, fused.ballots[row], fused.confidences[row], strict=True):
            best = int(scores.argmax())
            poll.ballots.add(expert=expert, scores=scores.tolist(), result=best, confidence=float(confidences[best]))
        if claim:
            poll.claim = table.people[row].tolist().index(claim)
    return poll
