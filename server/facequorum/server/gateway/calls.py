"""What a call goes through on every transport: the token's check, its handler, and one kind of failure.

A service has a `descriptor`, and for each RPC a method taking (request, caller).
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from facequorum.vision import PictureError

from ..errors import Refusal
from .access import Access, Caller

log = logging.getLogger(__name__)

MAX_MESSAGE = 48 * 2**20
CODE_TRAILER = "facequorum-code"
_STATUS = {
    "NOT_FOUND": "NOT_FOUND",
    "NAME_TAKEN": "ALREADY_EXISTS",
    "UNAUTHENTICATED": "UNAUTHENTICATED",
    "FORBIDDEN": "PERMISSION_DENIED",
    "OVERLOADED": "RESOURCE_EXHAUSTED",
    "UNAVAILABLE": "UNAVAILABLE",
    "STORAGE": "INTERNAL",
    "INTERNAL": "INTERNAL",
}


def status_of(refusal: Refusal) -> str:
    """The name that gRPC and Connect both give to its status."""
    return _STATUS.get(refusal.code, "INVALID_ARGUMENT")


class Procedure:
    """One RPC. It fails only with a Refusal.

    A request may come as bytes. They are parsed after the token is checked, so that bad ones get a clear refusal.
    """

    def __init__(self, rpc: MethodDescriptor, method: Any, access: Access) -> None:
        self.rpc, self._method, self._access = rpc, method, access
        self.request_type, self.response_type = GetMessageClass(rpc.input_type), GetMessageClass(rpc.output_type)

    def authorise(self, authorization: str) -> Caller:
        return self._access.authorise(authorization, self.rpc.name)

    async def unary(self, request: Any, authorization: str) -> Any:
        with _refusing():
            caller = self.authorise(authorization)
            return await self._method(self._parsed(request), caller)

    async def stream(
        self, requests: AsyncIterator[Any], authorization: str, write: Callable[[Any], Awaitable[None]]
    ) -> None:
        with _refusing():
            caller = self.authorise(authorization)
            with caller.stream():
                async for response in self._method((self._parsed(request) async for request in requests), caller):
                    await write(response)

    def _parsed(self, request: Any) -> Any:
        return self.request_type.FromString(request) if isinstance(request, bytes) else request


def procedures(services: Iterable[Any], access: Access) -> list[Procedure]:
    return [Procedure(rpc, getattr(each, rpc.name), access) for each in services for rpc in each.descriptor.methods]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except PictureError as error:
        raise Refusal(error.code, error.message) from None
    except DecodeError:
        raise Refusal("INVALID_REQUEST", "The request is not a valid message of this call's type.") from None
    except Exception:
        log.exception("A call failed")
        raise Refusal("INTERNAL", "The server failed unexpectedly: see its log.") from None
