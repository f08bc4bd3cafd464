"""Every camera's calibration. The store is the truth, and one thread keeps the experts in step with it."""

import hashlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, cast

from facequorum.common.errors import Code
from facequorum.experts import Background, ExpertSpec
from facequorum.experts.adaptation.domains import Domain, unpack_domains
from facequorum.v1 import calibration_pb2 as pb
from facequorum.v1 import face_pb2
from facequorum.vision import encode_crop

from ..cluster.tasks import run_on_ray
from ..errors import ServiceError
from ..recognition.recogniser import Recogniser
from ..recognition.requests import Probe, RecognitionRequest, RecognitionResult
from ..search.index import CameraProfile
from ..store.calibrations import CalibrationStore, StoredFace, Summary
from .job import Job, Superseded, portraits
from .screening import MIN_FACES, TopMatch, group, screen, thinned
from .tasks import Runner, run_here

if TYPE_CHECKING:
    from ..engine import Engine

log = logging.getLogger(__name__)

MAX_CAMERAS = 1000
_FACE_BATCH, _MAX_TRIES = 16, 5
_NO_CAMERA = "\n"
"""A name that no camera can have."""
_STILL_SECONDS, _RETRY_SECONDS = 1.0, 5.0
_TOO_FEW = (
    "Calibration needs at least {} faces of people who are not enrolled, and the footage has {}. "
    "Give footage of more visitors, or calibrate before enrolling."
)


class Calibrations:
    def __init__(
        self, engine: "Engine", pollster: Recogniser, specs: Mapping[str, ExpertSpec], background: Background
    ) -> None:
        self.engine, self._pollster, self.specs, self.background = engine, pollster, specs, background
        self.store: CalibrationStore = CalibrationStore(engine.database)
        self._assembly = engine.gallery.assembly
        self.key = hashlib.sha256("".join(sorted(spec.key for spec in specs.values())).encode()).hexdigest()
        self._progress: dict[str, tuple[float, str]] = {}
        self._failures = Counter[str]()
        self._stop, self._patience = threading.Event(), 0.0
        """How long the gallery must have been still, so that a folder of newcomers makes one job."""
        self._assembly.on_brief = self._brief

    def begin(self, camera: str, probes: Sequence[Probe], tracks: Sequence[int]) -> int:
        """Gives how many faces were dropped as enrolled people's. Those never reach the store."""
        if len(known := self.store.all()) >= MAX_CAMERAS and camera not in known:
            raise ServiceError(Code.INVALID_REQUEST, f"At most {MAX_CAMERAS} cameras can be calibrated.")
        if len(probes) < MIN_FACES:
            raise ServiceError(Code.TOO_FEW_FACES, _TOO_FEW.format(MIN_FACES, f"{len(probes)} faces in all"))
        numbers = group([probe.portrait for probe in probes], tracks)
        faces = [StoredFace(0, n, p.size, encode_crop(p.portrait.crop)) for n, p in zip(numbers, probes, strict=True)]
        faces = thinned(faces)
        kept = screen(faces, self.identify(faces))
        if (count := sum(not face.resembles for face in kept)) < MIN_FACES:
            raise ServiceError(Code.TOO_FEW_FACES, _TOO_FEW.format(MIN_FACES, count))
        with self.engine.turn():
            self.start_afresh(camera, kept)
        return len(faces) - len(kept)

    def undo(self, camera: str) -> bool:
        with self.engine.turn():
            had_one = self.store.delete(camera)
            self._close(camera)
        self.engine.database.empty_journal()
        return had_one

    def purge(self, name: str) -> None:
        """Call it in the engine's turn, before a person goes. The faces known to resemble them go with them anyway."""
        person = self.engine.gallery.find(name)
        for camera, summary in self.store.all().items():
            was_sought = self.store.templated(camera).get(person.id) == person.samples
            faces = [] if was_sought else self.store.faces(camera)
            if (kept := screen(faces, self.identify(faces), [person.id])) != faces:
                self.start_afresh(camera, kept, summary.created)

    def statuses(self) -> Sequence[pb.Calibration]:
        return [self._describe(summary) for summary in self.store.all().values()]

    def domains(self, camera: str) -> Sequence[Domain]:
        """The camera's own, or else the general ones."""
        fitted = self.store.model(camera, "domains")
        return unpack_domains(fitted) if fitted else self.background.domains

    def catch_up(self, run: Runner = run_here) -> None:
        """Do whatever the stored calibrations still need."""
        while not self._stop.is_set() and (summary := self._next()):
            try:
                Job(self, summary, run, partial(self._report, summary.camera)).finish()
            except Superseded:
                continue
            except ServiceError:
                raise
            except Exception as error:
                if not self._stop.is_set():
                    self._fail(summary, error)
            else:
                del self._failures[summary.revision]

    @contextmanager
    def working(self) -> Iterator[None]:
        """While the block runs, a thread catches up, with its heavy work as Ray tasks."""

        def work() -> None:
            pause = 0.0
            while not self._stop.wait(pause):
                try:
                    self.catch_up(run_on_ray)
                    pause = 0.5
                except ServiceError as error:
                    log.warning("Calibration is waiting. %s", error)
                    pause = _RETRY_SECONDS

        for summary in self.store.all().values():
            with suppress(Superseded, ServiceError):  # the thread tries again
                Job(self, summary, run_here, partial(self._report, summary.camera)).resume()
        self._patience = _STILL_SECONDS
        (thread := threading.Thread(target=work, name="calibration", daemon=True)).start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join(2)

    def identify(self, faces: Sequence[StoredFace]) -> list[TopMatch]:
        """By the committee for cameras in general, leaving no record."""
        findings = []
        for at in range(0, len(faces), _FACE_BATCH):
            some = portraits(faces[at : at + _FACE_BATCH])
            questions = [RecognitionRequest([Probe(face, face_pb2.Box(), 0)], _NO_CAMERA) for face in some]
            with self.engine.reading:
                answers = cast(list[RecognitionResult], self._pollster.answer(questions))
            for decision in (answer.decisions[0] for answer in answers):
                if decision.missing_experts and not decision.candidates:
                    raise ServiceError(
                        Code.UNAVAILABLE, "Too few experts are answering to look for enrolled people in footage."
                    )
                findings += [TopMatch(best.person_id, best.score) for best in decision.candidates[:1]] or [
                    TopMatch("", 0)
                ]
        return findings

    def start_afresh(self, camera: str, faces: Sequence[StoredFace], created: float = 0) -> None:
        """Throw away all that was fitted. Call it in the engine's turn."""
        faces = [face for face in faces if not face.resembles or face.resembles in self.engine.gallery.by_id]
        if (count := sum(not face.resembles for face in faces)) < MIN_FACES:
            self.store.put(camera, [], created, _TOO_FEW.format(MIN_FACES, f"only {count} left"))
        else:
            self.store.put(camera, faces, created)
        self._close(camera)
        with suppress(ServiceError):  # the engine tries again
            self.engine.database.empty_journal()

    def open(self, camera: str, site: CameraProfile, experts: Sequence[str]) -> None:
        for expert in experts:
            adaptation, normaliser = (
                self.store.model(camera, f"{expert}/{part}") for part in ("adaptation", "furniture")
            )
            self._assembly.pool.ask("open_site", {expert: (site.key, adaptation, site.domains, normaliser)})
        empty = dict.fromkeys(range(self._assembly.seating.synthetic, len(self._assembly.seating.people)))
        self._assembly.pool.ask("seat_at_site", dict.fromkeys(experts, (site.key, empty)))

    def seat(self, camera: str, site: CameraProfile, people: Sequence[str], experts: Sequence[str]) -> None:
        for templates in self.store.templates(camera, people):
            self._assembly.pool.ask(
                "seat_at_site", {e: (site.key, self._assembly.seats(templates, e)) for e in experts}
            )

    def _fail(self, summary: Summary, error: Exception) -> None:
        """One failure must not cost a camera its footage, and faces that can never be used must not be kept."""
        log.error("A calibration failed", exc_info=error)
        self._failures[summary.revision] += 1
        if self._failures[summary.revision] < _MAX_TRIES:
            raise ServiceError(
                Code.INTERNAL, f"Calibrating failed with {type(error).__name__}: see the log."
            ) from error
        with self.engine.turn():
            if (now := self.store.all().get(summary.camera)) and now.revision == summary.revision:
                self.store.put(summary.camera, [], summary.created, "It failed again and again: see the server's log.")
                self._close(summary.camera)

    def _next(self) -> Summary | None:
        """Close the sites that are out of date, and give a calibration that needs work."""
        stored = self.store.all()
        for camera, site in list(self._assembly.sites.items()):
            if camera not in stored or stored[camera].revision != site.key:
                with self.engine.turn():
                    if (now := self.store.all().get(camera)) is None or now.revision != site.key:
                        self._close(camera)
        if time.monotonic() - self._assembly.changed < self._patience:
            return None
        size, up = len(self.engine.gallery.by_id), self._assembly.pool.up()
        for camera, summary in stored.items():
            site_in_force = self._assembly.site(camera)
            if not (summary.failure or (site_in_force and site_in_force.trial and site_in_force.trial.fits(size, up))):
                return summary
        return None

    def _close(self, camera: str) -> None:
        self._progress.pop(camera, None)
        if camera in self._assembly.sites:
            with self.engine.lock:
                key = self._assembly.sites.pop(camera).key
                self._assembly.pool.ask("close_site", dict.fromkeys(self._assembly.pool.scans, (key,)))

    def _brief(self, expert: str) -> None:
        stored = self.store.all()
        for camera, site in list(self._assembly.sites.items()):
            if camera in stored and stored[camera].revision == site.key:
                self.open(camera, site, [expert])
                self.seat(camera, site, list(self.engine.gallery.by_id.keys() - site.missing), [expert])
            else:  # another gateway has changed it, and it must not be asked for before it is closed
                site.trial = None

    def _report(self, camera: str, share: float, doing: str) -> None:
        if self._stop.is_set():
            raise Superseded
        self._progress[camera] = share, doing

    def _describe(self, summary: Summary) -> pb.Calibration:
        found = pb.Calibration(camera=summary.camera, faces=summary.faces, created=summary.created)
        if summary.failure:
            found.state, found.message = pb.CALIBRATION_STATE_FAILED, summary.failure
        elif (site := self._assembly.site(summary.camera)) and site.key == summary.revision:
            found.state, found.progress, found.message = pb.CALIBRATION_STATE_READY, 1, "The calibration is in force."
            for domain in site.domains:
                looks = {name: domain.measure(name) for name in ("brightness", "contrast", "blur")}
                found.domains.add(
                    share=domain.share, yaw=domain.pose[0], pitch=domain.pose[1], size=domain.size, **looks
                )
        else:
            found.state = pb.CALIBRATION_STATE_WORKING
            found.progress, found.message = self._progress.get(summary.camera, (0, "Waiting to begin."))
        return found
