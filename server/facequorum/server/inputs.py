"""What callers send, checked and made ready: names, rates and faces."""

import hashlib
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from facequorum import vision
from facequorum.v1 import committee_pb2, face_pb2, gallery_pb2, recognition_pb2
from facequorum.vision.faces import MAX_FACES
from facequorum.vision.geometry import FACE_WIDTH

from .errors import Refusal
from .store import StoredSample

MAX_NAME = 200
MAX_ID = 64
MIN_RATE, MAX_RATE = 1e-9, 0.5
SMALLEST_FACE = 18.0
ADVICE = {
    committee_pb2.REASON_TOO_SMALL: f"The face is under {SMALLEST_FACE:.0f} pixels wide: move closer.",
    committee_pb2.REASON_TOO_DARK: "The face is too dark: add light.",
    committee_pb2.REASON_TOO_BLURRED: "The face is too blurred: hold still.",
    committee_pb2.REASON_UNCLEAR: "The face is turned away or hidden, or is no face: look at the camera.",
}


def clean_name(text: str, what: str = "name", may_be_empty: bool = False) -> str:
    """Composed, so that a name typed and the same name read from a Mac's folder are equal."""
    name = unicodedata.normalize("NFC", text).strip() if len(text) <= 10 * MAX_NAME else text
    if len(name) > MAX_NAME or not (name or may_be_empty):
        raise Refusal("INVALID_REQUEST", f"A {what} must have 1 to {MAX_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise Refusal("INVALID_REQUEST", f"A {what} may not hold control characters, line breaks or invalid bytes.")
    return name


def check_rate(rate: float) -> float:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise Refusal("INVALID_REQUEST", f"A false-alarm rate must lie between {MIN_RATE} and {MAX_RATE}, not {rate}.")
    return rate


def check_id(text: str) -> str:
    if len(text) > MAX_ID or not text.isprintable():
        raise Refusal("INVALID_REQUEST", f"An id must be at most {MAX_ID} printable characters.")
    return text


@dataclass(frozen=True)
class Probe:
    portrait: vision.Portrait
    box: face_pb2.Box
    size: float

    @classmethod
    def of_face(cls, face: vision.Face) -> "Probe":
        return cls(vision.study(face.crop, face.size), face_pb2.Box(**face.box._asdict()), face.size)

    @classmethod
    def of_crop(cls, face: face_pb2.FaceCrop) -> "Probe":
        if not (math.isfinite(face.size) and face.size >= 0):
            raise Refusal("INVALID_REQUEST", "A face's size must be a number of pixels, or 0 if not known.")
        size = face.size or FACE_WIDTH
        return cls(vision.study(vision.decode_crop(face.image), size), face.box, size)

    @property
    def veto(self) -> committee_pb2.Reason:
        """Why the face is too poor to be given a name, if it is."""
        conditions = self.portrait.conditions
        faults = {
            committee_pb2.REASON_TOO_SMALL: self.size < SMALLEST_FACE,
            committee_pb2.REASON_TOO_DARK: conditions.darkness > 2.3,
            committee_pb2.REASON_UNCLEAR: self.portrait.faceness < 0.5 or conditions.misalignment > 1.5,
            committee_pb2.REASON_TOO_BLURRED: conditions.blur > 1.3,
        }
        return next((reason for reason, found in faults.items() if found), committee_pb2.REASON_UNSPECIFIED)


@dataclass(frozen=True)
class Question:
    """One picture's faces."""

    probes: Sequence[Probe]
    camera: str = ""
    claimed_name: str = ""
    gate: committee_pb2.GateKind = committee_pb2.GATE_KIND_UNSPECIFIED
    caller: str = ""
    all_votes: bool = False
    rate: float = 0.0
    """The false-alarm rate at which the caller will decide, if not the server's."""

    @classmethod
    def read(cls, query: recognition_pb2.Query, detector: vision.Detector, caller: str) -> "Question":
        camera = clean_name(query.camera, "camera's name", may_be_empty=True)
        claimed_name = clean_name(query.claimed_name) if query.claimed_name else ""
        if query.HasField("photo") == bool(query.faces) or len(query.faces) > MAX_FACES:
            raise Refusal("INVALID_REQUEST", f"Send either a photo or 1 to {MAX_FACES} aligned faces.")
        if query.gate not in committee_pb2.GateKind.values():
            raise Refusal("INVALID_REQUEST", f"There is no gate number {query.gate}.")
        rate = query.deciding_rate and check_rate(query.deciding_rate)
        if query.faces:
            probes = [Probe.of_crop(face) for face in query.faces]
        else:
            faces = faces_in(query.photo, detector)
            probes = [Probe.of_face(face) for face in ([vision.subject(faces)] if claimed_name else faces)]
        return cls(probes, camera, claimed_name, query.gate, caller, query.all_votes, rate)


@dataclass(frozen=True)
class NewSample:
    stored: StoredSample
    portrait: vision.Portrait

    @classmethod
    def read(cls, sample: gallery_pb2.Sample, detector: vision.Detector) -> "NewSample":
        if sample.HasField("photo"):
            probe = Probe.of_face(vision.subject(faces_in(sample.photo, detector)))
        else:
            probe = Probe.of_crop(sample.face)
        return cls.of(probe, sample.source_digest or hashlib.sha256(sample.photo.data or sample.face.image).digest())

    @classmethod
    def of(cls, probe: Probe, digest: bytes) -> "NewSample":
        if len(digest) > MAX_ID:
            raise Refusal("INVALID_REQUEST", f"A source digest must be at most {MAX_ID} bytes.")
        if probe.veto:
            raise Refusal("POOR_FACE", ADVICE[probe.veto])
        return cls(StoredSample(digest, probe.size, vision.encode_crop(probe.portrait.crop)), probe.portrait)


def faces_in(photo: face_pb2.Photo, detector: vision.Detector) -> list[vision.Face]:
    return vision.find_faces(vision.load(photo.data), detector, photo.cropped)
