"""The error codes, and the exception that carries one."""

from enum import StrEnum


class Code(StrEnum):
    """docs/reference/api.md gives the cause of each."""

    UNREADABLE_PICTURE = "UNREADABLE_PICTURE"
    UNREADABLE_VIDEO = "UNREADABLE_VIDEO"
    PICTURE_TOO_LARGE = "PICTURE_TOO_LARGE"
    NO_FACE = "NO_FACE"
    SEVERAL_FACES = "SEVERAL_FACES"
    INVALID_REQUEST = "INVALID_REQUEST"
    POOR_FACE = "POOR_FACE"
    NOT_LIVE = "NOT_LIVE"
    CHALLENGE_FAILED = "CHALLENGE_FAILED"
    NO_LIVENESS_CHECK = "NO_LIVENESS_CHECK"
    ALREADY_ENROLLED = "ALREADY_ENROLLED"
    DIFFERENT_PERSON = "DIFFERENT_PERSON"
    MIXED_PEOPLE = "MIXED_PEOPLE"
    TOO_MANY_SAMPLES = "TOO_MANY_SAMPLES"
    TOO_FEW_FACES = "TOO_FEW_FACES"
    CALIBRATION_FAILED = "CALIBRATION_FAILED"
    NAME_TAKEN = "NAME_TAKEN"
    NOT_FOUND = "NOT_FOUND"
    UNAUTHENTICATED = "UNAUTHENTICATED"
    FORBIDDEN = "FORBIDDEN"
    OVERLOADED = "OVERLOADED"
    UNAVAILABLE = "UNAVAILABLE"
    TIMEOUT = "TIMEOUT"
    STORAGE = "STORAGE"
    INTERNAL = "INTERNAL"


class CodedError(Exception):
    """An error that is raised on purpose. Programs match on `code`, and `message` tells a person the cause."""

    def __init__(self, code: str, message: str) -> None:
        self.code, self.message = str(code), message
        super().__init__(self.code, message)

    def __str__(self) -> str:
        return self.message
