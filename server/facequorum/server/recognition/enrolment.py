"""Which samples may be enrolled. People who cannot be each other share their rounds of the experts."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from facequorum.common.errors import Code
from facequorum.v1 import face_pb2

from ..errors import ServiceError
from ..store import Person, StoredSample
from .gallery import MAX_SAMPLES, Addition, Details, Gallery
from .recogniser import Recogniser
from .requests import NewSample, Probe, RecognitionRequest, RecognitionResult

CLEARLY = 4.0
"""A new sample that scores this high for another person is refused: about one stranger in 10,000 would."""
_WORTH_A_CLOSER_LOOK = 2.0
_ALIKE = 1.2
"""Applicants this alike, in normalised units, are enrolled one after the other, so that the second is checked."""


@dataclass(frozen=True)
class EnrolmentRequest:
    name: str
    samples: Sequence[NewSample]
    force: bool = False
    details: Details = field(default_factory=dict)


@dataclass(frozen=True)
class Enrolment:
    outcomes: list[ServiceError | bool]
    """For each sample: its refusal, or whether it was enrolled already."""
    person: Person | None


class Enroller:
    def __init__(self, gallery: Gallery, pollster: Recogniser, reading: AbstractContextManager[Any]) -> None:
        self._gallery, self._pollster, self._reading = gallery, pollster, reading

    def enroll(self, applications: Sequence[EnrolmentRequest], actor: str, may_amend: bool) -> list[Enrolment]:
        """Call it in the engine's turn. Without `may_amend`, the details of someone enrolled cannot be changed."""
        return [each for group in self._groups(applications) for each in self._enrol(group, actor, may_amend)]

    def _groups(self, applications: Sequence[EnrolmentRequest]) -> Iterator[Sequence[EnrolmentRequest]]:
        owners = np.repeat(range(len(applications)), [len(each.samples) for each in applications])
        faces = [sample.portrait for each in applications for sample in each.samples]
        is_wary = faces and len(applications) > 1 and not all(each.force for each in applications)
        alike = self._gallery.assembly.likeness(faces) > _ALIKE if is_wary else np.zeros((len(faces),) * 2, bool)
        start = 0
        for index, each in enumerate(applications):
            resembles = alike[owners == index][:, (start <= owners) & (owners < index)].any()
            if resembles or any(each.name == other.name for other in applications[start:index]):
                yield applications[start:index]
                start = index
        yield applications[start:]

    def _enrol(self, group: Sequence[EnrolmentRequest], actor: str, may_amend: bool) -> list[Enrolment]:
        amended = [self._amends(each) for each in group]
        if any(amended) and not may_amend:
            raise ServiceError(
                Code.FORBIDDEN, "Only an admin may change the consent or expiry of someone already enrolled."
            )
        earlier = [self._gallery.samples(each.name) for each in group]
        doubtful = [
            (each.name, sample)
            for each, own in zip(group, earlier, strict=True)
            for known in [set().union(*map(_keys, own))]
            for sample in each.samples
            if not each.force and known.isdisjoint(_keys(sample.stored))
        ]
        others, additions, outcomes = self._already_enrolled(doubtful), [], []
        for each, own, amends in zip(group, earlier, amended, strict=True):
            new, results = _sort(each.samples, own, others)
            outcomes.append(results)
            if new:
                additions.append(Addition(each.name, own, new, each.details))
            elif amends:
                self._gallery.update(each.name, each.details, "", actor)
        self._gallery.add(additions, actor)
        return [Enrolment(own, self._gallery.get(each.name)) for each, own in zip(group, outcomes, strict=True)]

    def _amends(self, application: EnrolmentRequest) -> bool:
        before = self._gallery.get(application.name)
        return bool(before) and any(getattr(before, name) != value for name, value in application.details.items())

    def _already_enrolled(self, samples: Sequence[tuple[str, NewSample]]) -> dict[int, str]:
        """By `id`, the other person whom a sample clearly shows. The trial is dear, so a rough look comes first."""
        others: dict[int, str] = {}
        for with_trial, bar in ((False, _WORTH_A_CLOSER_LOOK), (True, CLEARLY)):
            probes = (Probe(sample.portrait, face_pb2.Box(), sample.stored.size) for _, sample in samples)
            with self._reading:
                answers = self._pollster.answer(
                    [RecognitionRequest([probe], rate=10**-CLEARLY) for probe in probes], with_trial
                )
            others = {
                id(sample): best.name
                for (name, sample), answer in zip(samples, cast(list[RecognitionResult], answers), strict=True)
                for best in answer.decisions[0].candidates[:1]
                if best.score >= bar and best.name != name
            }
            samples = [pair for pair in samples if id(pair[1]) in others]
        return others


def _keys(sample: StoredSample) -> set[bytes]:
    return {sample.digest, sample.image}


def _sort(
    samples: Sequence[NewSample], earlier: Sequence[StoredSample], others: dict[int, str]
) -> tuple[list[NewSample], list[ServiceError | bool]]:
    """Those to add, and what became of each."""
    known = set[bytes]().union(*map(_keys, earlier))
    new, outcomes = list[NewSample](), list[ServiceError | bool]()
    for sample in samples:
        if known & (keys := _keys(sample.stored)):
            outcomes.append(True)
        elif other := others.get(id(sample)):
            message = f'This face is already enrolled as "{other}". If it is someone else, force the enrolment.'
            outcomes.append(ServiceError(Code.ALREADY_ENROLLED, message))
        elif len(earlier) + len(new) >= MAX_SAMPLES:
            outcomes.append(ServiceError(Code.TOO_MANY_SAMPLES, f"A person can have at most {MAX_SAMPLES} pictures."))
        else:
            known |= keys
            new.append(sample)
            outcomes.append(False)
    return new, outcomes
