"""The times of frames, from timestamps that may be missing, irregular, or jump."""

import math
import statistics
import time
from collections import deque

from facequorum.common.errors import Code

from .errors import PictureError

MAX_LAG = 0.5
"""A live frame that is more seconds late than this is dropped."""
LAG_PATIENCE = 3.0
"""When every frame has been late for this many seconds, the connection is made again."""
MAX_LIVE_INTERVAL = 64.0
"""The most seconds that a live camera may leave between frames."""
MAX_REORDERING = 0.5
"""A timestamp that goes back by fewer seconds than this is out of order, and is not a jump."""


class Cadence:
    """The recent intervals between a video's frames, in seconds."""

    def __init__(self) -> None:
        self._intervals = deque[float](maxlen=8)

    def add(self, interval: float) -> None:
        if 0 < interval < math.inf:
            self._intervals.append(interval)

    @property
    def typical(self) -> float:
        """The median, or 0 before the second frame."""
        return statistics.median_high(self._intervals or [0.0])

    @property
    def longest(self) -> float:
        return max(self._intervals, default=0.0)


class FileClock:
    """Seconds into a file. Where its timestamps jump, these run on by one typical interval.

    A step forward is a jump if it is longer than `max_gap`, and also far longer than the steps around it. So the gaps
    of a slow camera are real time, however long they are.
    """

    OUTLIER = 10
    """How many times longer than the steps around it a jump is."""

    def __init__(self, nominal_interval: float, max_gap: float) -> None:
        self._nominal_interval, self._max_gap, self._cadence = nominal_interval, max_gap, Cadence()
        self._time = 0.0
        self._stamp: float | None = None

    def time_of(self, stamp: float | None, next_stamp: float | None) -> float:
        """The time of the next frame, from its timestamp and from that of the frame after it."""
        if self._stamp is None:
            self._stamp = stamp or 0.0
            return self._time
        interval = self._cadence.typical or self._nominal_interval
        if stamp is None or (next_stamp is not None and self._stamp < next_stamp < stamp - MAX_REORDERING):
            stamp = self._stamp + interval  # this one frame's timestamp is missing, or far ahead of both neighbours
        step = stamp - self._stamp
        if -MAX_REORDERING < step <= 0:
            return self._time
        around = max(self._cadence.longest or interval, 0 if next_stamp is None else next_stamp - stamp)
        if step < 0 or step > max(self._max_gap, self.OUTLIER * around):
            step = interval
        self._cadence.add(step)
        self._time, self._stamp = self._time + step, stamp
        return self._time


class LiveClock:
    """When a stream's frames were captured, on the clock of `time.monotonic`.

    The camera's clock is unknown, so the frame that arrived soonest after its timestamp is taken to have had no delay.
    """

    DRIFT = 0.001
    """The share by which the camera's clock may run slower than ours."""

    def __init__(self) -> None:
        self._cadence = Cadence()
        self._offset = self._late_since = math.inf
        self._stamp = self._captured = -math.inf
        self._arrived = time.monotonic()

    def captured(self, stamp: float) -> float | None:
        """None for a frame that is too late to use."""
        now, step = time.monotonic(), stamp - self._stamp
        if step < -MAX_REORDERING:  # the camera's clock was set back, or wrapped around
            self._offset = math.inf
        self._offset = min(self._offset + self.DRIFT * (now - self._arrived), now - stamp)
        self._stamp, self._arrived = stamp, now
        # The demuxer holds a frame until the next one begins, so an irregular camera's frames vary by a whole interval.
        lag, allowed = now - stamp - self._offset, MAX_LAG + self._cadence.longest
        if step <= MAX_LIVE_INTERVAL:
            self._cadence.add(step)
        if lag <= allowed:
            self._late_since = math.inf
            self._captured = max(now - lag if lag <= MAX_LAG else now, self._captured)
            return self._captured
        self._late_since = min(self._late_since, now)
        if now - self._late_since > LAG_PATIENCE:
            raise PictureError(Code.UNREADABLE_VIDEO, "The stream has fallen behind.")
        return None
