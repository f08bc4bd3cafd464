"""The unary RPCs over Connect and gRPC-Web. Browsers cannot stream requests."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from connectrpc.code import Code
from connectrpc.compat import google_protobuf_binary_codec, google_protobuf_json_codec
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint
from google.protobuf.json_format import MessageToDict

from ..errors import Refusal
from ..gateway.calls import CODE_TRAILER, MAX_MESSAGE, Procedure, status_of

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
            codecs=[google_protobuf_binary_codec(), _FullJson()],
        )

    async def on_start(self, ctx: Context) -> None:
        """A caller with no right to the call is refused before their request is read."""
        with _as_connect_error(ctx):
            self._procedures[f"/{ctx.method.service_name}/{ctx.method.name}"].authorise(_authorization(ctx))

    async def on_end(self, token: None, ctx: Context, error: Exception | None) -> None:
        pass


class _FullJson:
    """Protobuf's JSON with zeros and empty lists written out, so that a page needs no generated code to read it."""

    name, decode = google_protobuf_json_codec().name, google_protobuf_json_codec().decode

    def encode(self, message: Any) -> bytes:
        return json.dumps(MessageToDict(message, always_print_fields_with_no_presence=True)).encode()


def _endpoint(procedure: Procedure) -> Any:
    async def call(request: Any, ctx: Context) -> Any:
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
    except Refusal as refusal:
        ctx.response_trailers[CODE_TRAILER] = refusal.code
        raise ConnectError(Code[status_of(refusal)], refusal.message) from None
