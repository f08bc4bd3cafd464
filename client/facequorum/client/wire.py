"""Channels, calls and their errors, for sync and async clients alike."""

import json
from typing import Any

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from facequorum.v1 import gallery_pb2, recognition_pb2, status_pb2

from .errors import FaceQuorumError, error_for
from .local import Target

RPCS = {
    rpc.input_type.full_name: rpc
    for module in (gallery_pb2, recognition_pb2, status_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for rpc in service.methods
}
_RETRY = {  # every call is safe to repeat
    "maxAttempts": 3,
    "initialBackoff": "0.1s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_OPTIONS = [
    ("grpc.max_receive_message_length", 48 * 2**20),
    ("grpc.enable_http_proxy", 0),  # faces do not go through a web proxy because a shell has one set
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.service_config", json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": _RETRY}]})),
]


class Wire:
    """`api` is `grpc` or `grpc.aio`."""

    def __init__(self, api: Any, target: Target) -> None:
        if not (target.token.isascii() and target.token.isprintable()):
            raise error_for("UNAUTHENTICATED", "A token has only printable ASCII characters.")
        self.target = target
        self.channel = api.insecure_channel(target.address, _OPTIONS)
        self._metadata = (("authorization", f"Bearer {target.token}"),) if target.token else ()
        self._methods = {
            request: (self.channel.stream_stream if rpc.client_streaming else self.channel.unary_unary)(
                f"/{rpc.containing_service.full_name}/{rpc.name}",
                GetMessageClass(rpc.input_type).SerializeToString,
                GetMessageClass(rpc.output_type).FromString,
            )
            for request, rpc in RPCS.items()
        }

    def call(self, request: Message, timeout: float) -> Any:
        """Each RPC has its own type of request, so the request says which to call."""
        return self._methods[request.DESCRIPTOR.full_name](request, timeout=timeout, metadata=self._metadata)

    def explain(self, error: Any, timeout: float) -> FaceQuorumError:
        address, status = self.target.address, error.code()
        if code := dict(tuple(error.trailing_metadata() or ())).get("facequorum-code"):
            hint = " Give one with --token or FACEQUORUM_TOKEN, or give the server's folder with --data."
            return error_for(code, error.details() + hint * (code == "UNAUTHENTICATED"))
        if status == grpc.StatusCode.DEADLINE_EXCEEDED:
            return error_for("TIMEOUT", f"The server at {address} did not answer within {timeout:g} s.")
        if status in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            cause = error.details().rpartition("last error: ")[2]
            return error_for(
                "UNAVAILABLE", f"Cannot reach the server at {address}. Is `facequorum serve` running? ({cause})"
            )
        return error_for("INTERNAL", f"The server at {address} answered {status.name}: {error.details()}")
