"""The error that the server raises on purpose."""

from facequorum.common.errors import CodedError


class ServiceError(CodedError):
    """The server cannot do what was asked."""
