"""Faces and photos, from the wire's messages to the engine's requests."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from facequorum import vision
from facequorum.committee.liveness import on_the_wire
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2, face_pb2, gallery_pb2, liveness_pb2, recognition_pb2
from facequorum.vision.faces import MAX_FACES
from facequorum.vision.geometry import FACE_WIDTH

from ..errors import ServiceError
from ..models.provider import ModelProvider
from ..recognition.requests import NewSample, Probe, RecognitionRequest
from ..recognition.validation import check_rate, clean_name
from .challenges import Challenges
from .photos import on_own_thread, opened, read_if_large

_PHOTO_COST, _BYTES_A_FACE = 2, 100_000
"""How much work a photo is taken to be, in aligned faces, before it has been decoded."""


@dataclass(frozen=True)
class Reader:
    """Reads what one key has sent, and holds it to that key's liveness mode."""

    models: ModelProvider
    challenges: Challenges
    key_id: str
    key_mode: int

    async def prepare_query(self, query: recognition_pb2.Query) -> tuple[Callable[[], RecognitionRequest], int]:
        """What the batcher is to call to read the query, and its cost in faces.

        A large photo or a challenge's answer is read here, because it would hold up everyone else in its batch.
        """
        read, request = partial(self.query, query), None
        if query.HasField("challenge"):
            request = await on_own_thread(self.key_id, read)
        elif query.HasField("photo"):
            request = await read_if_large(query.photo, self.key_id, read)
        if request:
            return lambda: request, max(len(request.probes), 1)
        return read, len(query.faces) or min(_PHOTO_COST + query.ByteSize() // _BYTES_A_FACE, MAX_FACES)

    def query(self, query: recognition_pb2.Query) -> RecognitionRequest:
        camera = clean_name(query.camera, "camera's name", may_be_empty=True)
        claimed_name = clean_name(query.claimed_name) if query.claimed_name else ""
        if query.HasField("photo") == bool(query.faces) or len(query.faces) > MAX_FACES:
            raise ServiceError(Code.INVALID_REQUEST, f"Send either a photo or 1 to {MAX_FACES} aligned faces.")
        if query.gate not in committee_pb2.GateKind.values():
            raise ServiceError(Code.INVALID_REQUEST, f"There is no gate number {query.gate}.")
        rate, mode = query.deciding_rate and check_rate(query.deciding_rate), self._mode(query.liveness_mode)
        if query.HasField("challenge"):
            probes = [self.challenges.read_answer(query.photo, query.challenge, self.key_id)]
        elif query.faces:
            probes = _checked_crops(query.faces, query.face_liveness, mode)
        else:
            probes = self._photo(query.photo, mode, subject_only=bool(claimed_name))
        return RecognitionRequest(probes, camera, claimed_name, query.gate, self.key_id, query.all_votes, rate)

    def sample(self, sample: gallery_pb2.Sample, asked_mode: int) -> NewSample:
        if sample.HasField("challenge"):
            probe = self.challenges.read_answer(sample.photo, sample.challenge, self.key_id)
        elif sample.HasField("photo"):
            (probe,) = self._photo(sample.photo, self._mode(asked_mode), subject_only=True)
        else:
            (probe,) = _checked_crops([sample.face], [sample.face_liveness], self._mode(asked_mode))
        digest = sample.source_digest or hashlib.sha256(sample.photo.data or sample.face.image).digest()
        return NewSample.of(probe, digest)

    def _mode(self, asked: int) -> int:
        return max(check_mode(asked), self.key_mode)

    def _photo(self, photo: face_pb2.Photo, mode: int, subject_only: bool) -> list[Probe]:
        with opened(photo, self.models.detector) as (picture, found):
            faces = [vision.subject(found)] if subject_only else found
            if mode <= liveness_pb2.LIVENESS_MODE_OFF:
                return [Probe.of_face(face) for face in faces]
            answers = [on_the_wire(self.models.liveness.judge(picture, face)) for face in faces]
        return [
            replace(Probe.of_face(face), liveness=answer, liveness_mode=mode)
            for face, answer in zip(faces, answers, strict=True)
        ]


def check_mode(mode: int) -> int:
    if mode not in liveness_pb2.LivenessMode.values():
        raise ServiceError(Code.INVALID_REQUEST, f"There is no liveness mode number {mode}.")
    return mode


def read_crop(face: face_pb2.FaceCrop) -> Probe:
    if not (math.isfinite(face.size) and face.size >= 0):
        raise ServiceError(Code.INVALID_REQUEST, "A face's size must be a number of pixels, or 0 if not known.")
    size = face.size or FACE_WIDTH
    return Probe(vision.assess(vision.decode_crop(face.image), size), face.box, size)


def _checked_crops(
    faces: Sequence[face_pb2.FaceCrop], answers: Sequence[committee_pb2.Liveness], mode: int
) -> list[Probe]:
    """A crop lacks the surroundings that a check needs, so its liveness is what the client says."""
    if len(answers) not in (0, len(faces)) or not set(answers) <= set(committee_pb2.Liveness.values()):
        raise ServiceError(Code.INVALID_REQUEST, "Give one of the four liveness answers for each face, or give none.")
    return [
        replace(read_crop(face), liveness=answer, liveness_mode=mode)
        for face, answer in zip(faces, answers or [committee_pb2.LIVENESS_UNSPECIFIED] * len(faces), strict=True)
    ]
