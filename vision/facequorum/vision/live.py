"""The newest frame of a live camera."""

import logging
import math
import threading
import time

from .errors import PictureError
from .timing import MAX_LAG, MAX_LIVE_INTERVAL
from .video import STALL_SECONDS, Frame, Source, Stalled

log = logging.getLogger(__name__)

MAX_BACKOFF = 4.0
STEADY_FRAMES = 200
"""After this many frames in quick succession, a camera that had been silent is no longer taken to be a slow one."""


class LiveFeed:
    """Decodes a camera on a thread of its own, keeps only the newest frame, and reconnects whenever it must.

    Silence may mean a broken connection or a slow camera. So each time that a connection falls silent, the next one is
    allowed twice as long between frames.
    """

    def __init__(self, source: Source, name: str) -> None:
        self._online_until = -math.inf
        self._source, self._name, self._stall_seconds = source, name, STALL_SECONDS
        self._pause, self._logged_problem = 0.0, ""
        self._newest: Frame | None = None
        self._arrived, self._closed = threading.Condition(), threading.Event()
        threading.Thread(target=self._run, name=f"read {name}", daemon=True).start()

    @property
    def online(self) -> bool:
        """Whether the camera is connected, and its next frame is not overdue."""
        return time.monotonic() < self._online_until

    def take(self, timeout: float) -> Frame | None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, timeout)
            frame, self._newest = self._newest, None
        return frame if frame and time.monotonic() - frame.time <= MAX_LAG else None

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(self._pause):
            try:
                self._read_connection()
            except Exception as error:
                if isinstance(error, Stalled):
                    self._stall_seconds = min(2 * self._stall_seconds, MAX_LIVE_INTERVAL)
                # The text of any other exception might hold the address, with its password.
                self._lost(
                    str(error) if isinstance(error, PictureError) else f"Reading failed: {type(error).__name__}."
                )

    def _read_connection(self) -> None:
        steady, previous = 0, 0.0
        for frame in self._source.frames(self._stall_seconds):
            if self._closed.is_set():
                return
            if not self.online:
                log.info("%s: the camera is connected", self._name)
            self._online_until, self._pause, self._logged_problem = time.monotonic() + self._stall_seconds, 0, ""
            with self._arrived:
                self._newest = frame
                self._arrived.notify()
            steady, previous = steady + 1 if frame.time - previous < STALL_SECONDS / 4 else 0, frame.time
            if steady >= STEADY_FRAMES and self._stall_seconds > STALL_SECONDS:
                self._stall_seconds = STALL_SECONDS  # a timeout can only be set by connecting again
                return
        self._lost("The stream ended.")

    def _lost(self, problem: str) -> None:
        if problem != self._logged_problem:
            log.warning("%s: %s Reconnecting.", self._name, problem)
        self._online_until, self._logged_problem, self._pause = (
            -math.inf,
            problem,
            min(2 * self._pause + 0.25, MAX_BACKOFF),
        )
