"""Frames from a video file, a network camera or a USB camera."""

import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from facequorum.common.errors import Code
from facequorum.vision.errors import PictureError
from facequorum.vision.geometry import Array
from facequorum.vision.pictures import Picture

log = logging.getLogger(__name__)

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".3gp"})
SCHEMES = ("rtsp", "rtsps", "http", "https")
OPEN_SECONDS, STALL_SECONDS, MAX_BACKOFF = 8.0, 4.0, 4.0
MAX_LAG, LAG_PATIENCE = 0.5, 3.0
"""An RTSP frame later than this is dropped. After that long of nothing else, the connection is made afresh."""
THUMBNAIL = 160
_MAX_PIXELS = 8192 * 4320


class Frame:
    """Decoded, and converted to RGB only if that is asked for."""

    def __init__(self, raw: av.VideoFrame, time: float, rotation: int, converters: tuple[Any, Any]) -> None:
        self.time = time
        """Seconds into a file, or `time.monotonic()` when a live frame was captured."""
        self._raw, self._converters = raw, converters
        self._turns = round((raw.rotation - rotation) / 90) % 4  # a file's tag counts anticlockwise
        self._picture: Picture | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, upright."""
        return (self._raw.height, self._raw.width) if self._turns % 2 else (self._raw.width, self._raw.height)

    def thumbnail(self) -> Array:
        scale = THUMBNAIL / max(self.size)
        width, height = (max(round(side * scale), 2) for side in (self._raw.width, self._raw.height))
        return self._upright(self._converters[0].reformat(self._raw, width, height, "gray", interpolation="POINT"))

    def picture(self) -> Picture:
        self._picture = self._picture or Picture(self._upright(self._converters[1].reformat(self._raw, format="rgb24")))
        return self._picture

    def _upright(self, converted: av.VideoFrame) -> Array:
        return np.ascontiguousarray(np.rot90(converted.to_ndarray(), self._turns))


@dataclass(frozen=True, repr=False)
class Source:
    """`address` may hold a password, so it is never shown: `label` is."""

    address: str
    rotation: int = 0
    """Degrees clockwise by which to turn each frame."""

    @property
    def device(self) -> str:
        return (
            f"/dev/video{self.address}" if self.address.isdigit() else self.address * self.address.startswith("/dev/")
        )

    @property
    def scheme(self) -> str:
        return self.address.partition("://")[0].lower() if "://" in self.address else ""

    @property
    def is_live(self) -> bool:
        return bool(self.scheme or self.device)

    @property
    def label(self) -> str:
        """A file's name or a camera's host. Cameras take passwords in the path and the query too."""
        if not self.scheme and (Path(self.address).is_file() or not re.search(r"[@?=&]", self.address)):
            return Path(self.device or self.address).name
        # An @ after a slash or a question mark may end a password, so nothing near it can be trusted to be a host.
        found = re.fullmatch(r"\w+://(?:[^/?#]*@)?([\w.-]+|\[[\w:]+\])(?::\d+)?(?:[/?][^@]*)?", self.address)
        return found[1] if found else "camera"

    def check(self) -> None:
        if self.scheme not in ("", *SCHEMES):
            raise PictureError(Code.UNREADABLE_VIDEO, f"A camera's address must start with {', '.join(SCHEMES)}.")
        if not self.is_live and not Path(self.address).is_file():
            raise PictureError(Code.UNREADABLE_VIDEO, f"There is no video file or camera at {self.label}.")

    def frames(self) -> Iterator[Frame]:
        """Every frame of a file, or of one connection to a camera."""
        converters, clock = (VideoReformatter(), VideoReformatter()), _Clock()
        with self._open() as container:
            if not container.streams.video:
                raise PictureError(Code.UNREADABLE_VIDEO, f"{self.label} has no video in it.")
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1  # more would buffer frames
            stream.codec_context.options = {"max_pixels": str(_MAX_PIXELS)}
            start = None
            for index, raw in enumerate(_decode(container, stream, forgiving=self.is_live)):
                stamp = index / float(stream.guessed_rate or 25) if raw.pts is None else raw.time
                start = stamp if start is None else start
                if not self.is_live:
                    yield Frame(raw, stamp - start, self.rotation, converters)
                elif (
                    captured := clock.captured(stamp) if self.scheme.startswith("rtsp") else time.monotonic()
                ) is not None:
                    yield Frame(raw, captured, self.rotation, converters)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        self.check()
        live = {
            "rtsp_transport": "tcp",
            "allowed_media_types": "video",
            "analyzeduration": "100000",
            "fpsprobesize": "0",
        }
        try:
            if self.is_live:
                kind, timeout = "v4l2" if self.device else None, (OPEN_SECONDS, STALL_SECONDS)
                container = av.open(
                    self.device or self.address, format=kind, options=live, timeout=timeout, metadata_errors="ignore"
                )
            else:
                container = av.open(str(Path(self.address).resolve()), metadata_errors="ignore")
            with container:
                yield container
        except av.error.FFmpegError as error:  # its own text has the whole address
            cause = "it stopped sending" if isinstance(error, av.error.ExitError) else error.strerror
            raise PictureError(Code.UNREADABLE_VIDEO, f"Cannot read {self.label}: {cause}.") from None


def _decode(container: Any, stream: Any, forgiving: bool) -> Iterator[av.VideoFrame]:
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.error.InvalidDataError:  # a camera is joined between key frames, and loses packets
            if not forgiving:
                raise


class _Clock:
    """When a stream's frames were captured, taking the promptest frame so far to have had no delay."""

    DRIFT = 0.001

    def __init__(self) -> None:
        self._offset, self._last, self._last_prompt = np.inf, time.monotonic(), time.monotonic()

    def captured(self, stamp: float) -> float | None:
        """None for a frame that is too late."""
        now = time.monotonic()
        self._offset, self._last = min(self._offset + self.DRIFT * (now - self._last), now - stamp), now
        if now - stamp - self._offset <= MAX_LAG:
            self._last_prompt = now
            return stamp + self._offset
        if now - self._last_prompt > LAG_PATIENCE:
            raise PictureError(Code.UNREADABLE_VIDEO, "The stream has fallen behind.")
        return None


class LiveFeed:
    """Decodes a camera on a thread of its own, keeps only the newest frame, and reconnects whenever it must."""

    def __init__(self, source: Source, name: str) -> None:
        self.online = False
        self._source, self._name = source, name
        self._newest: Frame | None = None
        self._arrived, self._closed = threading.Condition(), threading.Event()
        threading.Thread(target=self._run, name=f"read {name}", daemon=True).start()

    def take(self, timeout: float) -> Frame | None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, timeout)
            frame, self._newest = self._newest, None
        return frame if frame and time.monotonic() - frame.time <= MAX_LAG else None

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        pause, complaint = 0.0, ""
        while not self._closed.wait(pause):
            problem = "The stream ended."
            try:
                for frame in self._source.frames():
                    if self._closed.is_set():
                        return
                    if not self.online:
                        log.info("%s: the camera is connected", self._name)
                    self.online, pause, complaint = True, 0, ""
                    with self._arrived:
                        self._newest = frame
                        self._arrived.notify()
            except Exception as error:  # any other's text might hold the address
                problem = str(error) if isinstance(error, PictureError) else f"Reading failed: {type(error).__name__}."
            if problem != complaint:
                log.warning("%s: %s Reconnecting.", self._name, complaint := problem)
            self.online, pause = False, min(2 * pause + 0.25, MAX_BACKOFF)
