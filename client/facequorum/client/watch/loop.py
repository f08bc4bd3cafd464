"""Reads one camera's frames, tracks their faces, and passes the tracks on to be decided."""

import logging
import threading
import time
from collections.abc import Callable, MutableMapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from facequorum.vision import Picture, PictureError
from facequorum.vision.live import LiveFeed
from facequorum.vision.tracks import FRAME_SECONDS, Sighting, Tracker

from ..errors import Unavailable, error_for
from ..liveness import OFF
from .cameras import Camera
from .events import Event
from .recording import Labels, Recording
from .sinks import Outbox
from .visits import RETRY_SECONDS, STALE_SECONDS, VisitTracker
from .votes import Connection, VoteStream

log = logging.getLogger(__name__)

_UNCHECKED = "Liveness is not checked until the server has its liveness networks, so a printed photo gets a name."


class CameraLoop:
    def __init__(self, connection: Connection, camera: Camera, emit: Callable[[Event], None]) -> None:
        self.frame_age = 0.0
        """Seconds from the capture of the latest live frame to the end of its tracking."""
        self._camera, self._live = camera, camera.video.is_live
        self._recording = Recording(Path(camera.draw)) if camera.draw else None
        self._stream = VoteStream(connection, camera.name, STALE_SECONDS if self._live else connection.timeout)
        self._visit_tracker = VisitTracker(camera, self._stream, emit)

    def run(self, stop: threading.Event, online: MutableMapping[str, bool]) -> None:
        with ExitStack() as stack:
            stack.callback(self._stream.close)
            if self._recording:
                stack.callback(self._recording.close)
            if tracker := self._tracker(stop):
                online[self._camera.name] = not self._live
                self._run_live(tracker, stop, online) if self._live else self._run_file(tracker, stop)

    def _tracker(self, stop: threading.Event) -> Tracker | None:
        """The detector and the liveness networks come from the server. A live camera waits for it to start."""
        warned = False
        while not stop.is_set():
            try:
                liveness = self._stream.liveness(self._camera.liveness)
                if liveness is not OFF and not liveness.checker.names:
                    log.warning("%s: %s", self._camera.name, _UNCHECKED)
                return Tracker(self._stream.detector(), self._camera.zone, self._camera.smallest_face)
            except Unavailable as error:
                if not self._live:
                    raise
                if not warned:
                    log.warning("%s: %s Waiting for it.", self._camera.name, error)
                warned = True
                stop.wait(RETRY_SECONDS)
        return None

    def _run_file(self, tracker: Tracker, stop: threading.Event) -> None:
        """Each step waits for the server, so the events are the same however fast either machine is."""
        now, shown = 0.0, list[Sighting]()
        try:
            for frame in self._camera.video.frames():
                if stop.is_set():
                    break
                if (sightings := tracker.update(frame)) is not None:
                    self._visit_tracker.step(now := frame.time, shown := sightings, tracker.pace, frame)
                if self._recording:
                    self._recording.write(frame.time, frame.picture(), self._labels(shown))
        except PictureError as error:
            self._visit_tracker.close(now)
            raise error_for(error.code, error.message) from None
        self._visit_tracker.close(now)

    def _run_live(self, tracker: Tracker, stop: threading.Event, online: MutableMapping[str, bool]) -> None:
        """Tracking never waits for the server: while that is busy with one frame, later ones are only tracked."""
        recording = self._recording
        with ExitStack() as stack:
            feed = stack.enter_context(closing(LiveFeed(self._camera.video, self._camera.name)))
            decider = stack.enter_context(ThreadPoolExecutor(1, f"decide {self._camera.name}"))
            recorder = (
                Outbox[tuple[float, Picture, Labels]]("The recording", lambda item: recording.write(*item), 3)
                if recording
                else None
            )
            if recorder:
                stack.callback(recorder.finish, None)
            deciding: Future[None] = decider.submit(lambda: None)
            while not stop.is_set():
                frame = feed.take(timeout=2 * FRAME_SECONDS)
                online[self._camera.name] = feed.online
                # Nobody has left just because a slow camera is between frames.
                if frame is None and feed.online:
                    if deciding.done():
                        deciding.result()
                    continue
                if (sightings := tracker.update(frame) if frame else []) is None:
                    continue
                now = frame.time if frame else time.monotonic()
                self.frame_age = time.monotonic() - now
                if deciding.done():
                    deciding.result()
                    deciding = decider.submit(self._visit_tracker.step, now, sightings, tracker.pace, frame)
                if recorder and frame:
                    recorder.put((now, frame.picture(), self._labels(sightings)))
            deciding.result()
            self._visit_tracker.close(time.monotonic())

    def _labels(self, sightings: Sequence[Sighting]) -> Labels:
        return [(sighting.face.box, *self._visit_tracker.label(sighting.track)) for sighting in sightings]
