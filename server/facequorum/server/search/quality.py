"""How much of a person's likeness a photo keeps, from its conditions. It sets the photo's weight in their template."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facequorum.experts import Background
from facequorum.vision import Array, Portrait

from .conditions import conditions_of, flaw_levels

_LEAST = 0.05


def quality_features(conditions: Array) -> Array:
    return flaw_levels(conditions).clip(0)


def qualities(conditions: Array, losses: Array) -> Array:
    """About 1 for a clear photo, and 0.5 for one that scores half as far above strangers. `losses` are fitted."""
    return np.exp(-quality_features(conditions) @ losses).clip(_LEAST)


def photo_qualities(photos: Sequence[Portrait], background: Background) -> Array:
    return qualities(conditions_of(photos), background.sections["quality"]["losses"])


def weighted(photos: Sequence[Portrait], background: Background) -> list[Portrait]:
    pairs = zip(photos, photo_qualities(photos, background).tolist(), strict=True)
    return [replace(photo, weight=quality) for photo, quality in pairs]
