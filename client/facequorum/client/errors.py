"""Everything that the SDK raises."""


class FaceQuorumError(Exception):
    """`code` is one of those in docs/api.md; the message names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


class InvalidInput(FaceQuorumError):
    """The picture, name or request cannot be used. Sending it again will not help."""


class NotFound(FaceQuorumError):
    """There is no such person or decision."""


class AuthError(FaceQuorumError):
    """The token is missing, wrong, or not allowed to do this."""


class Unavailable(FaceQuorumError):
    """The server is down, overloaded or too slow. Trying again later may work."""


_KINDS: dict[str, type[FaceQuorumError]] = {
    "NOT_FOUND": NotFound,
    "UNAUTHENTICATED": AuthError,
    "FORBIDDEN": AuthError,
    "UNAVAILABLE": Unavailable,
    "OVERLOADED": Unavailable,
    "TIMEOUT": Unavailable,
    "STORAGE": FaceQuorumError,
    "INTERNAL": FaceQuorumError,
}


def error_for(code: str, message: str) -> FaceQuorumError:
    return _KINDS.get(code, InvalidInput)(code, message)
