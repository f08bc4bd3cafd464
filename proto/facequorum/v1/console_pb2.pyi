from facequorum.v1 import committee_pb2 as _committee_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CreateSignInLinkRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CreateSignInLinkResponse(_message.Message):
    __slots__ = ("link",)
    LINK_FIELD_NUMBER: _ClassVar[int]
    link: str
    def __init__(self, link: _Optional[str] = ...) -> None: ...

class SignInRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SignInResponse(_message.Message):
    __slots__ = ("token",)
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    token: str
    def __init__(self, token: _Optional[str] = ...) -> None: ...

class SignOutRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SignOutResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetConsoleRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetConsoleResponse(_message.Message):
    __slots__ = ("phone_addresses", "authority_fingerprint", "keeps_pictures")
    PHONE_ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    AUTHORITY_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    KEEPS_PICTURES_FIELD_NUMBER: _ClassVar[int]
    phone_addresses: _containers.RepeatedScalarFieldContainer[str]
    authority_fingerprint: str
    keeps_pictures: bool
    def __init__(self, phone_addresses: _Optional[_Iterable[str]] = ..., authority_fingerprint: _Optional[str] = ..., keeps_pictures: bool = ...) -> None: ...

class DrawQrCodeRequest(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class DrawQrCodeResponse(_message.Message):
    __slots__ = ("image",)
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    image: bytes
    def __init__(self, image: _Optional[bytes] = ...) -> None: ...

class ListDecisionsRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "camera", "unreviewed")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    UNREVIEWED_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    camera: str
    unreviewed: bool
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., camera: _Optional[str] = ..., unreviewed: bool = ...) -> None: ...

class RecentDecision(_message.Message):
    __slots__ = ("decision", "time", "camera", "verification", "reviewed", "true_name", "picture")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    VERIFICATION_FIELD_NUMBER: _ClassVar[int]
    REVIEWED_FIELD_NUMBER: _ClassVar[int]
    TRUE_NAME_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    decision: _committee_pb2.Decision
    time: float
    camera: str
    verification: bool
    reviewed: bool
    true_name: str
    picture: bytes
    def __init__(self, decision: _Optional[_Union[_committee_pb2.Decision, _Mapping]] = ..., time: _Optional[float] = ..., camera: _Optional[str] = ..., verification: bool = ..., reviewed: bool = ..., true_name: _Optional[str] = ..., picture: _Optional[bytes] = ...) -> None: ...

class ListDecisionsResponse(_message.Message):
    __slots__ = ("decisions", "next_page_token")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[RecentDecision]
    next_page_token: str
    def __init__(self, decisions: _Optional[_Iterable[_Union[RecentDecision, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListCamerasRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Standing(_message.Message):
    __slots__ = ("expert", "weight", "trust", "trials", "successes")
    EXPERT_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    TRUST_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    expert: str
    weight: float
    trust: float
    trials: float
    successes: float
    def __init__(self, expert: _Optional[str] = ..., weight: _Optional[float] = ..., trust: _Optional[float] = ..., trials: _Optional[float] = ..., successes: _Optional[float] = ...) -> None: ...

class Camera(_message.Message):
    __slots__ = ("name", "decisions", "last_seen", "feedback", "caution", "standings")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    LAST_SEEN_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    CAUTION_FIELD_NUMBER: _ClassVar[int]
    STANDINGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    decisions: int
    last_seen: float
    feedback: int
    caution: float
    standings: _containers.RepeatedCompositeFieldContainer[Standing]
    def __init__(self, name: _Optional[str] = ..., decisions: _Optional[int] = ..., last_seen: _Optional[float] = ..., feedback: _Optional[int] = ..., caution: _Optional[float] = ..., standings: _Optional[_Iterable[_Union[Standing, _Mapping]]] = ...) -> None: ...

class ListCamerasResponse(_message.Message):
    __slots__ = ("cameras",)
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    cameras: _containers.RepeatedCompositeFieldContainer[Camera]
    def __init__(self, cameras: _Optional[_Iterable[_Union[Camera, _Mapping]]] = ...) -> None: ...

class GetPortraitsRequest(_message.Message):
    __slots__ = ("person_ids",)
    PERSON_IDS_FIELD_NUMBER: _ClassVar[int]
    person_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, person_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class GetPortraitsResponse(_message.Message):
    __slots__ = ("portraits",)
    class PortraitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    PORTRAITS_FIELD_NUMBER: _ClassVar[int]
    portraits: _containers.ScalarMap[str, bytes]
    def __init__(self, portraits: _Optional[_Mapping[str, bytes]] = ...) -> None: ...
