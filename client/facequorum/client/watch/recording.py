"""An annotated video."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from facequorum.common.errors import Code
from facequorum.vision import Box, Picture

from ..drawing import annotate
from ..errors import error_for

Labels = Sequence[tuple[Box, str, bool]]


class Recording:
    """H.264, in the container that the file's suffix names."""

    def __init__(self, path: Path) -> None:
        if path.exists() or path.suffix.lower() not in (".mp4", ".mkv", ".mov") or not path.parent.is_dir():
            raise error_for(
                Code.INVALID_REQUEST, f"{path} must be a new .mp4, .mkv or .mov file, in a folder that exists."
            )
        self._path = path
        self._stream: Any = None
        self._start, self._last = 0.0, -1

    def write(self, time: float, picture: Picture, labels: Labels) -> None:
        if self._stream is None:
            container = av.open(str(self._path.resolve()), "w")
            self._stream = container.add_stream("h264", 30, {"preset": "ultrafast", "tune": "zerolatency"})
            encoder = self._stream.codec_context
            encoder.height, encoder.width = (side - side % 2 for side in picture.pixels.shape[:2])
            self._stream.time_base = encoder.time_base = Fraction(1, 1000)
            self._start = time
        frame: Any = av.VideoFrame.from_image(annotate(picture, labels))  # type: ignore[no-untyped-call]
        self._last = max(round((time - self._start) * 1000), self._last + 1)
        frame.pts, frame.time_base = self._last, Fraction(1, 1000)
        self._stream.container.mux(self._stream.encode(frame))

    def close(self) -> None:
        if self._stream is not None:
            self._stream.container.mux(self._stream.encode())
            self._stream.container.close()
