"""Everything that the server does, apart from the wire. `evaluate` runs the same engine on a scratch store."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from facequorum.experts import Background, ExpertSpec
from facequorum.vision import Array

from .calibration import Calibrations
from .errors import ServiceError
from .locks import ReadWriteLock, Reusable
from .recognition.decisions import Ledger
from .recognition.enrolment import Enroller, Enrolment, EnrolmentRequest
from .recognition.gallery import Details, Gallery
from .recognition.recogniser import Recogniser
from .recognition.requests import NewSample, Policy, RecognitionRequest, RecognitionResult
from .search.fusion import FusionModel
from .search.pool import ExpertPool
from .store import AuditLog, Database, DecisionStore, PeopleStore, Person, StoredSample
from .store.audit import SERVER, Entry
from .store.people import erase

log = logging.getLogger(__name__)

_STILL_SECONDS, _LESSONS_SECONDS = 1.0, 10.0


@dataclass(frozen=True)
class PersonExport:
    """All that is kept about one person."""

    person: Person
    samples: list[StoredSample]
    templates: Mapping[str, Array]
    sightings: list[tuple[str, float, str]]
    audit: list[Entry]


class Engine:
    """Thread-safe. Votes run together, and each sees one state of the gallery.

    Writers take `turn`, one at a time among all gateways, and keep votes out only while a change takes effect.
    An `actor` is the id of the key that asks.
    """

    def __init__(
        self,
        place: Path | str,
        pool: ExpertPool,
        specs: Mapping[str, ExpertSpec],
        background: Background,
        policy: Policy,
    ) -> None:
        self._votes, self._in_step = ReadWriteLock(), False
        self.reading = self._votes.reading
        """Keeps the gallery still, beside other readers."""
        self.lock = Reusable(self._alone)
        """The turn, with all readers kept out."""
        self.policy, self.experts = policy, list(specs)
        self.rules = FusionModel.unpack(background.sections["committee"])
        self.database = Database(place)
        self.audit = AuditLog(self.database)
        self._decisions = DecisionStore(self.database)
        self._ledger = Ledger(self._decisions)
        self._people = PeopleStore(self.database, {name: spec.key for name, spec in specs.items()})
        with self.database.turn(patient=True):
            self.gallery = Gallery(self._people, self.audit, pool, background, self._votes.writing)
        self._pollster = Recogniser(self.gallery, self._ledger, self.rules, policy, self.experts)
        self.gate = self._pollster.gate
        self._registrar = Enroller(self.gallery, self._pollster, self.reading)
        self.calibrations = Calibrations(self, self._pollster, specs, background)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The sole right to change the gallery, which is first brought up to date. Re-entrant."""
        self._votes.check_not_reading()
        with self.database.turn():
            if self._in_step:
                yield
                return
            self._follow_others()
            self._in_step = True
            try:
                yield
            finally:
                self._in_step = False

    def catch_up(self) -> None:
        """Put in force whatever another gateway has acknowledged, and forget those whose time has come."""
        behind = not self._in_step and self.audit.latest_change() > self.gallery.seen
        if behind or self.gallery.next_expiry <= time.time():
            with self.turn():
                for person in self.gallery.expired(time.time()):
                    self._erase(person, "", SERVER, "expired")

    def vote(self, questions: Sequence[RecognitionRequest]) -> list[RecognitionResult | ServiceError]:
        self.catch_up()
        with self.reading:
            answers = self._pollster.answer(questions)
            for question, answer in zip(questions, answers, strict=True):
                if isinstance(answer, RecognitionResult):
                    self._ledger.record(answer.polls, answer.decisions, question.camera, question.caller)
        if self.database.shared:  # the report may go to another gateway
            with suppress(ServiceError):
                self._decisions.flush()
        return answers

    def enroll(self, name: str, samples: Sequence[NewSample], force: bool = False) -> Enrolment:
        return self.enroll_all([EnrolmentRequest(name, samples, force)])[0]

    def enroll_all(
        self, applications: Sequence[EnrolmentRequest], actor: str = "", may_amend: bool = True
    ) -> list[Enrolment]:
        self.catch_up()
        with self.turn():
            return self._registrar.enroll(applications, actor, may_amend)

    def people(self) -> list[Person]:
        self.catch_up()
        with self.reading:
            return list(self.gallery.by_id.values())

    def update(self, name: str, details: Details, request_id: str = "", actor: str = "") -> Person:
        self.catch_up()
        with self.turn():
            return self.gallery.update(name, details, request_id, actor)

    def forget(self, name: str, request_id: str = "", actor: str = "") -> None:
        with self.turn():
            if self._people.receipt(request_id) != "":
                self._erase(self.gallery.find(name), request_id, actor, "forgot")

    def export(self, name: str, actor: str = "") -> PersonExport:
        self.catch_up()
        with self.turn():
            person = self.gallery.find(name)
            self._decisions.flush()
            self.audit.record(actor, "exported", person.id)
            templates = self._people.templates([person.id], self.experts)[person.id]
            history = self._people.sightings(person.id), self.audit.entries(subject=person.id)
            return PersonExport(person, self.gallery.samples(name), templates, *history)

    def report(self, decision_id: str, person_id: str, caller: str | None = None) -> str:
        """Gives the name. A `caller` gets it only for their own decision, and only if the server's merge agrees."""
        record = self._ledger.find(decision_id, caller)
        if person_id and caller is not None and person_id != record.accepted:
            return ""
        self._ledger.report(record, person_id)
        if person_id:
            self.catch_up()
        person = self.gallery.by_id.get(person_id)
        return person.name if person else ""

    def feedback(self, decision_id: str, name: str | None, caller: str | None = None) -> str:
        """`name` is None for a stranger. Gives the decision's camera."""
        self.catch_up()
        with self.reading:
            record = self._ledger.find(decision_id, caller)
            self._ledger.teach(record, None if name is None else self.gallery.find(name).id)
            return record.camera

    def trust(self, camera: str) -> dict[str, float]:
        return self._ledger.trust(camera, self.experts)

    def tidy(self) -> None:
        """Write the decisions that wait, and drop old ones. Call it every second or two."""
        if self.database.shared:
            self._ledger.refresh(after=_LESSONS_SECONDS)
        try:
            self._decisions.flush()
            self._decisions.expire()
            self.database.finish_emptying()
        except ServiceError as error:
            log.warning("Recent decisions are not being saved. %s", error)

    def prepare(self) -> None:
        """Hold the trial once the gallery has been still for a moment, so that no question has to wait for it."""
        with self.reading:
            if time.monotonic() - self.gallery.assembly.changed > _STILL_SECONDS:
                self.gallery.assembly.trial()

    def close(self) -> None:
        self.tidy()
        self.database.close()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self.turn(), self._votes.writing:
            yield

    def _follow_others(self) -> None:
        seen, gone = self.gallery.seen, self.gallery.follow()
        if self.gallery.seen != seen:
            self._ledger.refresh()
        if gone:
            try:  # this gateway may have recorded decisions on them since
                self._decisions.flush()
                with self.database.transaction() as db:
                    for person_id in gone:
                        erase(db, person_id)
            except ServiceError as error:
                log.warning("A forgotten person's id stays in recent decisions for now. %s", error)

    def _erase(self, person: Person, request_id: str, actor: str, action: str) -> None:
        self.calibrations.purge(person.name)
        with self.lock:
            self._decisions.flush()
            self.gallery.forget(person, request_id, actor, action)
        with suppress(ServiceError):  # `tidy` tries again
            self.database.empty_journal()
