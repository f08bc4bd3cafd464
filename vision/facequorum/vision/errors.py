"""Why a picture cannot be used."""

from facequorum.common.errors import CodedError


class PictureError(CodedError, ValueError):
    """A picture or a video cannot be used. The message says what to do."""
