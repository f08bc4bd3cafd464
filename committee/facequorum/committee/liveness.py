"""What a liveness mode makes of a face's liveness. Devices and the server apply the same rule."""

from facequorum.v1 import committee_pb2 as pb
from facequorum.v1.liveness_pb2 import LIVENESS_MODE_REFUSE, LIVENESS_MODE_REQUIRE


def liveness_veto(mode: int, liveness: pb.Liveness) -> pb.Reason:
    """Why the face must get no name, or `REASON_UNSPECIFIED`."""
    if liveness == pb.LIVENESS_SPOOF and mode >= LIVENESS_MODE_REFUSE:
        return pb.REASON_SPOOF
    if liveness != pb.LIVENESS_LIVE and mode >= LIVENESS_MODE_REQUIRE:
        return pb.REASON_NOT_LIVE
    return pb.REASON_UNSPECIFIED


def on_the_wire(answer: str) -> pb.Liveness:
    """For an answer as a word, such as "unsure"."""
    return getattr(pb, f"LIVENESS_{answer.upper()}")
