"""What a call goes through on every transport: the token's check, the limits, its handler, and error reporting.

A service has a `descriptor`, and for each RPC a method taking (request, caller).
"""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from facequorum.common.errors import Code, CodedError

from .. import metrics
from ..errors import ServiceError
from .access import Access, Caller
from .limits import check_binary

log = logging.getLogger(__name__)

MAX_MESSAGE = 48 * 2**20
CODE_TRAILER = "facequorum-code"
SECONDS_LEFT = ContextVar[float | None]("seconds_left", default=None)
"""The time left to the running call's deadline when it arrived. The transport sets it, if the call has one."""
_STATUS: dict[str, str] = {
    Code.NOT_FOUND: "NOT_FOUND",
    Code.NAME_TAKEN: "ALREADY_EXISTS",
    Code.UNAUTHENTICATED: "UNAUTHENTICATED",
    Code.FORBIDDEN: "PERMISSION_DENIED",
    Code.OVERLOADED: "RESOURCE_EXHAUSTED",
    Code.UNAVAILABLE: "UNAVAILABLE",
    Code.STORAGE: "INTERNAL",
    Code.INTERNAL: "INTERNAL",
}


def too_large() -> ServiceError:
    return ServiceError(
        Code.PICTURE_TOO_LARGE, f"A request may have at most {MAX_MESSAGE >> 20} MiB: send fewer or smaller pictures."
    )


def status_of(failure: ServiceError) -> str:
    """The name that gRPC and Connect both give to its status."""
    return _STATUS.get(failure.code, "INVALID_ARGUMENT")


class Procedure:
    """One RPC. It fails only with a `ServiceError`.

    A request may come as bytes. They are parsed after the token is checked, so that bad ones get a clear refusal.
    """

    def __init__(self, rpc: MethodDescriptor, method: Any, access: Access) -> None:
        self.rpc, self._method, self._access = rpc, method, access
        self.request_type, self.response_type = GetMessageClass(rpc.input_type), GetMessageClass(rpc.output_type)
        self._limits, self._seconds = access.limits, metrics.CALL_SECONDS.labels(rpc.name)

    def authorise(self, authorization: str) -> Caller:
        try:
            return self._access.authorise(authorization, self.rpc.name)
        except ServiceError as failure:
            metrics.REFUSALS.labels(self.rpc.name, failure.code).inc()
            raise

    def read_permit(self, authorization: str) -> asyncio.Semaphore:
        """Hold it while a request comes in. A caller with no right to the call is refused before anything is read."""
        return self._limits.accounts[self.authorise(authorization).key.id].reading

    async def unary(self, request: Any, authorization: str) -> Any:
        caller = self.authorise(authorization)
        with _as_service_error(self.rpc.name), self._admitted(request, caller) as parsed:
            return await self._method(parsed, caller)

    async def stream(
        self, requests: AsyncIterator[Any], authorization: str, write: Callable[[Any], Awaitable[None]]
    ) -> None:
        """Each request counts as a call, until the next is asked for."""
        caller = self.authorise(authorization)

        async def admitted() -> AsyncGenerator[Any]:
            async for request in requests:
                with self._admitted(request, caller) as parsed:
                    yield parsed

        with _as_service_error(self.rpc.name), self._limits.stream(caller.key.id), caller.stream():
            async with aclosing(admitted()) as parsed:
                async for response in self._method(parsed, caller):
                    await write(response)

    @contextmanager
    def _admitted(self, request: Any, caller: Caller) -> Iterator[Any]:
        size, started = len(request) if isinstance(request, bytes) else request.ByteSize(), time.perf_counter()
        if size > MAX_MESSAGE:
            raise too_large()
        self._limits.admit(caller.key.id, size)
        try:
            if isinstance(request, bytes):
                check_binary(request, self.rpc.input_type)
                request = self.request_type.FromString(request)
            yield request
            self._seconds.observe(time.perf_counter() - started)
        finally:
            self._limits.release(caller.key.id, size)


def procedures(services: Iterable[Any], access: Access) -> list[Procedure]:
    return [Procedure(rpc, getattr(each, rpc.name), access) for each in services for rpc in each.descriptor.methods]


@contextmanager
def _as_service_error(rpc: str) -> Iterator[None]:
    try:
        yield
        return
    except CodedError as error:
        code, message = error.code, error.message
    except DecodeError:
        code, message = Code.INVALID_REQUEST, "The request is not a valid message of this call's type."
    except Exception:
        log.exception("A call failed", extra={"rpc": rpc})
        code, message = Code.INTERNAL, "The server failed unexpectedly: see its log."
    metrics.REFUSALS.labels(rpc, code).inc()
    raise ServiceError(code, message) from None
