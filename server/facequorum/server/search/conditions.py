"""What the error-rate model is told about how a probe, and a person's enrolled photos, were captured."""

from collections.abc import Sequence

import cv2
import numpy as np

from facequorum.vision import CONDITIONS, Array, Portrait

FLAWS = (*CONDITIONS, "softness", "colourless", "tightness")
"""The gating network's inputs, and three more. A face's row of conditions has these, and then its `COLOURS`."""
COLOURS = 5
"""The face's and its surroundings' colour. Faces from one camera in one room tend to agree in them."""
WIDTH = len(FLAWS) + COLOURS
_INNER = np.s_[22:56, 17:47]
_SIDES = np.s_[10:50, np.r_[:4, 60:64]]


def conditions_of(faces: Sequence[Portrait]) -> Array:
    return np.array([_measure(face) for face in faces], np.float32).reshape(len(faces), WIDTH)


def enrolled_conditions(photos: Sequence[Portrait]) -> Array:
    """The mean conditions of one person's photos, by their weights, and last the logarithm of how many there are."""
    weights = np.array([photo.weight for photo in photos])
    mean = np.average(conditions_of(photos), 0, weights)
    return np.append(mean, np.log(weights.sum() / weights.max())).astype(np.float32)


def flaw_levels(conditions: Array) -> Array:
    """Each flaw, and how far it is past 1, so that a linear model can treat severe ones differently."""
    flaws = conditions[..., : len(FLAWS)].clip(-1, 3)
    flaws[..., FLAWS.index("pitch")] = np.abs(flaws[..., FLAWS.index("pitch")])
    return np.concatenate([flaws, (flaws - 1).clip(0)], -1)


def _measure(face: Portrait) -> list[float]:
    small = cv2.resize(face.crop, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32) + 4
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    sharp, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma)[_INNER] for sigma in (0.6, 1.5, 3.5))
    # Compression adds fine detail to a very blurred face, so this is measured at a larger scale than `blur` is.
    softness = np.log2(((middle - coarse).std() + 0.01) / ((sharp - middle).std() + 0.01))
    own, around = (np.log(cv2.mean(small[part])[:3]) for part in (_INNER, _SIDES))
    tint = own[[0, 2]] - own[1]
    # Where the picture ends close around the face, the crop's sides repeat its last column.
    tightness = np.exp(-np.abs(grey[20:56, [2, 6, 57, 61]] - grey[20:56, [5, 9, 54, 58]]).mean() / 2)
    extra = softness, np.exp(-np.abs(tint).sum() / 0.05), tightness
    return [*face.conditions.vector(), *extra, *tint, *(around[[0, 2]] - around[1]), around[1]]
