"""Domain-specific face synthesis: renders an enrolled photo (a still) in the pose and lighting of each domain.

Mokhayeri, Granger and Bilodeau, "Domain-Specific Face Synthesis for Video Face Recognition From a Single Sample Per
Person", IEEE Transactions on Information Forensics and Security, 2019.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from facequorum.vision import Array, Portrait, assess
from facequorum.vision.geometry import CROP, FACE_WIDTH
from facequorum.vision.head import Bust, Head, blend
from facequorum.vision.pose import Pose, pose_of

from .domains import Domain, light, measures

MAX_STILLS = 3
"""Faces are synthesised from at most this many of a person's photos, the most frontal ones."""
NEAR_ENOUGH = 12.0
"""A still within this many degrees of a domain's pose is not turned, because rendering loses detail."""
_REFERENCES = 12
_REAL_CONTRAST = 1.25
"""Real faces have this many times the contrast of the background model's synthetic faces, which are blends."""


class Synthesiser:
    """Works out how each domain's lighting, contrast, colour and blur differ from those of `synthetic_faces`.

    It applies those differences to a still, not the domain's absolute values, so that people keep their own skin tone.
    """

    def __init__(self, head: Head, domains: Sequence[Domain], synthetic_faces: Sequence[Portrait]) -> None:
        self._head, self._domains = head, domains
        references = [(face, head.fit(face.crop, face.landmarks)) for face in synthetic_faces[:_REFERENCES]]
        self._adjustments = []
        for domain in domains:
            crops = [self._turn(face, bust, domain) for face, bust in references]
            gain = cv2.GaussianBlur(domain.light - np.mean([light(crop) for crop in crops], 0), (0, 0), 0.7)
            gain = np.exp(cv2.resize(gain.astype(np.float32), (CROP, CROP), interpolation=cv2.INTER_CUBIC))[..., None]
            lit = [assess(_tone(crop, gain, 1, 1)) for crop in crops]
            _, contrast, _, saturation, *_ = np.mean([measures(face) for face in lit], 0)
            contrast = np.clip(domain.measure("contrast") / np.exp(contrast) / _REAL_CONTRAST, 0.6, 1)
            saturation = min(domain.measure("saturation") / (saturation + 0.01), 1.3)
            blur = next(
                (
                    s
                    for s in (0, 0.8, 1.2, 1.6, 2.0)
                    if _blurriness(crops[:4], domain, s) > domain.measure("blur") - 0.1
                ),
                2.5,
            )
            self._adjustments.append((gain, contrast, saturation, blur))

    def synthesise(self, stills: Sequence[Portrait]) -> list[Portrait]:
        """One face for each domain from each of the chosen stills, ordered by still and then by domain."""
        faces = []
        for still in chosen_stills(stills) if self._domains else ():
            bust = self._head.fit(still.crop, still.landmarks)
            for number, (domain, (gain, contrast, saturation, blur)) in enumerate(
                zip(self._domains, self._adjustments, strict=True), 1
            ):
                crop = _soften(_tone(self._turn(still, bust, domain), gain, contrast, saturation), domain.size, blur)
                faces.append(replace(assess(crop, domain.size), domain=number, weight=still.weight))
        return faces

    def _turn(self, still: Portrait, bust: Bust, domain: Domain) -> Array:
        pose = Pose(*domain.pose.round().tolist())
        if np.hypot(*np.subtract(pose, pose_of(still.landmarks))) < NEAR_ENOUGH:
            return still.crop
        return turned(self._head, bust, pose)


def chosen_stills(stills: Sequence[Portrait]) -> list[Portrait]:
    return sorted(stills, key=lambda still: -pose_of(still.landmarks).direction[2])[:MAX_STILLS]


def turned(head: Head, bust: Bust, pose: Pose) -> Array:
    """Render a fitted head at a pose, as an aligned crop. The background is the original crop's background colour."""
    seen = head.render(bust, pose)
    backdrop = np.median(bust.picture[:60, np.r_[:8, -8:0]].reshape(-1, 3), 0)
    return blend(np.full_like(seen.pixels, backdrop), seen.pixels, seen.cover)


def _tone(crop: Array, gain: Array, contrast: float, saturation: float) -> Array:
    lit = crop * gain
    grey = lit.mean(2, keepdims=True)
    level = grey[44:112, 34:94].mean()
    return (level + contrast * (grey - level) + saturation * (lit - grey)).clip(0, 255).astype(np.uint8)


def _soften(crop: Array, size: float, blur: float) -> Array:
    side = round(size * CROP / FACE_WIDTH)
    small = cv2.resize(
        cv2.GaussianBlur(crop, (0, 0), blur) if blur else crop, (side, side), interpolation=cv2.INTER_AREA
    )
    return cv2.resize(small, (CROP, CROP), interpolation=cv2.INTER_CUBIC)


def _blurriness(crops: Sequence[Array], domain: Domain, blur: float) -> float:
    return float(np.mean([assess(_soften(crop, domain.size, blur)).conditions.blur for crop in crops]))
