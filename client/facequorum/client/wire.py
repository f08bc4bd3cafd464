"""Channels, calls and their errors, for sync and async clients alike."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from facequorum.common.errors import Code
from facequorum.v1 import calibration_pb2, console_pb2, gallery_pb2, keys_pb2, recognition_pb2, status_pb2

from .errors import FaceQuorumError, error_for
from .local import Target

RPCS = {
    rpc.input_type.full_name: rpc
    for module in (calibration_pb2, console_pb2, gallery_pb2, keys_pb2, recognition_pb2, status_pb2)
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
_TOO_LARGE = re.compile("message larger than max|message too large", re.IGNORECASE)
"""How gRPC itself refuses a message, before the server can give a code."""
_TLS_FILES = ("ca.pem", "client.key", "client.pem")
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
            raise error_for(Code.UNAUTHENTICATED, "A token has only printable ASCII characters.")
        self.target = target
        if target.tls or not target.is_loopback:
            self.channel = api.secure_channel(target.address, _credentials(target.tls), _OPTIONS)
        else:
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

    def stream_votes(self, requests: Iterator[recognition_pb2.StreamVotesRequest]) -> Any:
        return self._methods[recognition_pb2.StreamVotesRequest.DESCRIPTOR.full_name](requests, metadata=self._metadata)

    def explain(self, error: Any, timeout: float) -> FaceQuorumError:
        address, status = self.target.address, error.code()
        if code := dict(tuple(error.trailing_metadata() or ())).get("facequorum-code"):
            hint = " Give one with --token or FACEQUORUM_TOKEN, or give the server's folder with --data."
            return error_for(code, error.details() + hint * (code == "UNAUTHENTICATED"))
        if status == grpc.StatusCode.DEADLINE_EXCEEDED:
            return error_for(Code.TIMEOUT, f"The server at {address} did not answer within {timeout:g} s.")
        if status in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            cause = error.details().rpartition("last error: ")[2]
            return error_for(
                Code.UNAVAILABLE,
                f"Cannot reach the server at {address}. Is it running, with the same TLS settings? ({cause})",
            )
        if status == grpc.StatusCode.RESOURCE_EXHAUSTED and _TOO_LARGE.search(error.details()):
            return error_for(Code.PICTURE_TOO_LARGE, f"The request is too large for the server: {error.details()}")
        return error_for(Code.INTERNAL, f"The server at {address} answered {status.name}: {error.details()}")


def _credentials(folder: Path | None) -> grpc.ChannelCredentials:
    """With no ca.pem, the public authorities are trusted. With client.pem and client.key, TLS is mutual."""
    if folder is None:
        return grpc.ssl_channel_credentials()
    try:
        present = {path.name: path for path in folder.iterdir()}
        ca, key, chain = (present[name].read_bytes() if name in present else None for name in _TLS_FILES)
    except OSError as error:
        raise error_for(Code.INVALID_REQUEST, f"Cannot read the certificates: {error}") from error
    if bool(key) != bool(chain):
        raise error_for(Code.INVALID_REQUEST, f"{folder} needs both client.pem and client.key, or neither.")
    return grpc.ssl_channel_credentials(ca, key, chain)
