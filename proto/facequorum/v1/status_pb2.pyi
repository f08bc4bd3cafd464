from facequorum.v1 import calibration_pb2 as _calibration_pb2
from facequorum.v1 import committee_pb2 as _committee_pb2
from facequorum.v1 import gallery_pb2 as _gallery_pb2
from facequorum.v1 import keys_pb2 as _keys_pb2
from facequorum.v1 import liveness_pb2 as _liveness_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetStatusRequest(_message.Message):
    __slots__ = ("camera",)
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    camera: str
    def __init__(self, camera: _Optional[str] = ...) -> None: ...

class Replica(_message.Message):
    __slots__ = ("pid", "node")
    PID_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    pid: int
    node: str
    def __init__(self, pid: _Optional[int] = ..., node: _Optional[str] = ...) -> None: ...

class ExpertStatus(_message.Message):
    __slots__ = ("name", "replicas", "trust", "latency")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    TRUST_FIELD_NUMBER: _ClassVar[int]
    LATENCY_FIELD_NUMBER: _ClassVar[int]
    name: str
    replicas: _containers.RepeatedCompositeFieldContainer[Replica]
    trust: float
    latency: float
    def __init__(self, name: _Optional[str] = ..., replicas: _Optional[_Iterable[_Union[Replica, _Mapping]]] = ..., trust: _Optional[float] = ..., latency: _Optional[float] = ...) -> None: ...

class CameraFeedback(_message.Message):
    __slots__ = ("camera", "key_name", "answers", "threshold_offset", "lowered_trust")
    class LoweredTrustEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    KEY_NAME_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_OFFSET_FIELD_NUMBER: _ClassVar[int]
    LOWERED_TRUST_FIELD_NUMBER: _ClassVar[int]
    camera: str
    key_name: str
    answers: int
    threshold_offset: float
    lowered_trust: _containers.ScalarMap[str, float]
    def __init__(self, camera: _Optional[str] = ..., key_name: _Optional[str] = ..., answers: _Optional[int] = ..., threshold_offset: _Optional[float] = ..., lowered_trust: _Optional[_Mapping[str, float]] = ...) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("ready", "people", "experts", "version", "detector", "gate", "identify_false_alarm_rate", "verify_false_alarm_rate", "notes", "calibrations", "role", "key_name", "feedback", "lowest_measured_rate", "findings", "unreviewed_people", "liveness_checks", "key_liveness_mode")
    READY_FIELD_NUMBER: _ClassVar[int]
    PEOPLE_FIELD_NUMBER: _ClassVar[int]
    EXPERTS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    GATE_FIELD_NUMBER: _ClassVar[int]
    IDENTIFY_FALSE_ALARM_RATE_FIELD_NUMBER: _ClassVar[int]
    VERIFY_FALSE_ALARM_RATE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    CALIBRATIONS_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    KEY_NAME_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    LOWEST_MEASURED_RATE_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    UNREVIEWED_PEOPLE_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_CHECKS_FIELD_NUMBER: _ClassVar[int]
    KEY_LIVENESS_MODE_FIELD_NUMBER: _ClassVar[int]
    ready: bool
    people: int
    experts: _containers.RepeatedCompositeFieldContainer[ExpertStatus]
    version: str
    detector: str
    gate: _committee_pb2.GateKind
    identify_false_alarm_rate: float
    verify_false_alarm_rate: float
    notes: _containers.RepeatedScalarFieldContainer[str]
    calibrations: _containers.RepeatedCompositeFieldContainer[_calibration_pb2.Calibration]
    role: _keys_pb2.Role
    key_name: str
    feedback: _containers.RepeatedCompositeFieldContainer[CameraFeedback]
    lowest_measured_rate: float
    findings: _containers.RepeatedCompositeFieldContainer[_gallery_pb2.Finding]
    unreviewed_people: int
    liveness_checks: _containers.RepeatedScalarFieldContainer[str]
    key_liveness_mode: _liveness_pb2.LivenessMode
    def __init__(self, ready: bool = ..., people: _Optional[int] = ..., experts: _Optional[_Iterable[_Union[ExpertStatus, _Mapping]]] = ..., version: _Optional[str] = ..., detector: _Optional[str] = ..., gate: _Optional[_Union[_committee_pb2.GateKind, str]] = ..., identify_false_alarm_rate: _Optional[float] = ..., verify_false_alarm_rate: _Optional[float] = ..., notes: _Optional[_Iterable[str]] = ..., calibrations: _Optional[_Iterable[_Union[_calibration_pb2.Calibration, _Mapping]]] = ..., role: _Optional[_Union[_keys_pb2.Role, str]] = ..., key_name: _Optional[str] = ..., feedback: _Optional[_Iterable[_Union[CameraFeedback, _Mapping]]] = ..., lowest_measured_rate: _Optional[float] = ..., findings: _Optional[_Iterable[_Union[_gallery_pb2.Finding, _Mapping]]] = ..., unreviewed_people: _Optional[int] = ..., liveness_checks: _Optional[_Iterable[str]] = ..., key_liveness_mode: _Optional[_Union[_liveness_pb2.LivenessMode, str]] = ...) -> None: ...
