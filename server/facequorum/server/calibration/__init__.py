"""Adapting the committee to a camera: `facequorum calibrate`."""

from .manager import Calibrations

__all__ = ["Calibrations"]
