"""Every camera's calibration. The store is the truth, and one thread keeps the experts in step with it."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from facequorum.common.errors import Code
from facequorum.experts import Background
from facequorum.experts.adaptation.domains import Domain, unpack_domains
from facequorum.v1 import calibration_pb2 as pb
from facequorum.vision import encode_crop

from ..errors import ServiceError
from ..recognition.gallery import Gallery
from ..recognition.recogniser import Recogniser
from ..recognition.requests import Probe
from ..store import Database, Person
from ..store.calibrations import DOMAINS, StoredFace, Summary
from .job import Job, Superseded
from .profiles import Profiles
from .screening import MIN_FACES, Screener, thinned, too_few_faces
from .tasks import Runner, run_here

log = logging.getLogger(__name__)

MAX_CAMERAS = 1000
_MAX_TRIES = 5
_QUIET_SECONDS, _RETRY_SECONDS = 1.0, 5.0


class Calibrations:
    def __init__(self, database: Database, gallery: Gallery, recogniser: Recogniser, background: Background) -> None:
        self._database, self._gallery, self.background = database, gallery, background
        self.profiles, self._screener = Profiles(database, gallery), Screener(gallery, recogniser)
        self.store = self.profiles.store
        self._progress: dict[str, tuple[str, float, str]] = {}
        """By camera: the revision being worked on, the share done, and what is being done."""
        self._failures = Counter[str]()
        self._stop, self._quiet_seconds = threading.Event(), 0.0
        """How long the gallery must have been unchanged, so that enrolling a folder of people makes one job."""

    def begin(self, camera: str, probes: Sequence[Probe], tracks: Sequence[int]) -> int:
        """Store a camera's footage. Gives how many faces were dropped as enrolled people's, and never stored."""
        if len(known := self.store.all()) >= MAX_CAMERAS and camera not in known:
            raise ServiceError(Code.INVALID_REQUEST, f"At most {MAX_CAMERAS} cameras can be calibrated.")
        if len(probes) < MIN_FACES:
            raise ServiceError(Code.TOO_FEW_FACES, too_few_faces(f"{len(probes)} faces in all"))
        numbers = self._screener.group([probe.portrait for probe in probes], tracks)
        faces = [StoredFace(0, n, p.size, encode_crop(p.portrait.crop)) for n, p in zip(numbers, probes, strict=True)]
        kept = self._screener.screen(faces := thinned(faces))
        if (count := sum(not face.resembles for face in kept)) < MIN_FACES:
            raise ServiceError(Code.TOO_FEW_FACES, too_few_faces(str(count)))
        with self._gallery.writer_lock():
            self.profiles.restart(camera, kept)
        return len(faces) - len(kept)

    def undo(self, camera: str) -> bool:
        with self._gallery.writer_lock():
            had_one = self.store.delete(camera)
            self.profiles.close(camera)
        self._database.empty_journal()
        return had_one

    def purge(self, person: Person) -> None:
        """Erase a person from any footage that has not been screened for them yet.

        Call it with the writer lock held, before they are forgotten. Faces already marked as resembling them are
        erased with them.
        """
        for camera, summary in self.store.all().items():
            was_screened = self.store.templated(camera).get(person.id) == person.samples
            faces = [] if was_screened else self.store.faces(camera)
            if (kept := self._screener.screen(faces, [person.id])) != faces:
                self.profiles.restart(camera, kept, summary.created)

    def statuses(self) -> Sequence[pb.Calibration]:
        return [self._describe(summary) for summary in self.store.all().values()]

    def domains(self, camera: str) -> Sequence[Domain]:
        """The camera's own, or else the general ones."""
        fitted = self.store.model(camera, DOMAINS)
        return unpack_domains(fitted) if fitted else self.background.domains

    def catch_up(self, run: Runner = run_here) -> None:
        """Do whatever the stored calibrations still need."""
        while not self._stop.is_set() and (summary := self._next()):
            try:
                self._job(summary, run).finish()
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
    def working(self, run: Runner) -> Iterator[None]:
        """While the block runs, a thread catches up, and gives its heavy steps to `run`."""

        def work() -> None:
            pause = 0.0
            while not self._stop.wait(pause):
                try:
                    self.catch_up(run)
                    pause = 0.5
                except ServiceError as error:
                    log.warning("Calibration is waiting. %s", error)
                    pause = _RETRY_SECONDS

        for summary in self.store.all().values():
            with suppress(Superseded, ServiceError):  # the thread tries again
                self._job(summary, run).resume()
        self._quiet_seconds = _QUIET_SECONDS
        (thread := threading.Thread(target=work, name="calibration", daemon=True)).start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join(2)

    def _job(self, summary: Summary, run: Runner) -> Job:
        parts = self._gallery, self.profiles, self._screener, self.background
        return Job(*parts, summary, run, partial(self._report, summary))

    def _fail(self, summary: Summary, error: Exception) -> None:
        """One failure must not cost a camera its footage, and faces that can never be used must not be kept."""
        log.error("A calibration failed", exc_info=error)
        self._failures[summary.revision] += 1
        if self._failures[summary.revision] < _MAX_TRIES:
            raise ServiceError(
                Code.INTERNAL, f"Calibrating failed with {type(error).__name__}: see the log."
            ) from error
        with self._gallery.writer_lock():
            if self.store.revision(summary.camera) == summary.revision:
                self.store.put(summary.camera, [], summary.created, "It failed again and again: see the server's log.")
                self.profiles.close(summary.camera)

    def _next(self) -> Summary | None:
        """Close the profiles that are out of date, and give a calibration that needs work."""
        index, stored = self._gallery.snapshot.index, self.store.all()
        for camera, profile in index.profiles.items():
            if camera not in stored or stored[camera].revision != profile.key:
                self.profiles.close(camera, profile.key)
        if time.monotonic() - self._gallery.changed < self._quiet_seconds:
            return None
        index = self._gallery.snapshot.index
        for camera, summary in stored.items():
            impostors = (in_force := index.profile(camera)) and in_force.impostors
            if not (summary.failure or (impostors and impostors.fits(len(index.entries), index.available()))):
                return summary
        return None

    def _report(self, summary: Summary, share: float, doing: str) -> None:
        if self._stop.is_set():
            raise Superseded
        self._progress[summary.camera] = summary.revision, share, doing

    def _describe(self, summary: Summary) -> pb.Calibration:
        found = pb.Calibration(camera=summary.camera, faces=summary.faces, created=summary.created)
        if summary.failure:
            found.state, found.message = pb.CALIBRATION_STATE_FAILED, summary.failure
        elif (profile := self._gallery.snapshot.index.profile(summary.camera)) and profile.key == summary.revision:
            found.state, found.progress, found.message = pb.CALIBRATION_STATE_READY, 1, "The calibration is in force."
            for domain in profile.domains:
                looks = {name: domain.measure(name) for name in ("brightness", "contrast", "blur")}
                found.domains.add(
                    share=domain.share, yaw=domain.pose[0], pitch=domain.pose[1], size=domain.size, **looks
                )
        else:
            found.state, found.message = pb.CALIBRATION_STATE_WORKING, "Waiting to begin."
            if (progress := self._progress.get(summary.camera)) and progress[0] == summary.revision:
                _, found.progress, found.message = progress
        return found
