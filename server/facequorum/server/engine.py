"""One gallery's parts, wired together, and the operations on it. `evaluate` runs the same engine on a scratch store."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from facequorum.experts import Background, ExpertSpec
from facequorum.vision import Array, Portrait

from .calibration import Calibrations
from .errors import ServiceError
from .recognition import templates
from .recognition.comparison import compare
from .recognition.decisions import DecisionLog
from .recognition.editing import Details, update_person
from .recognition.enrolment import Enroller, Enrolment
from .recognition.feedback import FeedbackCache
from .recognition.gallery import Gallery
from .recognition.recogniser import Recogniser
from .recognition.requests import EnrolmentRequest, NewSample, Policy, RecognitionRequest, RecognitionResult
from .recognition.review import Reviewer
from .search.fusion import FusionModel
from .search.index import GalleryIndex
from .search.pool import ExpertPool
from .store import Database, DecisionStore, Finding, FindingStore, Person, StoredSample
from .store.audit import EXPIRED, FORGOT, SERVER, Entry
from .store.calibrations import CameraData
from .store.receipts import Receipt

log = logging.getLogger(__name__)

_SHARED_FEEDBACK_SECONDS = 10.0
"""How long feedback that was given to another gateway may take to count on this one."""


@dataclass(frozen=True)
class PersonExport:
    """All that is kept about one person."""

    person: Person
    samples: list[StoredSample]
    templates: Mapping[str, Array]
    cameras: list[CameraData]
    sightings: list[tuple[str, float, str]]
    audit: list[Entry]
    findings: list[Finding]


class Engine:
    """Thread-safe. Recognition reads a snapshot and waits for no writer. Writers go one at a time among all gateways.

    `place` is an SQLite file or a PostgreSQL URL. `awaited` names the experts that `add_expert` is to bring later.
    An `actor` is the id of the key that asks.
    """

    def __init__(
        self, place: Path | str, pool: ExpertPool, background: Background, policy: Policy, awaited: Sequence[str] = ()
    ) -> None:
        self.policy, self._background = policy, background
        self.fusion = FusionModel.unpack(background.sections["committee"])
        self.database = Database(place)
        self.gallery = Gallery(self.database, GalleryIndex.empty(pool, awaited))
        self._decision_store = DecisionStore(self.database)
        self.decisions = DecisionLog(self._decision_store, self.gallery)
        self.feedback_cache = FeedbackCache(self._decision_store)
        self.gallery.on_removed, self.gallery.on_restored = self.decisions.note_removed, self.feedback_cache.invalidate
        self.recogniser = Recogniser(self.fusion, self.feedback_cache, policy)
        self._enroller = Enroller(self.gallery, self.recogniser, background)
        self.reviewer = Reviewer(FindingStore(self.database), self.gallery, self.recogniser)
        self.calibrations = Calibrations(self.database, self.gallery, self.recogniser, background)
        with suppress(ServiceError):  # an expert that fails is left out, and the supervisor tries again
            self.backfill()

    @property
    def experts(self) -> list[str]:
        return list(self.gallery.snapshot.index.experts)

    def vote(self, requests: Sequence[RecognitionRequest]) -> list[RecognitionResult | ServiceError]:
        results = self.recogniser.recognise(self.gallery.read(), requests)
        for request, result in zip(requests, results, strict=True):
            if isinstance(result, RecognitionResult):
                self.decisions.record(request, result)
        if self.database.shared:  # the client's report may go to another gateway
            with suppress(ServiceError):
                self.decisions.flush()
        return results

    def report(self, decision_id: str, person_id: str, caller: str | None = None) -> str:
        """Gives the name. A `caller` gets it only for their own decision, and only if the server's merge agrees."""
        record = self.decisions.find(decision_id, caller)
        if person_id and caller is not None and person_id != record.accepted:
            return ""
        self.decisions.report(record, person_id)
        return person.name if person_id and (person := self.gallery.read().person(person_id)) else ""

    def feedback(self, decision_id: str, name: str | None, caller: str | None = None) -> str:
        """`name` is None for a stranger. Gives the decision's camera."""
        record = self.decisions.find(decision_id, caller)
        truth = None if name is None else self.gallery.read().find(name).id
        self.decisions.flush()
        self.feedback_cache.record(record, truth, caller or "")
        return record.camera

    def cross_scores(self, faces: Sequence[Portrait]) -> Array:
        """Each face against each, on the scale of verification."""
        return compare(self.gallery.snapshot.index, self.fusion, faces).scores

    def trust(self, camera: str, caller: str = "") -> dict[str, float]:
        return self.feedback_cache.trust(self.feedback_cache.scope(camera, caller), self.experts)

    def people(self) -> list[Person]:
        return self.gallery.read().people()

    def enroll(self, name: str, samples: Sequence[NewSample], force: bool = False) -> Enrolment:
        return self.enroll_all([EnrolmentRequest(name, samples, force)])[0]

    def enroll_all(
        self, requests: Sequence[EnrolmentRequest], actor: str = "", may_amend: bool = True
    ) -> list[Enrolment]:
        with self._writing():
            return self._enroller.enroll(requests, actor, may_amend)

    def update(self, name: str, details: Details, request_id: str = "", actor: str = "") -> Person:
        with self._writing():
            return update_person(self.gallery, name, details, request_id, actor)

    def forget(self, name: str, request_id: str = "", actor: str = "") -> None:
        receipt = Receipt.of(request_id, "forget", name)
        with self.gallery.writer_lock():
            if self.gallery.store.carried_out(receipt) is None:
                self._erase(self.gallery.snapshot.find(name), receipt, actor, FORGOT)

    def export(self, name: str, actor: str = "") -> PersonExport:
        store, audit = self.gallery.store, self.gallery.audit
        with self._writing():
            person = self.gallery.snapshot.find(name)
            self.decisions.flush()
            audit.record(actor, "exported", person.id)
            own = store.samples(person.id), store.all_templates(person.id), self.calibrations.store.about(person.id)
            records = store.sightings(person.id), audit.entries(subject=person.id), self.reviewer.store.all(person.id)
            return PersonExport(person, *own, *records)

    def erase_expired(self) -> None:
        """Recognition has ignored these people since their end dates, whether or not this succeeds."""
        if self.gallery.snapshot.at(time.time()).expired:
            with self.gallery.writer_lock():
                for person_id in self.gallery.snapshot.at(time.time()).expired:
                    self._erase(self.gallery.snapshot.by_id[person_id], None, SERVER, EXPIRED)

    def add_expert(self, spec: ExpertSpec) -> None:
        """It is asked once its replica is up, and `backfill` has made everyone's template."""
        with self.gallery.writer_lock():
            self.gallery.edit_index(lambda index: index.add_expert(spec))

    def backfill(self, stop: threading.Event | None = None) -> None:
        """Make the templates that are missing. That can take minutes, so it ends early if `stop` is set."""
        templates.backfill(self.gallery, self._background, stop)

    def load_replica(self, replica: ExpertPool) -> None:
        """Send a new replica the gallery, and every camera's calibration."""
        templates.load_replica(self.gallery, replica)
        self.calibrations.profiles.load_replica(replica)

    def flush(self) -> None:
        """Write the decisions that wait, drop old ones, and finish erasures. Call it every second or two."""
        if self.database.shared and time.monotonic() - self.feedback_cache.invalidated > _SHARED_FEEDBACK_SECONDS:
            self.feedback_cache.invalidate()
        try:
            self.decisions.scrub()
            self._decision_store.expire()
            self.database.finish_emptying()
        except ServiceError as error:
            log.warning("Recent decisions are not being saved. %s", error)

    def close(self) -> None:
        self.flush()
        self.database.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """The writer lock. Anyone who has expired is erased first, which frees their name."""
        with self.gallery.writer_lock():
            self.erase_expired()
            yield

    def _erase(self, person: Person, receipt: Receipt | None, actor: str, action: str) -> None:
        self.calibrations.purge(person)
        self.gallery.store.delete(person.id, receipt, actor, action)
        self.gallery.apply_changes()
        with suppress(ServiceError):  # `flush` tries again
            self.decisions.scrub()
        with suppress(ServiceError):
            self.database.empty_journal()
