"""Real hard light, measured on tight crops of one person under many lamps, and put on other faces."""

from collections.abc import Sequence

import cv2
import numpy as np

from facequorum.vision import Array, Portrait, degrade


def lights_of(faces: Sequence[Portrait]) -> list[Array]:
    """How each of one person's pictures is lit, as a factor on their mean picture."""
    greys = [cv2.GaussianBlur(face.crop.mean(2, dtype=np.float32), (0, 0), 1.5) + 1 for face in faces]
    usual = np.mean(greys, 0)
    return [grey / usual * min(usual.mean() / 110, 1) for grey in greys]


def tight(crop: Array, rng: np.random.Generator) -> Array:
    """Grey and closely cropped, as the pictures are that the lights come from."""
    return degrade.tighten(degrade.drain(crop, rng), rng)


def under(lights: Sequence[Array], crop: Array, rng: np.random.Generator) -> Array:
    light = lights[int(rng.integers(len(lights)))]
    lit = crop * light[..., None] + rng.normal(0, 1.5, (*light.shape, 1))
    return tight(lit.clip(0, 255).astype(np.uint8), rng)
