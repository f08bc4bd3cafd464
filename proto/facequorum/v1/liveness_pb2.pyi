from facequorum.v1 import face_pb2 as _face_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LivenessMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LIVENESS_MODE_UNSPECIFIED: _ClassVar[LivenessMode]
    LIVENESS_MODE_OFF: _ClassVar[LivenessMode]
    LIVENESS_MODE_REPORT: _ClassVar[LivenessMode]
    LIVENESS_MODE_REFUSE: _ClassVar[LivenessMode]
    LIVENESS_MODE_REQUIRE: _ClassVar[LivenessMode]

class Turn(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TURN_UNSPECIFIED: _ClassVar[Turn]
    TURN_LEFT: _ClassVar[Turn]
    TURN_RIGHT: _ClassVar[Turn]
    TURN_FRONT: _ClassVar[Turn]
LIVENESS_MODE_UNSPECIFIED: LivenessMode
LIVENESS_MODE_OFF: LivenessMode
LIVENESS_MODE_REPORT: LivenessMode
LIVENESS_MODE_REFUSE: LivenessMode
LIVENESS_MODE_REQUIRE: LivenessMode
TURN_UNSPECIFIED: Turn
TURN_LEFT: Turn
TURN_RIGHT: Turn
TURN_FRONT: Turn

class LivenessNetwork(_message.Message):
    __slots__ = ("model", "context")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    model: bytes
    context: float
    def __init__(self, model: _Optional[bytes] = ..., context: _Optional[float] = ...) -> None: ...

class ChallengeAnswer(_message.Message):
    __slots__ = ("challenge_id", "photos")
    CHALLENGE_ID_FIELD_NUMBER: _ClassVar[int]
    PHOTOS_FIELD_NUMBER: _ClassVar[int]
    challenge_id: str
    photos: _containers.RepeatedCompositeFieldContainer[_face_pb2.Photo]
    def __init__(self, challenge_id: _Optional[str] = ..., photos: _Optional[_Iterable[_Union[_face_pb2.Photo, _Mapping]]] = ...) -> None: ...
