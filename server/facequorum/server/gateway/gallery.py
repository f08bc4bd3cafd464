"""GalleryService."""

import heapq
from asyncio import to_thread

from facequorum.v1 import face_pb2
from facequorum.v1 import gallery_pb2 as pb
from facequorum.vision import Detector, PictureError

from ..engine import Engine
from ..errors import Refusal
from ..gallery import MAX_SAMPLES
from ..inputs import NewSample, check_id, check_rate, clean_name
from ..store import Person
from .access import Caller

PAGE = 1000


class GalleryService:
    descriptor = pb.DESCRIPTOR.services_by_name["GalleryService"]

    def __init__(self, engine: Engine, detector: Detector) -> None:
        self._engine, self._detector = engine, detector

    async def Enroll(self, request: pb.EnrollRequest, caller: Caller) -> pb.EnrollResponse:
        name = clean_name(request.name)
        if request.force and not caller.is_admin:
            raise Refusal("FORBIDDEN", "Only an admin may force an enrolment.")
        if not 0 < len(request.samples) <= MAX_SAMPLES:
            raise Refusal("INVALID_REQUEST", f"Send 1 to {MAX_SAMPLES} samples.")
        read = await to_thread(list, map(self._read, request.samples))
        usable = [sample for sample in read if isinstance(sample, NewSample)]
        enrolment = await to_thread(self._engine.enroll, name, usable, request.force)
        response = pb.EnrollResponse(person=_message(enrolment.person) if enrolment.person else None)
        outcomes = iter(enrolment.outcomes)
        for outcome in (next(outcomes) if isinstance(sample, NewSample) else sample for sample in read):
            if isinstance(outcome, bool):
                response.results.add(duplicate=outcome)
            else:
                response.results.add(error=face_pb2.Error(code=outcome.code, message=outcome.message))
        return response

    async def ListPeople(self, request: pb.ListPeopleRequest, caller: Caller) -> pb.ListPeopleResponse:
        size = min(request.page_size or PAGE, PAGE)
        after = request.page_token.casefold(), request.page_token
        later = (person for person in await to_thread(self._engine.people) if _order(person) > after)
        page = heapq.nsmallest(size + 1, later, key=_order)
        token = page[size - 1].name if len(page) > size else ""
        return pb.ListPeopleResponse(people=map(_message, page[:size]), next_page_token=token)

    async def UpdatePerson(self, request: pb.UpdatePersonRequest, caller: Caller) -> pb.UpdatePersonResponse:
        new_name = clean_name(request.new_name) if request.HasField("new_name") else None
        rate = request.false_alarm_rate if request.HasField("false_alarm_rate") else None
        change = clean_name(request.name), new_name, rate and check_rate(rate), check_id(request.request_id)
        return pb.UpdatePersonResponse(person=_message(await to_thread(self._engine.update, *change)))

    async def Forget(self, request: pb.ForgetRequest, caller: Caller) -> pb.ForgetResponse:
        await to_thread(self._engine.forget, clean_name(request.name), check_id(request.request_id))
        return pb.ForgetResponse()

    def _read(self, sample: pb.Sample) -> NewSample | Refusal | PictureError:
        try:
            return NewSample.read(sample, self._detector)
        except (Refusal, PictureError) as error:
            return error.with_traceback(None)  # its frames hold the whole picture


def _order(person: Person) -> tuple[str, str]:
    return person.name.casefold(), person.name


def _message(person: Person) -> pb.Person:
    rate = person.false_alarm_rate
    return pb.Person(person_id=person.id, name=person.name, samples=person.samples, false_alarm_rate=rate)
