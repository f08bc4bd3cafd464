"""Services on a gRPC server. A service has a `descriptor`, and for each RPC a method taking (request, caller)."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from facequorum.vision import PictureError

from ..errors import Refusal
from .access import Access, Caller

log = logging.getLogger(__name__)

MAX_MESSAGE = 48 * 2**20
OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would share the port without a word
    ("grpc.max_receive_message_length", MAX_MESSAGE),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]
_STATUS = {
    "NOT_FOUND": grpc.StatusCode.NOT_FOUND,
    "NAME_TAKEN": grpc.StatusCode.ALREADY_EXISTS,
    "UNAUTHENTICATED": grpc.StatusCode.UNAUTHENTICATED,
    "FORBIDDEN": grpc.StatusCode.PERMISSION_DENIED,
    "OVERLOADED": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "UNAVAILABLE": grpc.StatusCode.UNAVAILABLE,
    "STORAGE": grpc.StatusCode.INTERNAL,
    "INTERNAL": grpc.StatusCode.INTERNAL,
}

Context = grpc.aio.ServicerContext[Any, Any]


def add_services(server: grpc.aio.Server, services: Sequence[Any], access: Access) -> Any:
    """Adds health and reflection too, which need no token. Gives the health servicer."""
    for service in services:
        handlers = {rpc.name: _handler(rpc, getattr(service, rpc.name), access) for rpc in service.descriptor.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.descriptor.full_name, handlers)])
    checker = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    names = [service.descriptor.full_name for service in services]
    reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return checker


def _handler(rpc: MethodDescriptor, method: Any, access: Access) -> "grpc.RpcMethodHandler[Any, Any]":
    """Requests are parsed here, after the token is checked, so that bad bytes get a clear refusal."""
    parse, serialise = GetMessageClass(rpc.input_type).FromString, GetMessageClass(rpc.output_type).SerializeToString

    def authorise(context: Context) -> Caller:
        return access.authorise(str(dict(context.invocation_metadata() or ()).get("authorization", "")), rpc.name)

    async def unary(request: bytes, context: Context) -> Any:
        async with _refusals(context):
            caller = authorise(context)
            return await method(parse(request), caller)

    async def stream(requests: AsyncIterator[bytes], context: Context) -> None:
        async with _refusals(context):
            caller = authorise(context)
            with caller.stream():
                async for response in method((parse(request) async for request in requests), caller):
                    await context.write(response)

    if rpc.client_streaming:
        return grpc.stream_stream_rpc_method_handler(stream, response_serializer=serialise)
    return grpc.unary_unary_rpc_method_handler(unary, response_serializer=serialise)


@asynccontextmanager
async def _refusals(context: Context) -> AsyncIterator[None]:
    try:
        yield
        return
    except (Refusal, PictureError) as error:
        code, message = error.code, error.message
    except DecodeError:
        code, message = "INVALID_REQUEST", "The request is not a valid message of this call's type."
    except Exception:
        log.exception("A call failed")
        code, message = "INTERNAL", "The server failed unexpectedly: see its log."
    await context.abort(_STATUS.get(code, grpc.StatusCode.INVALID_ARGUMENT), message, (("facequorum-code", code),))
