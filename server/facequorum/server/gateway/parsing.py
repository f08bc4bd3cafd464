"""Faces and photos, from the wire's messages to the engine's requests."""

import hashlib
import math
from collections.abc import Callable
from functools import partial

from facequorum import vision
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2, face_pb2, gallery_pb2, recognition_pb2
from facequorum.vision.faces import MAX_FACES
from facequorum.vision.geometry import FACE_WIDTH

from ..errors import ServiceError
from ..recognition.requests import NewSample, Probe, RecognitionRequest
from ..recognition.validation import check_rate, clean_name
from .photos import faces_in, read_if_large

_PHOTO_COST, _BYTES_A_FACE = 2, 100_000
"""How much work a photo is taken to be, in aligned faces, before it has been decoded."""


async def prepare_query(
    query: recognition_pb2.Query, detector: vision.Detector, caller: str
) -> tuple[Callable[[], RecognitionRequest], int]:
    """What the batcher is to call to read the query, and its cost in faces.

    A large photo is read here, because it would hold up everyone else in its batch.
    """
    read = partial(read_query, query, detector, caller)
    if query.HasField("photo") and (request := await read_if_large(query.photo, caller, read)):
        return lambda: request, max(len(request.probes), 1)
    return read, len(query.faces) or min(_PHOTO_COST + query.ByteSize() // _BYTES_A_FACE, MAX_FACES)


def read_crop(face: face_pb2.FaceCrop) -> Probe:
    if not (math.isfinite(face.size) and face.size >= 0):
        raise ServiceError(Code.INVALID_REQUEST, "A face's size must be a number of pixels, or 0 if not known.")
    size = face.size or FACE_WIDTH
    return Probe(vision.assess(vision.decode_crop(face.image), size), face.box, size)


def read_query(query: recognition_pb2.Query, detector: vision.Detector, caller: str) -> RecognitionRequest:
    camera = clean_name(query.camera, "camera's name", may_be_empty=True)
    claimed_name = clean_name(query.claimed_name) if query.claimed_name else ""
    if query.HasField("photo") == bool(query.faces) or len(query.faces) > MAX_FACES:
        raise ServiceError(Code.INVALID_REQUEST, f"Send either a photo or 1 to {MAX_FACES} aligned faces.")
    if query.gate not in committee_pb2.GateKind.values():
        raise ServiceError(Code.INVALID_REQUEST, f"There is no gate number {query.gate}.")
    rate = query.deciding_rate and check_rate(query.deciding_rate)
    if query.faces:
        probes = [read_crop(face) for face in query.faces]
    else:
        faces = faces_in(query.photo, detector)
        probes = [Probe.of_face(face) for face in ([vision.subject(faces)] if claimed_name else faces)]
    return RecognitionRequest(probes, camera, claimed_name, query.gate, caller, query.all_votes, rate)


def read_sample(sample: gallery_pb2.Sample, detector: vision.Detector) -> NewSample:
    if sample.HasField("photo"):
        probe = Probe.of_face(vision.subject(faces_in(sample.photo, detector)))
    else:
        probe = read_crop(sample.face)
    return NewSample.of(probe, sample.source_digest or hashlib.sha256(sample.photo.data or sample.face.image).digest())
