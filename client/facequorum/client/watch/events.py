"""What a camera reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Event:
    event: Literal["identified", "unknown", "left"]
    camera: str
    track: int
    """The visit's number on its camera. Its `left` has the same."""
    time: float
    """Unix time from a live camera; seconds into a file. For `left`, when the face was last seen."""
    name: str | None
    decision_id: str | None
    """None if the server never answered."""
    reason: str
    """A decision's reason, or "unavailable" if the server never answered."""
    score: float | None
    arrived: float
    """When the face was first seen, on the same clock as `time`."""
    liveness: str = "not_checked"
    """live, spoof, unsure or not_checked."""
