"""Presentation attack detection: whether a face belongs to someone who is at the camera, or to a picture of them."""

from .checks import Liveness, LivenessCheck, LivenessChecker
from .minifasnet import LivenessNetwork, open_checker
from .tracks import TrackLiveness

__all__ = ["Liveness", "LivenessCheck", "LivenessChecker", "LivenessNetwork", "TrackLiveness", "open_checker"]
