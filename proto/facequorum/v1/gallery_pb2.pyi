from facequorum.v1 import committee_pb2 as _committee_pb2
from facequorum.v1 import face_pb2 as _face_pb2
from facequorum.v1 import liveness_pb2 as _liveness_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FindingKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FINDING_KIND_UNSPECIFIED: _ClassVar[FindingKind]
    FINDING_KIND_SAME_PERSON: _ClassVar[FindingKind]
    FINDING_KIND_STRAY_PHOTOS: _ClassVar[FindingKind]
FINDING_KIND_UNSPECIFIED: FindingKind
FINDING_KIND_SAME_PERSON: FindingKind
FINDING_KIND_STRAY_PHOTOS: FindingKind

class Person(_message.Message):
    __slots__ = ("person_id", "name", "samples", "false_alarm_rate", "consent", "expires")
    PERSON_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    FALSE_ALARM_RATE_FIELD_NUMBER: _ClassVar[int]
    CONSENT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    person_id: str
    name: str
    samples: int
    false_alarm_rate: float
    consent: str
    expires: float
    def __init__(self, person_id: _Optional[str] = ..., name: _Optional[str] = ..., samples: _Optional[int] = ..., false_alarm_rate: _Optional[float] = ..., consent: _Optional[str] = ..., expires: _Optional[float] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ("face", "photo", "source_digest", "face_liveness", "challenge")
    FACE_FIELD_NUMBER: _ClassVar[int]
    PHOTO_FIELD_NUMBER: _ClassVar[int]
    SOURCE_DIGEST_FIELD_NUMBER: _ClassVar[int]
    FACE_LIVENESS_FIELD_NUMBER: _ClassVar[int]
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    face: _face_pb2.FaceCrop
    photo: _face_pb2.Photo
    source_digest: bytes
    face_liveness: _committee_pb2.Liveness
    challenge: _liveness_pb2.ChallengeAnswer
    def __init__(self, face: _Optional[_Union[_face_pb2.FaceCrop, _Mapping]] = ..., photo: _Optional[_Union[_face_pb2.Photo, _Mapping]] = ..., source_digest: _Optional[bytes] = ..., face_liveness: _Optional[_Union[_committee_pb2.Liveness, str]] = ..., challenge: _Optional[_Union[_liveness_pb2.ChallengeAnswer, _Mapping]] = ...) -> None: ...

class EnrollRequest(_message.Message):
    __slots__ = ("name", "samples", "force", "consent", "expires", "liveness_mode")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    CONSENT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_MODE_FIELD_NUMBER: _ClassVar[int]
    name: str
    samples: _containers.RepeatedCompositeFieldContainer[Sample]
    force: bool
    consent: str
    expires: float
    liveness_mode: _liveness_pb2.LivenessMode
    def __init__(self, name: _Optional[str] = ..., samples: _Optional[_Iterable[_Union[Sample, _Mapping]]] = ..., force: bool = ..., consent: _Optional[str] = ..., expires: _Optional[float] = ..., liveness_mode: _Optional[_Union[_liveness_pb2.LivenessMode, str]] = ...) -> None: ...

class SampleResult(_message.Message):
    __slots__ = ("error", "duplicate", "reason", "forceable")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    FORCEABLE_FIELD_NUMBER: _ClassVar[int]
    error: _face_pb2.Error
    duplicate: bool
    reason: _committee_pb2.Reason
    forceable: bool
    def __init__(self, error: _Optional[_Union[_face_pb2.Error, _Mapping]] = ..., duplicate: bool = ..., reason: _Optional[_Union[_committee_pb2.Reason, str]] = ..., forceable: bool = ...) -> None: ...

class EnrollResponse(_message.Message):
    __slots__ = ("results", "person")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    PERSON_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[SampleResult]
    person: Person
    def __init__(self, results: _Optional[_Iterable[_Union[SampleResult, _Mapping]]] = ..., person: _Optional[_Union[Person, _Mapping]] = ...) -> None: ...

class BatchEnrollRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[EnrollRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[EnrollRequest, _Mapping]]] = ...) -> None: ...

class BatchEnrollResponse(_message.Message):
    __slots__ = ("responses",)
    RESPONSES_FIELD_NUMBER: _ClassVar[int]
    responses: _containers.RepeatedCompositeFieldContainer[EnrollResponse]
    def __init__(self, responses: _Optional[_Iterable[_Union[EnrollResponse, _Mapping]]] = ...) -> None: ...

class ListPeopleRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "query")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    query: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., query: _Optional[str] = ...) -> None: ...

class ListPeopleResponse(_message.Message):
    __slots__ = ("people", "next_page_token", "total")
    PEOPLE_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    people: _containers.RepeatedCompositeFieldContainer[Person]
    next_page_token: str
    total: int
    def __init__(self, people: _Optional[_Iterable[_Union[Person, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ...) -> None: ...

class UpdatePersonRequest(_message.Message):
    __slots__ = ("name", "new_name", "false_alarm_rate", "request_id", "consent", "expires")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEW_NAME_FIELD_NUMBER: _ClassVar[int]
    FALSE_ALARM_RATE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CONSENT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    name: str
    new_name: str
    false_alarm_rate: float
    request_id: str
    consent: str
    expires: float
    def __init__(self, name: _Optional[str] = ..., new_name: _Optional[str] = ..., false_alarm_rate: _Optional[float] = ..., request_id: _Optional[str] = ..., consent: _Optional[str] = ..., expires: _Optional[float] = ...) -> None: ...

class UpdatePersonResponse(_message.Message):
    __slots__ = ("person",)
    PERSON_FIELD_NUMBER: _ClassVar[int]
    person: Person
    def __init__(self, person: _Optional[_Union[Person, _Mapping]] = ...) -> None: ...

class ForgetRequest(_message.Message):
    __slots__ = ("name", "request_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    request_id: str
    def __init__(self, name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class ForgetResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExportPersonRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class KeptSample(_message.Message):
    __slots__ = ("image", "size", "source_digest", "time")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_DIGEST_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    image: bytes
    size: float
    source_digest: bytes
    time: float
    def __init__(self, image: _Optional[bytes] = ..., size: _Optional[float] = ..., source_digest: _Optional[bytes] = ..., time: _Optional[float] = ...) -> None: ...

class Sighting(_message.Message):
    __slots__ = ("decision_id", "time", "camera")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    time: float
    camera: str
    def __init__(self, decision_id: _Optional[str] = ..., time: _Optional[float] = ..., camera: _Optional[str] = ...) -> None: ...

class ExportPersonResponse(_message.Message):
    __slots__ = ("person", "samples", "templates", "sightings", "audit", "cameras", "findings")
    class TemplatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    PERSON_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    AUDIT_FIELD_NUMBER: _ClassVar[int]
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    person: Person
    samples: _containers.RepeatedCompositeFieldContainer[KeptSample]
    templates: _containers.ScalarMap[str, bytes]
    sightings: _containers.RepeatedCompositeFieldContainer[Sighting]
    audit: _containers.RepeatedCompositeFieldContainer[AuditEntry]
    cameras: _containers.RepeatedCompositeFieldContainer[KeptCameraData]
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    def __init__(self, person: _Optional[_Union[Person, _Mapping]] = ..., samples: _Optional[_Iterable[_Union[KeptSample, _Mapping]]] = ..., templates: _Optional[_Mapping[str, bytes]] = ..., sightings: _Optional[_Iterable[_Union[Sighting, _Mapping]]] = ..., audit: _Optional[_Iterable[_Union[AuditEntry, _Mapping]]] = ..., cameras: _Optional[_Iterable[_Union[KeptCameraData, _Mapping]]] = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("kind", "name", "other_name", "photos")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OTHER_NAME_FIELD_NUMBER: _ClassVar[int]
    PHOTOS_FIELD_NUMBER: _ClassVar[int]
    kind: FindingKind
    name: str
    other_name: str
    photos: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, kind: _Optional[_Union[FindingKind, str]] = ..., name: _Optional[str] = ..., other_name: _Optional[str] = ..., photos: _Optional[_Iterable[int]] = ...) -> None: ...

class KeptCameraData(_message.Message):
    __slots__ = ("camera", "templates", "faces")
    class TemplatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    FACES_FIELD_NUMBER: _ClassVar[int]
    camera: str
    templates: _containers.ScalarMap[str, bytes]
    faces: _containers.RepeatedCompositeFieldContainer[KeptSample]
    def __init__(self, camera: _Optional[str] = ..., templates: _Optional[_Mapping[str, bytes]] = ..., faces: _Optional[_Iterable[_Union[KeptSample, _Mapping]]] = ...) -> None: ...

class AuditEntry(_message.Message):
    __slots__ = ("time", "actor", "action", "subject")
    TIME_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    time: float
    actor: str
    action: str
    subject: str
    def __init__(self, time: _Optional[float] = ..., actor: _Optional[str] = ..., action: _Optional[str] = ..., subject: _Optional[str] = ...) -> None: ...

class ListAuditRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "subject")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    subject: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., subject: _Optional[str] = ...) -> None: ...

class ListAuditResponse(_message.Message):
    __slots__ = ("entries", "next_page_token")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[AuditEntry]
    next_page_token: str
    def __init__(self, entries: _Optional[_Iterable[_Union[AuditEntry, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
