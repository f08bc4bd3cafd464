"""Why a picture cannot be used."""


class PictureError(ValueError):
    """`code` is one of the picture codes in docs/api.md; the message says what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message
