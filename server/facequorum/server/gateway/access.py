"""Who is calling, and what they may do."""

import secrets
from dataclasses import dataclass

from ..errors import Refusal


@dataclass(frozen=True)
class Caller:
    id: str


class Access:
    def __init__(self, admin_token: str) -> None:
        self._admin_token = admin_token.encode()

    def caller(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise Refusal("UNAUTHENTICATED", "This call needs a token, as `authorization: Bearer TOKEN`.")
        if not secrets.compare_digest(token.encode(), self._admin_token):
            raise Refusal("UNAUTHENTICATED", "The server does not accept this token.")
        return Caller("admin")
