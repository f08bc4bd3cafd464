"""Which faces are too poor to be enrolled or named."""

from facequorum import vision
from facequorum.v1 import committee_pb2

SMALLEST_FACE = 18.0
ADVICE = {
    committee_pb2.REASON_TOO_SMALL: f"The face is under {SMALLEST_FACE:.0f} pixels wide: move closer.",
    committee_pb2.REASON_TOO_DARK: "The face is too dark: add light.",
    committee_pb2.REASON_TOO_BLURRED: "The face is too blurred: hold still.",
    committee_pb2.REASON_UNCLEAR: "The face is turned away or hidden, or is no face: look at the camera.",
}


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
