"""The one error that the server raises on purpose."""


class Refusal(Exception):
    """`code` is one of those in docs/api.md; the message names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message
