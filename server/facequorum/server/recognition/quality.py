"""Which faces are too poor to be enrolled or named."""

from typing import NamedTuple

import numpy as np

from facequorum import vision
from facequorum.experts import Background
from facequorum.v1 import committee_pb2

from ..search.conditions import FLAWS, conditions_of
from ..search.quality import qualities, quality_features

SMALLEST_FACE = 18.0
ADVICE = {
    committee_pb2.REASON_TOO_SMALL: f"The face is under {SMALLEST_FACE:.0f} pixels wide: move closer.",
    committee_pb2.REASON_TOO_DARK: "The face is too dark: add light.",
    committee_pb2.REASON_TOO_BLURRED: "The face is too blurred: hold still.",
    committee_pb2.REASON_UNCLEAR: "The face is turned away or hidden, or is no face: look at the camera.",
}
LOWEST_QUALITY = 0.5
"""A photo to enrol must keep this share of a clear one's lead over strangers."""
MAX_SOFTNESS = 1.3
"""As blurred as `rejection` allows, by a measure that a camera's noise cannot fool. No training photo reaches 1."""


class Flaw(NamedTuple):
    reason: committee_pb2.Reason
    advice: str
    measures: tuple[str, ...]


_FLAWS = (
    Flaw(committee_pb2.REASON_TOO_SMALL, "The face is too small: move closer.", ("smallness",)),
    Flaw(
        committee_pb2.REASON_TOO_BLURRED,
        "The face is too blurred: clean the lens and hold still.",
        ("blur", "softness"),
    ),
    Flaw(committee_pb2.REASON_TOO_DARK, "The face is badly lit: light it from the front.", ("darkness", "side_light")),
    Flaw(committee_pb2.REASON_UNCLEAR, "The eyes are covered: take off any dark glasses.", ("eyes_covered",)),
    Flaw(committee_pb2.REASON_UNCLEAR, "The mouth is covered: take off any mask or scarf.", ("mouth_covered",)),
    Flaw(committee_pb2.REASON_UNCLEAR, "The face is unclear: uncover it and look at the camera.", ("misalignment",)),
)
"""A pose, a lack of colour and a tight crop are not here: they lower a photo's weight, and never refuse it."""


def largest_flaw(face: vision.Portrait, background: Background) -> Flaw | None:
    """What costs the face the most of its quality, if it has too little to be enrolled."""
    (conditions,), losses = conditions_of([face]), background.sections["quality"]["losses"]
    if conditions[FLAWS.index("softness")] > MAX_SOFTNESS:
        return next(flaw for flaw in _FLAWS if "softness" in flaw.measures)
    conditions[: len(FLAWS)] *= np.isin(FLAWS, [measure for flaw in _FLAWS for measure in flaw.measures])
    if qualities(conditions, losses) >= LOWEST_QUALITY:
        return None
    costs = (quality_features(conditions) * losses).reshape(-1, len(FLAWS)).sum(0)
    return max(_FLAWS, key=lambda flaw: costs[np.isin(FLAWS, flaw.measures)].sum())


def rejection(face: vision.Portrait, size: float) -> committee_pb2.Reason:
    """Why a face that was `size` pixels wide is too poor to be given a name, or `REASON_UNSPECIFIED`."""
    conditions = face.conditions
    faults = {
        committee_pb2.REASON_TOO_SMALL: size < SMALLEST_FACE,
        committee_pb2.REASON_TOO_DARK: conditions.darkness > 2.3,
        committee_pb2.REASON_UNCLEAR: face.faceness < 0.5 or conditions.misalignment > 1.5,
        committee_pb2.REASON_TOO_BLURRED: conditions.blur > 1.3,
    }
    return next((reason for reason, found in faults.items() if found), committee_pb2.REASON_UNSPECIFIED)
