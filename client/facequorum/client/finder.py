"""Pictures to the aligned faces that the server is sent."""

import hashlib
from dataclasses import dataclass

from facequorum import vision
from facequorum.v1 import face_pb2, gallery_pb2, recognition_pb2
from facequorum.vision import PictureSource
from facequorum.vision.pictures import content

from .errors import FaceQuorumError, InvalidInput, error_for
from .liveness import LivenessPolicy


@dataclass(frozen=True)
class FaceFinder:
    """Liveness is judged here, since a crop lacks the face's surroundings."""

    detector: vision.Detector
    cropped: bool
    liveness: LivenessPolicy

    def query(self, source: PictureSource, asking: recognition_pb2.Query) -> recognition_pb2.Query:
        """`asking` with the picture's faces or, if it claims a name, with the picture's subject."""
        picture, claims = vision.load(source), bool(asking.claimed_name)
        faces = vision.find_faces(picture, self.detector, self.cropped)
        query = recognition_pb2.Query(liveness_mode=self.liveness.mode)
        query.MergeFrom(asking)
        for face in [vision.subject(faces)] if claims else faces:
            query.faces.append(face_crop(face, lossless=claims))
            query.face_liveness.append(self.liveness.judge(picture, face))
        return query

    def query_or_error(
        self, source: PictureSource, asking: recognition_pb2.Query
    ) -> recognition_pb2.Query | InvalidInput:
        try:
            return self.query(source, asking)
        except vision.PictureError as error:
            return InvalidInput(error.code, error.message)

    def sample(self, source: PictureSource) -> gallery_pb2.Sample | FaceQuorumError:
        try:
            picture = vision.load(read := content(source))
            face = vision.subject(vision.find_faces(picture, self.detector, self.cropped))
        except vision.PictureError as error:
            return error_for(error.code, error.message)
        digest = hashlib.sha256(read).digest() if isinstance(read, bytes) else b""
        liveness = self.liveness.judge(picture, face)
        return gallery_pb2.Sample(face=face_crop(face), source_digest=digest, face_liveness=liveness)


def face_crop(face: vision.Face, lossless: bool = True) -> face_pb2.FaceCrop:
    image = vision.encode_crop(face.crop, lossless)
    return face_pb2.FaceCrop(image=image, size=face.size, box=face_pb2.Box(**face.box._asdict()))
