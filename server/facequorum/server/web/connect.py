"""The unary RPCs over Connect and gRPC-Web. Browsers cannot stream requests."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from connectrpc.code import Code
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint
from google.protobuf.json_format import MessageToDict, Parse

from ..errors import ServiceError
from ..gateway.calls import CODE_TRAILER, MAX_MESSAGE, SECONDS_LEFT, Procedure, status_of, too_large
from ..gateway.limits import check_json

Context = RequestContext[Any, Any]


class Connect(ConnectASGIApplication[None]):
    path = "/"

    def __init__(self, procedures: Sequence[Procedure]) -> None:
        self._procedures = {
            f"/{each.rpc.containing_service.full_name}/{each.rpc.name}": each
            for each in procedures
            if not (each.rpc.client_streaming or each.rpc.server_streaming)
        }
        super().__init__(
            service=None,
            endpoints=lambda _: {path: _endpoint(procedure) for path, procedure in self._procedures.items()},
            interceptors=[self],
            read_max_bytes=MAX_MESSAGE,
            compressions=(),  # pictures do not shrink, and would hold up the event loop
            codecs=[_Binary(), _FullJson()],
        )

    async def on_start(self, ctx: Context) -> asyncio.Semaphore:
        """Before a request is read, check its caller's key, and wait if that key has many requests arriving."""
        procedure = self._procedures[f"/{ctx.method.service_name}/{ctx.method.name}"]
        with _as_connect_error(ctx):
            permit = procedure.read_permit(_authorization(ctx))
        await permit.acquire()
        return permit

    async def on_end(self, token: asyncio.Semaphore, ctx: Context, error: Exception | None) -> None:
        token.release()
        is_exhausted = isinstance(error, ConnectError) and error.code == Code.RESOURCE_EXHAUSTED
        if is_exhausted and CODE_TRAILER not in ctx.response_trailers:  # the library's own, for `read_max_bytes`
            with _as_connect_error(ctx):
                raise too_large()


class _Binary:
    """Leaves a request as bytes, for its `Procedure` to check and parse as it does gRPC's."""

    def name(self) -> str:
        return "proto"

    def decode(self, data: bytes | bytearray, message_class: Any) -> Any:
        return bytes(data)

    def encode(self, message: Any) -> bytes:
        return message.SerializeToString()


class _FullJson:
    """Protobuf's JSON with zeros and empty lists written out, so that a page needs no generated code to read it."""

    def name(self) -> str:
        return "json"

    def decode(self, data: bytes | bytearray, message_class: Any) -> Any:
        check_json(data)
        return Parse(bytes(data), message_class(), ignore_unknown_fields=True)

    def encode(self, message: Any) -> bytes:
        return json.dumps(MessageToDict(message, always_print_fields_with_no_presence=True)).encode()


def _endpoint(procedure: Procedure) -> Any:
    async def call(request: Any, ctx: Context) -> Any:
        SECONDS_LEFT.set(None if (left := ctx.timeout_ms) is None else left / 1000)
        with _as_connect_error(ctx):
            return await procedure.unary(request, _authorization(ctx))

    method = MethodInfo(
        name=procedure.rpc.name,
        service_name=procedure.rpc.containing_service.full_name,
        input=procedure.request_type,
        output=procedure.response_type,
        idempotency_level=IdempotencyLevel.UNKNOWN,
        stream_type=StreamType.UNARY,
    )
    return Endpoint.unary(method, call)


def _authorization(ctx: Context) -> str:
    return ctx.request_headers.get("authorization", "")


@contextmanager
def _as_connect_error(ctx: Context) -> Iterator[None]:
    try:
        yield
    except ServiceError as failure:
        ctx.response_trailers[CODE_TRAILER] = failure.code
        raise ConnectError(Code[status_of(failure)], failure.message) from None
