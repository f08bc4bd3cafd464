"""A camera's settings."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from facequorum.committee.track import VISIT_RATE
from facequorum.common.errors import Code
from facequorum.vision import PictureError
from facequorum.vision.tracks import EVERYWHERE, SMALLEST_FACE, Zone
from facequorum.vision.video import Source

from ..errors import error_for
from ..liveness import LivenessMode

_NAME = r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]{1,200}"


@dataclass(frozen=True)
class Camera:
    source: str | Path = field(repr=False)
    """An rtsp:// or http:// address, a USB camera's number or device, or a video file."""
    name: str = ""
    """By default, the camera's host or the file's name."""
    rotation: int = 0
    """Degrees clockwise, on top of a file's own rotation tag."""
    zone: Zone = EVERYWHERE
    smallest_face: float = SMALLEST_FACE
    cooldown: float = 5.0
    """Seconds for which someone may be out of sight without having left."""
    false_alarm_rate: float = VISIT_RATE
    """The share of strangers' visits that may get a name."""
    draw: str | Path | None = None
    """A video file to write, with boxes and names."""
    certificate: str | Path | None = None
    """For rtsps:// and https://: a PEM file with the camera's own certificate, or its authority's."""
    liveness: LivenessMode | None = None
    """By default, the mode that an admin has fixed for the key, or else "refuse"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or self.video.label)
        zone = self.zone if isinstance(self.zone, tuple | list) else ()
        rules = {
            "name must be one line of text, of up to 200 characters": (
                isinstance(self.name, str) and re.fullmatch(_NAME, self.name)
            ),
            "rotation must be 0, 90, 180 or 270": self.rotation in (0, 90, 180, 270),
            "zone must be left, top, right and bottom, as shares of the frame from 0 to 1": (
                len(zone) == 4 and all(_within(side, 0, 1) for side in zone) and zone[0] < zone[2] and zone[1] < zone[3]
            ),
            "smallest_face must be a number of pixels, 18 or more": _within(self.smallest_face, 18, 10_000),
            "cooldown must be a number from 0 to 86400 seconds": _within(self.cooldown, 0, 86_400),
            "false_alarm_rate must be a number from 1e-9 to 0.5": _within(self.false_alarm_rate, 1e-9, 0.5),
            "draw must be a file's path": isinstance(self.draw, str | Path | None),
            "certificate must be a file's path": isinstance(self.certificate, str | Path | None),
            "liveness must be off, report, refuse or require": self.liveness in (None, *get_args(LivenessMode)),
        }
        if broken := next((rule for rule, holds in rules.items() if not holds), None):
            raise error_for(Code.INVALID_REQUEST, f"Camera {self.name!r}: {broken}.")
        try:
            self.video.check()
        except PictureError as error:
            raise error_for(error.code, error.message) from None

    @property
    def video(self) -> Source:
        return Source(str(self.source), self.rotation, self.certificate)


def _within(value: object, least: float, most: float) -> bool:
    return isinstance(value, int | float) and least <= value <= most


def slug(name: str) -> str:
    """A name as part of a topic or a file's name. Different names give different slugs."""
    plain = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40]
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")
