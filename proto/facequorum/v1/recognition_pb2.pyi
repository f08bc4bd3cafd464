from facequorum.v1 import committee_pb2 as _committee_pb2
from facequorum.v1 import face_pb2 as _face_pb2
from facequorum.v1 import liveness_pb2 as _liveness_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Query(_message.Message):
    __slots__ = ("faces", "photo", "camera", "claimed_name", "gate", "all_votes", "deciding_rate", "liveness_mode", "face_liveness", "challenge")
    FACES_FIELD_NUMBER: _ClassVar[int]
    PHOTO_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    CLAIMED_NAME_FIELD_NUMBER: _ClassVar[int]
    GATE_FIELD_NUMBER: _ClassVar[int]
    ALL_VOTES_FIELD_NUMBER: _ClassVar[int]
    DECIDING_RATE_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_MODE_FIELD_NUMBER: _ClassVar[int]
    FACE_LIVENESS_FIELD_NUMBER: _ClassVar[int]
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    faces: _containers.RepeatedCompositeFieldContainer[_face_pb2.FaceCrop]
    photo: _face_pb2.Photo
    camera: str
    claimed_name: str
    gate: _committee_pb2.GateKind
    all_votes: bool
    deciding_rate: float
    liveness_mode: _liveness_pb2.LivenessMode
    face_liveness: _containers.RepeatedScalarFieldContainer[_committee_pb2.Liveness]
    challenge: _liveness_pb2.ChallengeAnswer
    def __init__(self, faces: _Optional[_Iterable[_Union[_face_pb2.FaceCrop, _Mapping]]] = ..., photo: _Optional[_Union[_face_pb2.Photo, _Mapping]] = ..., camera: _Optional[str] = ..., claimed_name: _Optional[str] = ..., gate: _Optional[_Union[_committee_pb2.GateKind, str]] = ..., all_votes: bool = ..., deciding_rate: _Optional[float] = ..., liveness_mode: _Optional[_Union[_liveness_pb2.LivenessMode, str]] = ..., face_liveness: _Optional[_Iterable[_Union[_committee_pb2.Liveness, str]]] = ..., challenge: _Optional[_Union[_liveness_pb2.ChallengeAnswer, _Mapping]] = ...) -> None: ...

class VoteRequest(_message.Message):
    __slots__ = ("query",)
    QUERY_FIELD_NUMBER: _ClassVar[int]
    query: Query
    def __init__(self, query: _Optional[_Union[Query, _Mapping]] = ...) -> None: ...

class VoteResponse(_message.Message):
    __slots__ = ("polls", "terms")
    POLLS_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    polls: _containers.RepeatedCompositeFieldContainer[_committee_pb2.Poll]
    terms: _committee_pb2.Terms
    def __init__(self, polls: _Optional[_Iterable[_Union[_committee_pb2.Poll, _Mapping]]] = ..., terms: _Optional[_Union[_committee_pb2.Terms, _Mapping]] = ...) -> None: ...

class StreamVotesRequest(_message.Message):
    __slots__ = ("query",)
    QUERY_FIELD_NUMBER: _ClassVar[int]
    query: Query
    def __init__(self, query: _Optional[_Union[Query, _Mapping]] = ...) -> None: ...

class StreamVotesResponse(_message.Message):
    __slots__ = ("votes", "error")
    VOTES_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    votes: VoteResponse
    error: _face_pb2.Error
    def __init__(self, votes: _Optional[_Union[VoteResponse, _Mapping]] = ..., error: _Optional[_Union[_face_pb2.Error, _Mapping]] = ...) -> None: ...

class BatchVoteRequest(_message.Message):
    __slots__ = ("queries",)
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    def __init__(self, queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ...) -> None: ...

class BatchVoteResponse(_message.Message):
    __slots__ = ("answers",)
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[StreamVotesResponse]
    def __init__(self, answers: _Optional[_Iterable[_Union[StreamVotesResponse, _Mapping]]] = ...) -> None: ...

class DecideRequest(_message.Message):
    __slots__ = ("query",)
    QUERY_FIELD_NUMBER: _ClassVar[int]
    query: Query
    def __init__(self, query: _Optional[_Union[Query, _Mapping]] = ...) -> None: ...

class DecideResponse(_message.Message):
    __slots__ = ("decisions",)
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[_committee_pb2.Decision]
    def __init__(self, decisions: _Optional[_Iterable[_Union[_committee_pb2.Decision, _Mapping]]] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("decision_id", "person_id")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    PERSON_ID_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    person_id: str
    def __init__(self, decision_id: _Optional[str] = ..., person_id: _Optional[str] = ...) -> None: ...

class ReportRequest(_message.Message):
    __slots__ = ("outcomes",)
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    outcomes: _containers.RepeatedCompositeFieldContainer[Outcome]
    def __init__(self, outcomes: _Optional[_Iterable[_Union[Outcome, _Mapping]]] = ...) -> None: ...

class ReportResponse(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class FeedbackRequest(_message.Message):
    __slots__ = ("decision_id", "name", "stranger")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STRANGER_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    name: str
    stranger: bool
    def __init__(self, decision_id: _Optional[str] = ..., name: _Optional[str] = ..., stranger: bool = ...) -> None: ...

class FeedbackResponse(_message.Message):
    __slots__ = ("camera", "trust")
    class TrustEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    TRUST_FIELD_NUMBER: _ClassVar[int]
    camera: str
    trust: _containers.ScalarMap[str, float]
    def __init__(self, camera: _Optional[str] = ..., trust: _Optional[_Mapping[str, float]] = ...) -> None: ...

class ResetFeedbackRequest(_message.Message):
    __slots__ = ("camera",)
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    camera: str
    def __init__(self, camera: _Optional[str] = ...) -> None: ...

class ResetFeedbackResponse(_message.Message):
    __slots__ = ("answers",)
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: int
    def __init__(self, answers: _Optional[int] = ...) -> None: ...

class GetGateRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetGateResponse(_message.Message):
    __slots__ = ("gate",)
    GATE_FIELD_NUMBER: _ClassVar[int]
    gate: _committee_pb2.Gate
    def __init__(self, gate: _Optional[_Union[_committee_pb2.Gate, _Mapping]] = ...) -> None: ...

class GetDetectorRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetDetectorResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: bytes
    def __init__(self, model: _Optional[bytes] = ...) -> None: ...

class GetLivenessRequest(_message.Message):
    __slots__ = ("with_networks",)
    WITH_NETWORKS_FIELD_NUMBER: _ClassVar[int]
    with_networks: bool
    def __init__(self, with_networks: bool = ...) -> None: ...

class GetLivenessResponse(_message.Message):
    __slots__ = ("key_mode", "version", "networks")
    KEY_MODE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    NETWORKS_FIELD_NUMBER: _ClassVar[int]
    key_mode: _liveness_pb2.LivenessMode
    version: str
    networks: _containers.RepeatedCompositeFieldContainer[_liveness_pb2.LivenessNetwork]
    def __init__(self, key_mode: _Optional[_Union[_liveness_pb2.LivenessMode, str]] = ..., version: _Optional[str] = ..., networks: _Optional[_Iterable[_Union[_liveness_pb2.LivenessNetwork, _Mapping]]] = ...) -> None: ...

class StartChallengeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StartChallengeResponse(_message.Message):
    __slots__ = ("challenge_id", "turns")
    CHALLENGE_ID_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    challenge_id: str
    turns: _containers.RepeatedScalarFieldContainer[_liveness_pb2.Turn]
    def __init__(self, challenge_id: _Optional[str] = ..., turns: _Optional[_Iterable[_Union[_liveness_pb2.Turn, str]]] = ...) -> None: ...
