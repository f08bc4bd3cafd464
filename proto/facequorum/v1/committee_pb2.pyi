from facequorum.v1 import face_pb2 as _face_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GateKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GATE_KIND_UNSPECIFIED: _ClassVar[GateKind]
    GATE_KIND_NETWORK: _ClassVar[GateKind]
    GATE_KIND_STATIC: _ClassVar[GateKind]
    GATE_KIND_COUNTED: _ClassVar[GateKind]

class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REASON_UNSPECIFIED: _ClassVar[Reason]
    REASON_RECOGNISED: _ClassVar[Reason]
    REASON_UNKNOWN: _ClassVar[Reason]
    REASON_AMBIGUOUS: _ClassVar[Reason]
    REASON_NAME_TAKEN: _ClassVar[Reason]
    REASON_TOO_SMALL: _ClassVar[Reason]
    REASON_TOO_DARK: _ClassVar[Reason]
    REASON_TOO_BLURRED: _ClassVar[Reason]
    REASON_UNCLEAR: _ClassVar[Reason]
    REASON_NO_QUORUM: _ClassVar[Reason]
    REASON_SPOOF: _ClassVar[Reason]
    REASON_NOT_LIVE: _ClassVar[Reason]

class Liveness(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LIVENESS_UNSPECIFIED: _ClassVar[Liveness]
    LIVENESS_NOT_CHECKED: _ClassVar[Liveness]
    LIVENESS_LIVE: _ClassVar[Liveness]
    LIVENESS_SPOOF: _ClassVar[Liveness]
    LIVENESS_UNSURE: _ClassVar[Liveness]
GATE_KIND_UNSPECIFIED: GateKind
GATE_KIND_NETWORK: GateKind
GATE_KIND_STATIC: GateKind
GATE_KIND_COUNTED: GateKind
REASON_UNSPECIFIED: Reason
REASON_RECOGNISED: Reason
REASON_UNKNOWN: Reason
REASON_AMBIGUOUS: Reason
REASON_NAME_TAKEN: Reason
REASON_TOO_SMALL: Reason
REASON_TOO_DARK: Reason
REASON_TOO_BLURRED: Reason
REASON_UNCLEAR: Reason
REASON_NO_QUORUM: Reason
REASON_SPOOF: Reason
REASON_NOT_LIVE: Reason
LIVENESS_UNSPECIFIED: Liveness
LIVENESS_NOT_CHECKED: Liveness
LIVENESS_LIVE: Liveness
LIVENESS_SPOOF: Liveness
LIVENESS_UNSURE: Liveness

class Gate(_message.Message):
    __slots__ = ("version", "experts", "hidden", "output")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    EXPERTS_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    version: str
    experts: _containers.RepeatedScalarFieldContainer[str]
    hidden: Layer
    output: Layer
    def __init__(self, version: _Optional[str] = ..., experts: _Optional[_Iterable[str]] = ..., hidden: _Optional[_Union[Layer, _Mapping]] = ..., output: _Optional[_Union[Layer, _Mapping]] = ...) -> None: ...

class Layer(_message.Message):
    __slots__ = ("weights", "biases")
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    BIASES_FIELD_NUMBER: _ClassVar[int]
    weights: _containers.RepeatedScalarFieldContainer[float]
    biases: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, weights: _Optional[_Iterable[float]] = ..., biases: _Optional[_Iterable[float]] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("person_id", "name", "false_alarm_rate", "score")
    PERSON_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    FALSE_ALARM_RATE_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    person_id: str
    name: str
    false_alarm_rate: float
    score: float
    def __init__(self, person_id: _Optional[str] = ..., name: _Optional[str] = ..., false_alarm_rate: _Optional[float] = ..., score: _Optional[float] = ...) -> None: ...

class Ballot(_message.Message):
    __slots__ = ("expert", "scores", "result", "confidence")
    EXPERT_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    expert: str
    scores: _containers.RepeatedScalarFieldContainer[float]
    result: int
    confidence: float
    def __init__(self, expert: _Optional[str] = ..., scores: _Optional[_Iterable[float]] = ..., result: _Optional[int] = ..., confidence: _Optional[float] = ...) -> None: ...

class Poll(_message.Message):
    __slots__ = ("decision_id", "box", "conditions", "candidates", "ballots", "veto", "claim", "liveness")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CONDITIONS_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    BALLOTS_FIELD_NUMBER: _ClassVar[int]
    VETO_FIELD_NUMBER: _ClassVar[int]
    CLAIM_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    box: _face_pb2.Box
    conditions: _containers.RepeatedScalarFieldContainer[float]
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    ballots: _containers.RepeatedCompositeFieldContainer[Ballot]
    veto: Reason
    claim: int
    liveness: Liveness
    def __init__(self, decision_id: _Optional[str] = ..., box: _Optional[_Union[_face_pb2.Box, _Mapping]] = ..., conditions: _Optional[_Iterable[float]] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., ballots: _Optional[_Iterable[_Union[Ballot, _Mapping]]] = ..., veto: _Optional[_Union[Reason, str]] = ..., claim: _Optional[int] = ..., liveness: _Optional[_Union[Liveness, str]] = ...) -> None: ...

class Terms(_message.Message):
    __slots__ = ("gate", "gate_version", "weights", "location", "decade", "false_alarm_rate", "missing_experts", "lowest_measured_rate")
    GATE_FIELD_NUMBER: _ClassVar[int]
    GATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    DECADE_FIELD_NUMBER: _ClassVar[int]
    FALSE_ALARM_RATE_FIELD_NUMBER: _ClassVar[int]
    MISSING_EXPERTS_FIELD_NUMBER: _ClassVar[int]
    LOWEST_MEASURED_RATE_FIELD_NUMBER: _ClassVar[int]
    gate: GateKind
    gate_version: str
    weights: _containers.RepeatedScalarFieldContainer[float]
    location: float
    decade: float
    false_alarm_rate: float
    missing_experts: _containers.RepeatedScalarFieldContainer[str]
    lowest_measured_rate: float
    def __init__(self, gate: _Optional[_Union[GateKind, str]] = ..., gate_version: _Optional[str] = ..., weights: _Optional[_Iterable[float]] = ..., location: _Optional[float] = ..., decade: _Optional[float] = ..., false_alarm_rate: _Optional[float] = ..., missing_experts: _Optional[_Iterable[str]] = ..., lowest_measured_rate: _Optional[float] = ...) -> None: ...

class Vote(_message.Message):
    __slots__ = ("expert", "choice", "confidence", "weight")
    EXPERT_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    expert: str
    choice: Candidate
    confidence: float
    weight: float
    def __init__(self, expert: _Optional[str] = ..., choice: _Optional[_Union[Candidate, _Mapping]] = ..., confidence: _Optional[float] = ..., weight: _Optional[float] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("decision_id", "box", "person", "reason", "candidates", "threshold", "votes", "liveness", "missing_experts", "extrapolated")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    PERSON_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_FIELD_NUMBER: _ClassVar[int]
    MISSING_EXPERTS_FIELD_NUMBER: _ClassVar[int]
    EXTRAPOLATED_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    box: _face_pb2.Box
    person: Candidate
    reason: Reason
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    threshold: float
    votes: _containers.RepeatedCompositeFieldContainer[Vote]
    liveness: Liveness
    missing_experts: _containers.RepeatedScalarFieldContainer[str]
    extrapolated: bool
    def __init__(self, decision_id: _Optional[str] = ..., box: _Optional[_Union[_face_pb2.Box, _Mapping]] = ..., person: _Optional[_Union[Candidate, _Mapping]] = ..., reason: _Optional[_Union[Reason, str]] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., threshold: _Optional[float] = ..., votes: _Optional[_Iterable[_Union[Vote, _Mapping]]] = ..., liveness: _Optional[_Union[Liveness, str]] = ..., missing_experts: _Optional[_Iterable[str]] = ..., extrapolated: bool = ...) -> None: ...
