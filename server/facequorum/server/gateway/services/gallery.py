"""GalleryService: enrolling, listing, changing, exporting and forgetting people."""

import asyncio
import heapq
import time
from asyncio import to_thread
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from facequorum.common.errors import Code, CodedError
from facequorum.experts import Arrays
from facequorum.v1 import face_pb2
from facequorum.v1 import gallery_pb2 as pb

from ...engine import Engine
from ...errors import ServiceError
from ...models.provider import ModelProvider
from ...recognition.enrolment import MAX_SAMPLES, Enrolment
from ...recognition.requests import EnrolmentRequest, NewSample, Refusal
from ...recognition.validation import check_id, check_rate, clean_name, new_name
from ...store import Person
from ...store.audit import Entry
from ..access import Access, Caller
from ..challenges import Challenges
from ..findings import finding_message
from ..parsing import Reader, check_mode

T = TypeVar("T")

PAGE = 1000
MAX_CONSENT = 1000
MAX_WAITING = 256
"""How many of one key's changes may be waiting."""
_LAST_EXPIRY = 253_402_214_400.0  # in the year 9999
_WRITERS, _WRITERS_A_KEY = 6, 2


class GalleryService:
    descriptor = pb.DESCRIPTOR.services_by_name["GalleryService"]

    def __init__(self, engine: Engine, models: ModelProvider, access: Access) -> None:
        self._engine, self._models, self._access, self._challenges = engine, models, access, Challenges(engine, models)
        self._writers = ThreadPoolExecutor(_WRITERS, "gallery")
        self._waiting = defaultdict[str, int](int)
        self._shares = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_WRITERS_A_KEY))

    async def Enroll(self, request: pb.EnrollRequest, caller: Caller) -> pb.EnrollResponse:
        return (await self._enrol([request], caller))[0]

    async def BatchEnroll(self, request: pb.BatchEnrollRequest, caller: Caller) -> pb.BatchEnrollResponse:
        return pb.BatchEnrollResponse(responses=await self._enrol(request.requests, caller))

    async def ListPeople(self, request: pb.ListPeopleRequest, caller: Caller) -> pb.ListPeopleResponse:
        size = min(request.page_size or PAGE, PAGE)
        query = clean_name(request.query, "query", may_be_empty=True).casefold()
        after = request.page_token.casefold(), request.page_token
        found = [person for person in await to_thread(self._engine.people) if query in person.name.casefold()]
        page = heapq.nsmallest(size + 1, (person for person in found if _order(person) > after), key=_order)
        token = page[size - 1].name if len(page) > size else ""
        people = (_message(person, caller) for person in page[:size])
        return pb.ListPeopleResponse(people=people, next_page_token=token, total=len(found))

    async def UpdatePerson(self, request: pb.UpdatePersonRequest, caller: Caller) -> pb.UpdatePersonResponse:
        details = _consent_and_expiry(request)
        if request.HasField("new_name"):
            details["name"] = new_name(request.new_name)
        if request.HasField("false_alarm_rate"):
            details["false_alarm_rate"] = request.false_alarm_rate and check_rate(request.false_alarm_rate)
        change = clean_name(request.name), details, check_id(request.request_id), caller.key.id
        return pb.UpdatePersonResponse(person=_message(await self._write(caller, self._engine.update, *change), caller))

    async def Forget(self, request: pb.ForgetRequest, caller: Caller) -> pb.ForgetResponse:
        await self._write(
            caller, self._engine.forget, clean_name(request.name), check_id(request.request_id), caller.key.id
        )
        return pb.ForgetResponse()

    async def ExportPerson(self, request: pb.ExportPersonRequest, caller: Caller) -> pb.ExportPersonResponse:
        found = await self._write(caller, self._engine.export, clean_name(request.name), caller.key.id)
        return pb.ExportPersonResponse(
            person=_message(found.person, caller),
            samples=(
                pb.KeptSample(image=s.image, size=s.size, source_digest=s.digest, time=s.time) for s in found.samples
            ),
            templates=_as_bytes(found.templates),
            cameras=(
                pb.KeptCameraData(
                    camera=each.camera,
                    templates=_as_bytes(each.templates),
                    faces=[pb.KeptSample(image=face.image, size=face.size) for face in each.faces],
                )
                for each in found.cameras
            ),
            sightings=(pb.Sighting(decision_id=id, time=when, camera=camera) for id, when, camera in found.sightings),
            audit=map(_entry, found.audit),
            findings=(finding_message(finding, found.person.name) for finding in found.findings),
        )

    async def ListAudit(self, request: pb.ListAuditRequest, caller: Caller) -> pb.ListAuditResponse:
        size, after = min(request.page_size or PAGE, PAGE), request.page_token or "0"
        if not (after.isascii() and after.isdigit() and len(after) < 10):
            raise ServiceError(Code.INVALID_REQUEST, "The page token is not one that this call gave.")
        page = await to_thread(self._engine.gallery.audit.entries, int(after), size + 1, check_id(request.subject))
        token = str(page[size - 1].number) if len(page) > size else ""
        return pb.ListAuditResponse(entries=map(_entry, page[:size]), next_page_token=token)

    async def _write(self, caller: Caller, work: Callable[..., T], *arguments: Any) -> T:
        """Changes wait for the writer lock on threads of their own, of which one key cannot take all."""
        key = caller.key.id
        if self._waiting[key] >= MAX_WAITING:
            raise ServiceError(Code.OVERLOADED, "This key has too many changes waiting: try again shortly.")
        self._waiting[key] += 1
        try:
            async with self._shares[key]:
                return await asyncio.get_running_loop().run_in_executor(self._writers, work, *arguments)
        finally:
            self._waiting[key] -= 1

    async def _enrol(self, requests: Sequence[pb.EnrollRequest], caller: Caller) -> list[pb.EnrollResponse]:
        if any(request.force for request in requests) and not caller.is_admin:
            raise ServiceError(Code.FORBIDDEN, "Only an admin may force an enrolment.")
        if not 0 < sum(len(each.samples) for each in requests) <= MAX_SAMPLES or not all(r.samples for r in requests):
            raise ServiceError(Code.INVALID_REQUEST, f"Send 1 to {MAX_SAMPLES} samples.")
        blank = [EnrolmentRequest(new_name(each.name), [], each.force, _consent_and_expiry(each)) for each in requests]
        modes = [check_mode(each.liveness_mode) for each in requests]
        reader = Reader(self._models, self._challenges, caller.key.id, self._access.liveness_mode(caller))

        def enrol() -> list[pb.EnrollResponse]:
            read = [[_read(reader, s, mode) for s in each.samples] for each, mode in zip(requests, modes, strict=True)]
            usable = ([sample for sample in own if isinstance(sample, NewSample)] for own in read)
            applications = [replace(each, samples=own) for each, own in zip(blank, usable, strict=True)]
            enrolments = self._engine.enroll_all(applications, caller.key.id, caller.is_admin)
            return [_response(*pair, caller) for pair in zip(read, enrolments, strict=True)]

        return await self._write(caller, enrol)


def _read(reader: Reader, sample: pb.Sample, liveness_mode: int) -> NewSample | CodedError:
    try:
        return reader.sample(sample, liveness_mode)
    except CodedError as error:
        return error.with_traceback(None)  # its frames hold the whole picture


def _consent_and_expiry(request: pb.EnrollRequest | pb.UpdatePersonRequest) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if request.HasField("consent"):
        if len(request.consent) > MAX_CONSENT or "\0" in request.consent:
            raise ServiceError(
                Code.INVALID_REQUEST, f"A record of consent must be text of at most {MAX_CONSENT} characters."
            )
        details["consent"] = request.consent
    if request.HasField("expires"):
        if request.expires and not time.time() < request.expires < _LAST_EXPIRY:
            raise ServiceError(
                Code.INVALID_REQUEST, "An expiry must be a time to come. To erase someone now, forget them."
            )
        details["expires"] = request.expires
    return details


def _response(read: Sequence[NewSample | CodedError], enrolment: Enrolment, caller: Caller) -> pb.EnrollResponse:
    response = pb.EnrollResponse(person=_message(enrolment.person, caller) if enrolment.person else None)
    outcomes = iter(enrolment.outcomes)
    for outcome in (next(outcomes) if isinstance(sample, NewSample) else sample for sample in read):
        if isinstance(outcome, bool):
            response.results.add(duplicate=outcome)
        elif isinstance(outcome, Refusal):
            remedy = "force the enrolment" if caller.is_admin else "ask an admin"
            message = outcome.message + f" To enrol it anyway, {remedy}." * outcome.forceable
            error = face_pb2.Error(code=outcome.code, message=message)
            response.results.add(error=error, reason=outcome.reason, forceable=outcome.forceable)
        else:
            response.results.add(error=face_pb2.Error(code=outcome.code, message=outcome.message))
    return response


def _as_bytes(templates: Arrays) -> dict[str, bytes]:
    return {expert: template.astype("<f4").tobytes() for expert, template in templates.items()}


def _order(person: Person) -> tuple[str, str]:
    return person.name.casefold(), person.name


def _message(person: Person, caller: Caller) -> pb.Person:
    return pb.Person(
        person_id=person.id,
        name=person.name,
        samples=person.samples,
        false_alarm_rate=person.false_alarm_rate,
        consent=person.consent if caller.is_admin else "",
        expires=person.expires,
    )


def _entry(entry: Entry) -> pb.AuditEntry:
    return pb.AuditEntry(time=entry.time, actor=entry.actor, action=entry.action, subject=entry.subject)
