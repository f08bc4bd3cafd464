"""Everything that the SDK raises."""

from facequorum.common.errors import Code, CodedError


class FaceQuorumError(CodedError):
    """`code` is one of those in docs/reference/api.md, and `message` names the cause."""


class InvalidInput(FaceQuorumError):
    """The picture, name or request cannot be used. Sending it again will not help."""


class NotFound(FaceQuorumError):
    """There is no such person or decision."""


class AuthError(FaceQuorumError):
    """The token is missing, wrong, or not allowed to do this."""


class Unavailable(FaceQuorumError):
    """The server is down, overloaded or too slow. Trying again later may work."""


_KINDS: dict[str, type[FaceQuorumError]] = {
    Code.NOT_FOUND: NotFound,
    Code.UNAUTHENTICATED: AuthError,
    Code.FORBIDDEN: AuthError,
    Code.UNAVAILABLE: Unavailable,
    Code.OVERLOADED: Unavailable,
    Code.TIMEOUT: Unavailable,
    Code.STORAGE: FaceQuorumError,
    Code.INTERNAL: FaceQuorumError,
}


def error_for(code: str, message: str) -> FaceQuorumError:
    return _KINDS.get(code, InvalidInput)(code, message)
