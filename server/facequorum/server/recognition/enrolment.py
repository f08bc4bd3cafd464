"""Enrolment: deciding which samples may be added, making the templates, and storing both."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from facequorum.common.errors import Code
from facequorum.experts import Background

from ..errors import ServiceError
from ..store import Person, StoredSample
from .editing import update_person
from .gallery import Gallery
from .recogniser import Recogniser
from .requests import EnrolmentRequest, NewSample, Refusal
from .screening import Refusals, Screening, is_complete, originals
from .templates import make_templates, portraits

MAX_SAMPLES = 200


@dataclass(frozen=True)
class Enrolment:
    outcomes: list[Refusal | bool]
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
            screening = Screening(self._gallery, self._recogniser, self._background, requests)
            groups = _groups(requests, screening)
            return [each for group in groups for each in self._enrol(group, screening, actor, may_amend)]

    def _enrol(
        self, group: Sequence[EnrolmentRequest], screening: Screening, actor: str, may_amend: bool
    ) -> list[Enrolment]:
        gallery = self._gallery
        people = [gallery.snapshot.get(request.name) for request in group]
        amended = [person and person != replace(person, **r.details) for person, r in zip(people, group, strict=True)]
        if any(amended) and not may_amend:
            message = "Only an admin may change the consent or expiry of someone already enrolled."
            raise ServiceError(Code.FORBIDDEN, message)
        earlier = [gallery.store.samples(person.id) if person else [] for person in people]
        refusals, additions, outcomes = screening.refusals(group, earlier), [], []
        for request, own, amends in zip(group, earlier, amended, strict=True):
            new, results = _select(request.samples, own, refusals)
            outcomes.append(results)
            if new:
                additions.append(_Addition(request, own, new))
            elif amends:
                update_person(gallery, request.name, request.details, "", actor)
        self._add(additions, actor)
        return [Enrolment(own, gallery.snapshot.get(r.name)) for r, own in zip(group, outcomes, strict=True)]

    def _add(self, additions: Sequence[_Addition], actor: str) -> None:
        """Each addition is to a different person. If the disk refuses one, those before it stay enrolled."""
        gallery, pool = self._gallery, self._gallery.snapshot.index.pool
        key = gallery.snapshot.index.committee_key if is_complete(gallery.snapshot.index) else ""
        albums = [[*portraits(each.earlier), *(sample.portrait for sample in each.new)] for each in additions]
        made = make_templates(pool, self._background, albums, pool.specs)
        try:
            for (request, _, new), faces, templates in zip(additions, albums, made, strict=True):
                person = gallery.snapshot.get(request.name) or Person(secrets.token_hex(12), request.name)
                person = replace(person, samples=len(faces), **request.details)
                stored, checked_by = [sample.stored for sample in new], "" if request.force else key
                gallery.store.add_samples(person, stored, templates, pool.specs, actor, checked_by)
        finally:
            gallery.apply_changes()


def _groups(requests: Sequence[EnrolmentRequest], screening: Screening) -> Iterator[Sequence[EnrolmentRequest]]:
    """Runs of requests that can share each call to the experts."""
    start = 0
    for number, request in enumerate(requests):
        if screening.must_follow(request, requests[start:number]):
            yield requests[start:number]
            start = number
    yield requests[start:]


def _select(
    samples: Sequence[NewSample], earlier: Sequence[StoredSample], refusals: Refusals
) -> tuple[list[NewSample], list[Refusal | bool]]:
    """The samples to add, and the outcome of each."""
    new, outcomes = list[NewSample](), list[Refusal | bool]()
    for sample in originals(samples, earlier):
        if sample is None or sample in new:
            outcomes.append(True)
        elif len(earlier) + len(new) >= MAX_SAMPLES:
            message = f"A person can have at most {MAX_SAMPLES} pictures."
            outcomes.append(Refusal(Code.TOO_MANY_SAMPLES, message, forceable=False))
        elif sample in refusals:
            outcomes.append(refusals[sample])
        else:
            new.append(sample)
            outcomes.append(False)
    return new, outcomes
