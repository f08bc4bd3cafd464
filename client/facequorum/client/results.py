"""What the SDK returns."""

from dataclasses import dataclass, fields
from typing import Any

from facequorum.v1 import calibration_pb2, committee_pb2, gallery_pb2, keys_pb2, liveness_pb2, status_pb2
from facequorum.vision import Box

from .errors import FaceQuorumError


def _word(enum: Any, value: int) -> str:
    """REASON_TOO_SMALL as "too_small"."""
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    return enum.Name(value).removeprefix(prefix).lower() if value in enum.values() else "unspecified"


@dataclass(frozen=True)
class Candidate:
    name: str | None
    """None where the caller may not know it."""
    score: float
    """About one stranger in 10^score gets as high."""


@dataclass(frozen=True)
class Vote:
    name: str | None
    confidence: float
    weight: float


@dataclass(frozen=True)
class Decision:
    decision_id: str
    box: Box
    name: str | None
    """None for a stranger, and for a face too poor to judge."""
    reason: str
    """recognised, unknown, ambiguous, name_taken, too_small, too_dark, too_blurred, unclear, no_quorum, spoof or
    not_live."""
    candidates: list[Candidate]
    threshold: float
    votes: dict[str, Vote]
    missing_experts: list[str]
    liveness: str
    """live, spoof, unsure or not_checked."""
    extrapolated: bool = False
    """Whether the threshold's false-alarm rate is lower than any that was measured."""

    @property
    def match(self) -> bool:
        return self.name is not None

    @property
    def score(self) -> float | None:
        """The best candidate's or, in verification, that of the person claimed."""
        return self.candidates[0].score if self.candidates else None

    @classmethod
    def from_proto(cls, decision: committee_pb2.Decision) -> "Decision":
        return cls(
            decision.decision_id,
            Box(decision.box.x, decision.box.y, decision.box.width, decision.box.height),
            decision.person.name or None,
            _word(committee_pb2.Reason, decision.reason),
            [Candidate(candidate.name or None, round(candidate.score, 4)) for candidate in decision.candidates],
            round(decision.threshold, 4),
            {v.expert: Vote(v.choice.name or None, round(v.confidence, 4), round(v.weight, 4)) for v in decision.votes},
            list(decision.missing_experts),
            _word(committee_pb2.Liveness, decision.liveness),
            decision.extrapolated,
        )


@dataclass(frozen=True)
class Enrolled:
    """What became of one picture."""

    error: FaceQuorumError | None = None
    duplicate: bool = False


@dataclass(frozen=True)
class Person:
    name: str
    samples: int
    false_alarm_rate: float | None
    id: str = ""
    """How the audit log names them."""
    consent: str = ""
    expires: float | None = None
    """When the server will forget them, in Unix time."""

    @classmethod
    def from_proto(cls, person: gallery_pb2.Person) -> "Person":
        rate, expires = person.false_alarm_rate or None, person.expires or None
        return cls(person.name, person.samples, rate, person.person_id, person.consent, expires)


@dataclass(frozen=True)
class AuditEntry:
    time: float
    actor: str
    """A key's id, or owner, server or operator."""
    action: str
    subject: str
    """A person's id, a key's, or `camera:NAME`."""

    @classmethod
    def from_proto(cls, entry: gallery_pb2.AuditEntry) -> "AuditEntry":
        return cls(entry.time, entry.actor, entry.action, entry.subject)


@dataclass(frozen=True)
class Key:
    name: str
    role: str
    created: float
    id: str = ""
    liveness: str | None = None
    """The liveness mode that it is held to, if an admin has fixed one."""

    @classmethod
    def from_proto(cls, key: keys_pb2.Key) -> "Key":
        liveness = _word(liveness_pb2.LivenessMode, key.liveness_mode) if key.liveness_mode else None
        return cls(key.name, _word(keys_pb2.Role, key.role), key.created, key.key_id, liveness)


@dataclass(frozen=True)
class Replica:
    pid: int
    node: str


@dataclass(frozen=True)
class ExpertStatus:
    name: str
    replicas: list[Replica]
    trust: float
    latency: float = 0.0
    """Its recent seconds on one call."""


@dataclass(frozen=True)
class Domain:
    """One of the ways in which a camera typically sees faces. Angles are in degrees, and the size is in pixels."""

    share: float
    yaw: float
    pitch: float
    size: float
    brightness: float
    contrast: float
    blur: float


@dataclass(frozen=True)
class Calibration:
    camera: str
    state: str
    """working, ready or failed."""
    progress: float
    message: str
    faces: int
    """How many strangers' faces are kept for it."""
    created: float
    domains: list[Domain]

    @classmethod
    def from_proto(cls, found: calibration_pb2.Calibration) -> "Calibration":
        state = _word(calibration_pb2.CalibrationState, found.state)
        domains = [Domain(*(round(getattr(d, field.name), 3) for field in fields(Domain))) for d in found.domains]
        return cls(found.camera, state, round(found.progress, 3), found.message, found.faces, found.created, domains)


@dataclass(frozen=True)
class CameraFeedback:
    """The feedback that the admins, or one other key, gave on one camera."""

    camera: str
    key: str | None
    """The key's name. None for the admins, whose answers count for every key."""
    answers: int
    threshold_offset: float
    """In score units. For a key, this and `lowered_trust` include the admins' answers."""
    lowered_trust: dict[str, float]
    """The trust in each expert that has lost some."""

    @classmethod
    def from_proto(cls, found: status_pb2.CameraFeedback) -> "CameraFeedback":
        trust = {expert: round(trust, 4) for expert, trust in sorted(found.lowered_trust.items())}
        return cls(found.camera, found.key_name or None, found.answers, round(found.threshold_offset, 4), trust)


@dataclass(frozen=True)
class Finding:
    """What seems to be wrong with someone's enrolment."""

    kind: str
    """same_person or stray_photos."""
    name: str
    other_name: str | None
    photos: list[int]
    """Those that seem to be of someone else, numbered as in an export."""

    @classmethod
    def from_proto(cls, found: gallery_pb2.Finding) -> "Finding":
        return cls(_word(gallery_pb2.FindingKind, found.kind), found.name, found.other_name or None, list(found.photos))


@dataclass(frozen=True)
class Status:
    ready: bool
    people: int
    experts: list[ExpertStatus]
    version: str
    detector: str
    gate: str
    identify_rate: float
    verify_rate: float
    notes: list[str]
    calibrations: list[Calibration]
    feedback: list[CameraFeedback]
    findings: list[Finding]
    """Only an admin gets any."""
    unreviewed_people: int
    liveness_checks: list[str]
    """The names of those that the server has."""

    @classmethod
    def from_proto(cls, status: status_pb2.GetStatusResponse) -> "Status":
        return cls(
            status.ready,
            status.people,
            [
                ExpertStatus(e.name, [Replica(r.pid, r.node) for r in e.replicas], e.trust, e.latency)
                for e in status.experts
            ],
            status.version,
            status.detector,
            _word(committee_pb2.GateKind, status.gate),
            status.identify_false_alarm_rate,
            status.verify_false_alarm_rate,
            list(status.notes),
            [Calibration.from_proto(each) for each in status.calibrations],
            [CameraFeedback.from_proto(each) for each in status.feedback],
            [Finding.from_proto(each) for each in status.findings],
            status.unreviewed_people,
            list(status.liveness_checks),
        )
