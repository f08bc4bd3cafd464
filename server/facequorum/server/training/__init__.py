"""Fitting the background model: `facequorum background train`."""

from .background import train_background

__all__ = ["train_background"]
