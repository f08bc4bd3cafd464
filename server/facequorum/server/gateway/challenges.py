"""Challenges: issuing one, and reading its answer."""

import hashlib
from dataclasses import replace

from facequorum import vision
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2, face_pb2, liveness_pb2, recognition_pb2
from facequorum.vision.liveness.checks import Liveness, answer_for

from ..engine import Engine
from ..errors import ServiceError
from ..models.provider import ModelProvider
from ..recognition.challenge import STEPS, check_answer, failure, pick_turns
from ..recognition.requests import Probe
from ..recognition.validation import check_id
from ..search.cascade import has_pretrained
from ..store import ChallengeStore
from .photos import opened


class Challenges:
    """Both methods block."""

    def __init__(self, engine: Engine, models: ModelProvider) -> None:
        self._engine, self._models, self._store = engine, models, ChallengeStore(engine.database)

    def start(self, key_id: str) -> recognition_pb2.StartChallengeResponse:
        response = recognition_pb2.StartChallengeResponse(turns=map(liveness_pb2.Turn.Name, pick_turns()))
        response.challenge_id = self._store.add(key_id, list(response.turns))
        return response

    def read_answer(self, frontal: face_pb2.Photo, answer: liveness_pb2.ChallengeAnswer, key_id: str) -> Probe:
        """The frontal photo's subject, if the answer is right. They are live unless the other checks find a spoof."""
        if not frontal.data or len(answer.photos) != STEPS:
            message = f"A challenge's answer needs a frontal photo, and one for each of its {STEPS} turns."
            raise ServiceError(Code.INVALID_REQUEST, message)
        if not (turns := self._store.take(check_id(answer.challenge_id), key_id)):
            raise failure("This challenge has been answered already, or has run out: start another.")
        photos = [frontal, *answer.photos]
        probes, scores = zip(*map(self._read, photos), strict=True)
        has_embedder = has_pretrained(self._engine.gallery.snapshot.index.experts)
        check_answer(turns, [probe.portrait for probe in probes], self._engine.cross_scores, has_embedder)
        if not self._store.use_photos([hashlib.sha256(photo.data).digest() for photo in photos]):
            raise failure("These photos have answered an earlier challenge: take new ones.")
        liveness = committee_pb2.LIVENESS_SPOOF if answer_for(scores) == Liveness.SPOOF else committee_pb2.LIVENESS_LIVE
        return replace(probes[0], liveness=liveness, liveness_mode=liveness_pb2.LIVENESS_MODE_REQUIRE)

    def _read(self, photo: face_pb2.Photo) -> tuple[Probe, float]:
        with opened(photo, self._models.detector) as (picture, faces):
            face = vision.subject(faces)
            return Probe.of_face(face), self._models.liveness.score(picture, face)
