"""Enrolment: deciding which samples may be added, making the templates, and storing both."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from facequorum.common.errors import Code
from facequorum.experts import Background
from facequorum.vision import Array, Portrait

from ..errors import ServiceError
from ..store import Person, StoredSample
from .comparison import compare
from .editing import Details, update_person
from .gallery import Gallery
from .recogniser import Recogniser
from .requests import NewSample
from .templates import make_templates, portraits

MAX_SAMPLES = 200
DUPLICATE_SCORE = 4.0
"""A new sample that scores this high for another person is refused: about one stranger in 10,000 would."""
_ALIKE = 2.5
"""People in one call whose faces score this against each other are enrolled one after the other, so that the second is
checked against the first. Everyone else shares each call to the experts."""


@dataclass(frozen=True)
class EnrolmentRequest:
    name: str
    samples: Sequence[NewSample]
    force: bool = False
    details: Details = field(default_factory=dict)


@dataclass(frozen=True)
class Enrolment:
    outcomes: list[ServiceError | bool]
    """For each sample: why it was refused, or whether it was enrolled already."""
    person: Person | None


class _Addition(NamedTuple):
    request: EnrolmentRequest
    earlier: Sequence[StoredSample]
    new: Sequence[NewSample]


class Enroller:
    def __init__(self, gallery: Gallery, recogniser: Recogniser, background: Background) -> None:
        self._gallery, self._recogniser, self._background = gallery, recogniser, background

    def enroll(self, requests: Sequence[EnrolmentRequest], actor: str, may_amend: bool) -> list[Enrolment]:
        """Without `may_amend`, the details of someone who is already enrolled cannot be changed."""
        with self._gallery.writer_lock():
            return [each for group in self._groups(requests) for each in self._enrol(group, actor, may_amend)]

    def _groups(self, requests: Sequence[EnrolmentRequest]) -> Iterator[Sequence[EnrolmentRequest]]:
        """Runs of requests in which no two have the same name, or similar faces."""
        owners = np.repeat(range(len(requests)), [len(request.samples) for request in requests])
        faces = [sample.portrait for request in requests for sample in request.samples]
        must_check = faces and len(requests) > 1 and not all(request.force for request in requests)
        alike = self._alike(faces) if must_check else np.zeros((len(faces),) * 2, bool)
        start = 0
        for number, request in enumerate(requests):
            resembles = alike[owners == number][:, (start <= owners) & (owners < number)].any()
            if resembles or any(request.name == other.name for other in requests[start:number]):
                yield requests[start:number]
                start = number
        yield requests[start:]

    def _alike(self, faces: Sequence[Portrait]) -> Array:
        return compare(self._gallery.snapshot.index, self._recogniser.fusion, self._background, faces).scores > _ALIKE

    def _enrol(self, group: Sequence[EnrolmentRequest], actor: str, may_amend: bool) -> list[Enrolment]:
        gallery = self._gallery
        people = [gallery.snapshot.get(request.name) for request in group]
        amended = [person and person != replace(person, **r.details) for person, r in zip(people, group, strict=True)]
        if any(amended) and not may_amend:
            message = "Only an admin may change the consent or expiry of someone already enrolled."
            raise ServiceError(Code.FORBIDDEN, message)
        earlier = [gallery.store.samples(person.id) if person else [] for person in people]
        others, additions, outcomes = self._enrolled_as_others(group, earlier), [], []
        for request, own, amends in zip(group, earlier, amended, strict=True):
            new, results = _select(request.samples, own, others)
            outcomes.append(results)
            if new:
                additions.append(_Addition(request, own, new))
            elif amends:
                update_person(gallery, request.name, request.details, "", actor)
        self._add(additions, actor)
        return [Enrolment(own, gallery.snapshot.get(r.name)) for r, own in zip(group, outcomes, strict=True)]

    def _enrolled_as_others(
        self, group: Sequence[EnrolmentRequest], earlier: Sequence[Sequence[StoredSample]]
    ) -> dict[int, str]:
        """By the `id` of a new sample, the name of the other enrolled person whom it clearly shows."""
        unchecked = [
            (request.name, sample)
            for request, known in zip(group, map(_known, earlier), strict=True)
            for sample in request.samples
            if not request.force and known.isdisjoint(_known([sample.stored]))
        ]
        faces = [sample.portrait for _, sample in unchecked]
        matches = self._recogniser.top_matches(self._gallery.snapshot, faces, rate=10**-DUPLICATE_SCORE)
        return {
            id(sample): best.name
            for (name, sample), best in zip(unchecked, matches, strict=True)
            if best and best.score >= DUPLICATE_SCORE and best.name != name
        }

    def _add(self, additions: Sequence[_Addition], actor: str) -> None:
        """Each addition is to a different person. If the disk refuses one, those before it stay enrolled."""
        gallery, pool = self._gallery, self._gallery.snapshot.index.pool
        albums = [[*portraits(each.earlier), *(sample.portrait for sample in each.new)] for each in additions]
        made = make_templates(pool, self._background, albums, pool.specs)
        try:
            for (request, _, new), faces, templates in zip(additions, albums, made, strict=True):
                person = gallery.snapshot.get(request.name) or Person(secrets.token_hex(12), request.name)
                person = replace(person, samples=len(faces), **request.details)
                gallery.store.add_samples(person, [sample.stored for sample in new], templates, pool.specs, actor)
        finally:
            gallery.apply_changes()


def _known(samples: Sequence[StoredSample]) -> set[bytes]:
    """A sample is a repeat if it came from the same file as one of these, or has the same crop."""
    return {key for sample in samples for key in (sample.digest, sample.image)}


def _select(
    samples: Sequence[NewSample], earlier: Sequence[StoredSample], others: Mapping[int, str]
) -> tuple[list[NewSample], list[ServiceError | bool]]:
    """The samples to add, and the outcome of each."""
    known, new, outcomes = _known(earlier), list[NewSample](), list[ServiceError | bool]()
    for sample in samples:
        if known & (keys := _known([sample.stored])):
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
