"""Frames from a video file, a network camera or a USB camera."""

import errno
import logging
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from more_itertools import peekable

from facequorum.common.errors import Code
from facequorum.common.trust import client_context

from . import camera_tls
from .errors import PictureError
from .geometry import Array
from .pictures import Picture
from .timing import FileClock, LiveClock

log = logging.getLogger(__name__)

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".3gp"})
SCHEMES = ("rtsp", "rtsps", "http", "https", "tcp")
STALL_SECONDS = 4.0
"""How long a camera may be silent. Connecting may take twice as long."""
MAX_STREAM_GAP, MAX_FILE_GAP = 10.0, 600.0
"""The longest pause between frames that is taken as real time: in formats such as MPEG-TS, whose timestamps are
allowed to jump, and in the others, where a pause usually comes from a camera that records only on motion."""
MAX_PIXEL_ASPECT = 4.0
THUMBNAIL = 160
_MAX_PIXELS = 8192 * 4320
_LIVE_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # FFmpeg would otherwise study many frames before giving the first, which takes a slow camera minutes.
    "formatprobesize": "16384",
    "analyzeduration": "1",
    "fpsprobesize": "0",
}
# Before PyAV 19, a tag that is not UTF-8 is an error without this argument. PyAV 19 accepts such tags, and refuses the
# argument. No one call suits both, and Python 3.11 cannot install PyAV 19.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if hasattr(av.container.Container, "metadata_errors") else {}
_CERTIFICATE_ADVICE = (
    "Give the camera's own certificate, or its authority's, as a PEM file in the setting `certificate` (--certificate)"
)


class Stalled(PictureError):
    """A camera sent nothing for too long."""


class Frame:
    """A decoded frame. It is converted to upright RGB, with square pixels, only if that is asked for."""

    def __init__(
        self, raw: av.VideoFrame, time: float, rotation: int, converters: tuple[Any, Any], pixel_aspect: float = 1.0
    ) -> None:
        self.time = time
        """Seconds into a file, or `time.monotonic()` when a live frame was captured."""
        self._raw, self._converters = raw, converters
        self._turns = round((raw.rotation - rotation) / 90) % 4  # a file's tag counts anticlockwise
        # One side is stretched and neither is shrunk, so that no detail is lost.
        self._width, self._height = round(raw.width * max(pixel_aspect, 1)), round(raw.height / min(pixel_aspect, 1))
        self._picture: Picture | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of `picture`."""
        return (self._height, self._width) if self._turns % 2 else (self._width, self._height)

    def thumbnail(self) -> Array:
        scale = THUMBNAIL / max(self.size)
        width, height = (max(round(side * scale), 2) for side in (self._width, self._height))
        return self._upright(self._converters[0].reformat(self._raw, width, height, "gray", interpolation="POINT"))

    def picture(self) -> Picture:
        if self._picture is None:
            converted = self._converters[1].reformat(self._raw, self._width, self._height, "rgb24")
            self._picture = Picture(self._upright(converted))
        return self._picture

    def _upright(self, converted: av.VideoFrame) -> Array:
        return np.ascontiguousarray(np.rot90(converted.to_ndarray(), self._turns))


@dataclass(frozen=True, repr=False)
class Source:
    """A video file or a camera. `address` may hold a password, so messages show `label` in its place."""

    address: str
    rotation: int = 0
    """Degrees clockwise by which to turn each frame."""
    certificate: str | Path | None = None
    """A PEM file with the camera's own TLS certificate, or its authority's."""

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
        """A file's name or a camera's host. The path and the query are left out, as they may hold a password too."""
        if not self.scheme and (Path(self.address).is_file() or not re.search(r"[@?=&]", self.address)):
            return Path(self.device or self.address).name
        # A password may contain / or ?. If an @ follows one of those, the host is unclear, and none is shown.
        found = re.fullmatch(r"\w+://(?:[^/?#]*@)?([\w.-]+|\[[\w:]+\])(?::\d+)?(?:[/?][^@]*)?", self.address)
        return found[1] if found else "camera"

    def check(self) -> None:
        if self.scheme not in ("", *SCHEMES):
            raise PictureError(Code.UNREADABLE_VIDEO, f"A camera's address must start with {', '.join(SCHEMES)}.")
        if not self.is_live and not Path(self.address).is_file():
            raise PictureError(Code.UNREADABLE_VIDEO, f"There is no video file or camera at {self.label}.")
        if not self.certificate:
            return
        if self.scheme not in camera_tls.PORTS:
            raise PictureError(
                Code.INVALID_REQUEST, f"{self.label} has a certificate, so it needs rtsps:// or https://."
            )
        try:
            client_context(self.certificate)
        except ValueError as error:
            raise PictureError(Code.INVALID_REQUEST, str(error)) from None

    def frames(self, stall_seconds: float = STALL_SECONDS) -> Iterator[Frame]:
        """Every frame of a file, or of one connection to a camera. Damaged frames are skipped."""
        converters = VideoReformatter(), VideoReformatter()
        with self._open(stall_seconds) as container:
            if not container.streams.video:
                raise self._unreadable("it has no video in it")
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise self._unreadable("there is no decoder for its video")
            stream.codec_context.thread_count = 1  # more threads would hold frames back
            stream.codec_context.options = {"max_pixels": str(_MAX_PIXELS)}
            decoded = _with_pixel_aspect(self._decode(container, stream), stream)
            timed = self._live_times(decoded) if self.is_live else _file_times(decoded, stream)
            for raw, pixel_aspect, seconds in timed:
                yield Frame(raw, seconds, self.rotation, converters, pixel_aspect)

    @contextmanager
    def _open(self, stall_seconds: float) -> Iterator[Any]:
        self.check()
        address, options, timeout = str(Path(self.address).resolve()), {}, None
        if self.is_live:
            address, timeout = self.device or self.address, (2 * stall_seconds, stall_seconds)
            options = _LIVE_OPTIONS | self._tls_options(stall_seconds)
        try:
            with av.open(
                address, "r", "v4l2" if self.device else None, options, timeout=timeout, **_ANY_TAGS
            ) as opened:
                yield opened
        except av.error.ExitError:
            raise Stalled(Code.UNREADABLE_VIDEO, f"Cannot read {self.label}: it stopped sending.") from None
        except av.error.FFmpegError as error:  # its own text has the whole address
            raise self._unreadable(self._explain(error)) from None

    def _tls_options(self, timeout: float) -> dict[str, str]:
        """For any live source, since a plain address may redirect to one with TLS."""
        try:
            return camera_tls.ffmpeg_options(
                self.address, Path(self.certificate) if self.certificate else None, timeout
            )
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate was refused ({error.verify_message}). {_CERTIFICATE_ADVICE}"
            raise self._unreadable(cause) from None
        except (OSError, ValueError) as error:
            raise self._unreadable(getattr(error, "strerror", None) or str(error)) from None

    def _explain(self, error: av.error.FFmpegError) -> str:
        if self.scheme in camera_tls.PORTS and error.errno == errno.EIO:  # FFmpeg's one code for every TLS failure
            return f"TLS failed, as when a certificate is not trusted or names another host. {_CERTIFICATE_ADVICE}"
        if self.device and not isinstance(error, FileNotFoundError | PermissionError):
            return f"{error.strerror}. If it is a Raspberry Pi Camera Module, see docs/guides/raspberry-pi.md"
        return str(error.strerror)

    def _unreadable(self, cause: str) -> PictureError:
        return PictureError(Code.UNREADABLE_VIDEO, f"Cannot read {self.label}: {cause}.")

    def _decode(self, container: Any, stream: Any) -> Iterator[av.VideoFrame]:
        """A damaged file gets a warning. A camera gets none: it is joined between key frames, and loses packets."""
        decoded = damaged = 0
        for packet in container.demux(stream) if self.is_live else self._file_packets(container, stream):
            try:
                frames = stream.decode(packet)
            except av.error.FFmpegError:
                frames, damaged = [], damaged + 1
            decoded, damaged = decoded + len(frames), damaged + sum(frame.is_corrupt for frame in frames)
            yield from frames
        if not self.is_live and not decoded:
            raise self._unreadable("none of its frames can be decoded")
        if not self.is_live and damaged:
            log.warning("%s is damaged: %d of its frames could not be decoded in full.", self.label, damaged)

    def _file_packets(self, container: Any, stream: Any) -> Iterator[Any]:
        """The video's packets, and then None, which empties the decoder. Warns if the file ends before it should."""
        end = 0.0
        try:
            for packet in container.demux():
                if packet.pts is not None:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream_index == stream.index and packet.size:
                    yield packet
        except (av.error.InvalidDataError, av.error.EOFError):
            log.warning("%s is damaged: it cannot be read beyond %.1f s.", self.label, end)
        else:
            declared = (container.duration or 0) / av.time_base
            if not _may_jump(stream) and 0 < end < declared - _nominal_interval(stream) - 0.5:
                log.warning("%s is cut short: it ends after %.1f s of %.1f s.", self.label, end, declared)
        yield None

    def _live_times(
        self, decoded: Iterator[tuple[av.VideoFrame, float]]
    ) -> Iterator[tuple[av.VideoFrame, float, float]]:
        """Only RTSP has timestamps from the camera's clock. Any other frame counts as captured when it arrives."""
        clock, is_stamped = LiveClock(), self.scheme.startswith("rtsp")
        for raw, pixel_aspect in decoded:
            captured = clock.captured(raw.time) if is_stamped and raw.pts is not None else time.monotonic()
            if captured is not None:
                yield raw, pixel_aspect, captured


def _file_times(
    decoded: Iterator[tuple[av.VideoFrame, float]], stream: Any
) -> Iterator[tuple[av.VideoFrame, float, float]]:
    clock = FileClock(_nominal_interval(stream), MAX_STREAM_GAP if _may_jump(stream) else MAX_FILE_GAP)
    for raw, pixel_aspect in (ahead := peekable(decoded)):
        next_stamp = _timestamp(ahead.peek()[0], stream) if ahead else None
        yield raw, pixel_aspect, clock.time_of(_timestamp(raw, stream), next_stamp)


def _timestamp(raw: av.VideoFrame, stream: Any) -> float | None:
    """In seconds. A frame that leaves the decoder at the end of a file has no time base of its own."""
    return None if raw.pts is None else float(raw.pts * stream.time_base)


def _with_pixel_aspect(frames: Iterator[av.VideoFrame], stream: Any) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame with its pixels' width over their height.

    The container's figure overrides the codec's, until the codec's changes, as it may where recordings were joined.
    """
    first = None
    for raw in frames:
        coded = float(stream.codec_context.sample_aspect_ratio or 1)
        first = first or coded
        aspect = float(stream.sample_aspect_ratio or coded) if coded == first else coded
        yield raw, aspect if 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT else 1.0


def _nominal_interval(stream: Any) -> float:
    return 1 / float(stream.guessed_rate or 25)


def _may_jump(stream: Any) -> bool:
    return bool(stream.container.format.flags & av.format.Flags.ts_discont.value)
