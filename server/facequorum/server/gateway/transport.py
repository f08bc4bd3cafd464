"""The services on a gRPC server."""

from collections.abc import AsyncIterator, Awaitable, Sequence
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from facequorum.common.errors import Code

from ..errors import ServiceError
from .access import Access
from .calls import CODE_TRAILER, MAX_MESSAGE, SECONDS_LEFT, Procedure, procedures, status_of

OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would share the port with no error
    # Past this, gRPC ends the call with its own status, and no code of ours. Up to it, we give PICTURE_TOO_LARGE.
    ("grpc.max_receive_message_length", 2 * MAX_MESSAGE),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]

Context = grpc.aio.ServicerContext[Any, Any]


def add_services(server: grpc.aio.Server, services: Sequence[Any], access: Access) -> Any:
    """Adds health and reflection too, which need no token. Gives the health servicer."""
    for service in services:
        handlers = {procedure.rpc.name: _handler(procedure) for procedure in procedures([service], access)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.descriptor.full_name, handlers)])
    checker = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    names = [service.descriptor.full_name for service in services]
    reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return checker


def _handler(procedure: Procedure) -> "grpc.RpcMethodHandler[Any, Any]":
    async def answer(context: Context) -> Any:
        authorization = _authorization(context)
        async with procedure.read_permit(authorization):
            request = await context.read()
        if not isinstance(request, bytes):
            raise ServiceError(Code.INVALID_REQUEST, "The call has no request, or one that was too large to receive.")
        SECONDS_LEFT.set(context.time_remaining())
        return await procedure.unary(request, authorization)

    async def unary(_: object, context: Context) -> Any:
        return await _or_abort(answer(context), context)

    async def stream(requests: AsyncIterator[bytes], context: Context) -> None:
        await _or_abort(procedure.stream(requests, _authorization(context), context.write), context)

    serialise = procedure.response_type.SerializeToString
    if procedure.rpc.client_streaming:
        return grpc.stream_stream_rpc_method_handler(stream, response_serializer=serialise)
    # The same on the wire as a unary handler, which would take in the whole request before the token is checked.
    return grpc.stream_unary_rpc_method_handler(unary, response_serializer=serialise)


def _authorization(context: Context) -> str:
    return str(dict(context.invocation_metadata() or ()).get("authorization", ""))


async def _or_abort(call: Awaitable[Any], context: Context) -> Any:
    try:
        return await call
    except ServiceError as failure:
        status, message, code = grpc.StatusCode[status_of(failure)], failure.message, failure.code
    await context.abort(status, message, ((CODE_TRAILER, code),))  # outside `except`, to free the traceback
