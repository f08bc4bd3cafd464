"""The engine's requests and results."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from facequorum import vision
from facequorum.committee.liveness import liveness_veto
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2, face_pb2
from facequorum.v1 import committee_pb2 as pb

from ..errors import ServiceError
from ..store import StoredSample
from .editing import Details
from .quality import ADVICE, rejection
from .validation import MAX_ID

_NOT_LIVE = {
    pb.REASON_SPOOF: "This seems to be a picture of a face: the person must be at the camera.",
    pb.REASON_NOT_LIVE: "The face could not be shown to be live: move closer, and add light.",
}


@dataclass(frozen=True)
class Probe:
    portrait: vision.Portrait
    box: face_pb2.Box
    size: float
    liveness: pb.Liveness = pb.LIVENESS_UNSPECIFIED
    liveness_mode: int = 0

    @classmethod
    def of_face(cls, face: vision.Face) -> "Probe":
        return cls(vision.assess(face.crop, face.size), face_pb2.Box(**face.box._asdict()), face.size)

    @property
    def veto(self) -> committee_pb2.Reason:
        """Why the face must get no name, if it must not. A poor face is told how to improve, unless it is a spoof."""
        refused = liveness_veto(self.liveness_mode, self.liveness)
        return refused if refused == pb.REASON_SPOOF else rejection(self.portrait, self.size) or refused


@dataclass(frozen=True)
class RecognitionRequest:
    """The faces of one picture, and how they are to be recognised."""

    probes: Sequence[Probe]
    camera: str = ""
    claimed_name: str = ""
    gate: committee_pb2.GateKind = committee_pb2.GATE_KIND_UNSPECIFIED
    caller: str = ""
    all_votes: bool = False
    rate: float = 0.0
    """The false-alarm rate at which the caller will decide, if not the server's."""


class Refusal(ServiceError):
    """Why a sample is not enrolled."""

    def __init__(
        self, code: Code, message: str, reason: pb.Reason = pb.REASON_UNSPECIFIED, forceable: bool = True
    ) -> None:
        super().__init__(code, message)
        self.reason, self.forceable = reason, forceable


@dataclass(frozen=True, eq=False)
class NewSample:
    stored: StoredSample
    portrait: vision.Portrait

    @classmethod
    def of(cls, probe: Probe, digest: bytes) -> "NewSample":
        if len(digest) > MAX_ID:
            raise ServiceError(Code.INVALID_REQUEST, f"A source digest must be at most {MAX_ID} bytes.")
        if probe.veto in _NOT_LIVE:
            raise Refusal(Code.NOT_LIVE, _NOT_LIVE[probe.veto], probe.veto, forceable=False)
        if probe.veto:
            raise Refusal(Code.POOR_FACE, ADVICE[probe.veto], probe.veto, forceable=False)
        return cls(StoredSample(digest, probe.size, vision.encode_crop(probe.portrait.crop)), probe.portrait)


@dataclass(frozen=True)
class EnrolmentRequest:
    name: str
    samples: Sequence[NewSample]
    force: bool = False
    details: Details = field(default_factory=dict)


@dataclass(frozen=True)
class Policy:
    """The operator's default gate and false-alarm rates."""

    gate: pb.GateKind = pb.GATE_KIND_NETWORK
    identify_rate: float = 0.01
    verify_rate: float = 0.001


@dataclass(frozen=True)
class RecognitionResult:
    polls: list[pb.Poll]
    terms: pb.Terms
    decisions: list[pb.Decision]
    """What a client will conclude if it merges the polls as specified."""
