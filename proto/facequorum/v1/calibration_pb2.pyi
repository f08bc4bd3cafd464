from facequorum.v1 import face_pb2 as _face_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CalibrationState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CALIBRATION_STATE_UNSPECIFIED: _ClassVar[CalibrationState]
    CALIBRATION_STATE_WORKING: _ClassVar[CalibrationState]
    CALIBRATION_STATE_READY: _ClassVar[CalibrationState]
    CALIBRATION_STATE_FAILED: _ClassVar[CalibrationState]
CALIBRATION_STATE_UNSPECIFIED: CalibrationState
CALIBRATION_STATE_WORKING: CalibrationState
CALIBRATION_STATE_READY: CalibrationState
CALIBRATION_STATE_FAILED: CalibrationState

class Domain(_message.Message):
    __slots__ = ("share", "yaw", "pitch", "size", "brightness", "contrast", "blur")
    SHARE_FIELD_NUMBER: _ClassVar[int]
    YAW_FIELD_NUMBER: _ClassVar[int]
    PITCH_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    BRIGHTNESS_FIELD_NUMBER: _ClassVar[int]
    CONTRAST_FIELD_NUMBER: _ClassVar[int]
    BLUR_FIELD_NUMBER: _ClassVar[int]
    share: float
    yaw: float
    pitch: float
    size: float
    brightness: float
    contrast: float
    blur: float
    def __init__(self, share: _Optional[float] = ..., yaw: _Optional[float] = ..., pitch: _Optional[float] = ..., size: _Optional[float] = ..., brightness: _Optional[float] = ..., contrast: _Optional[float] = ..., blur: _Optional[float] = ...) -> None: ...

class Calibration(_message.Message):
    __slots__ = ("camera", "state", "progress", "message", "faces", "created", "domains")
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    FACES_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    DOMAINS_FIELD_NUMBER: _ClassVar[int]
    camera: str
    state: CalibrationState
    progress: float
    message: str
    faces: int
    created: float
    domains: _containers.RepeatedCompositeFieldContainer[Domain]
    def __init__(self, camera: _Optional[str] = ..., state: _Optional[_Union[CalibrationState, str]] = ..., progress: _Optional[float] = ..., message: _Optional[str] = ..., faces: _Optional[int] = ..., created: _Optional[float] = ..., domains: _Optional[_Iterable[_Union[Domain, _Mapping]]] = ...) -> None: ...

class Footage(_message.Message):
    __slots__ = ("face", "photo", "track")
    FACE_FIELD_NUMBER: _ClassVar[int]
    PHOTO_FIELD_NUMBER: _ClassVar[int]
    TRACK_FIELD_NUMBER: _ClassVar[int]
    face: _face_pb2.FaceCrop
    photo: _face_pb2.Photo
    track: int
    def __init__(self, face: _Optional[_Union[_face_pb2.FaceCrop, _Mapping]] = ..., photo: _Optional[_Union[_face_pb2.Photo, _Mapping]] = ..., track: _Optional[int] = ...) -> None: ...

class CalibrateRequest(_message.Message):
    __slots__ = ("camera", "footage")
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    FOOTAGE_FIELD_NUMBER: _ClassVar[int]
    camera: str
    footage: _containers.RepeatedCompositeFieldContainer[Footage]
    def __init__(self, camera: _Optional[str] = ..., footage: _Optional[_Iterable[_Union[Footage, _Mapping]]] = ...) -> None: ...

class CalibrateResponse(_message.Message):
    __slots__ = ("calibration", "enrolled_faces")
    CALIBRATION_FIELD_NUMBER: _ClassVar[int]
    ENROLLED_FACES_FIELD_NUMBER: _ClassVar[int]
    calibration: Calibration
    enrolled_faces: int
    def __init__(self, calibration: _Optional[_Union[Calibration, _Mapping]] = ..., enrolled_faces: _Optional[int] = ...) -> None: ...

class ForgetCalibrationRequest(_message.Message):
    __slots__ = ("camera",)
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    camera: str
    def __init__(self, camera: _Optional[str] = ...) -> None: ...

class ForgetCalibrationResponse(_message.Message):
    __slots__ = ("had_one",)
    HAD_ONE_FIELD_NUMBER: _ClassVar[int]
    had_one: bool
    def __init__(self, had_one: bool = ...) -> None: ...

class GetContactSheetRequest(_message.Message):
    __slots__ = ("name", "camera")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    name: str
    camera: str
    def __init__(self, name: _Optional[str] = ..., camera: _Optional[str] = ...) -> None: ...

class GetContactSheetResponse(_message.Message):
    __slots__ = ("image",)
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    image: bytes
    def __init__(self, image: _Optional[bytes] = ...) -> None: ...
