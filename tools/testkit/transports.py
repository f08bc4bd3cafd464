"""Every RPC in the protos, and raw bytes sent to it over each transport."""

import json
import pkgutil
import re
import struct
from importlib import import_module

import grpc

import facequorum.v1
from tools.testkit.browser import fetch, web_address

RPCS = [
    rpc
    for module in pkgutil.iter_modules(facequorum.v1.__path__)
    if module.name.endswith("_pb2")
    for service in import_module(f"facequorum.v1.{module.name}").DESCRIPTOR.services_by_name.values()
    for rpc in service.methods
]
_STATUSES = {status.value[0]: status.name for status in grpc.StatusCode}


class Transports:
    """Each method gives the name of the call's status, such as "OK" or "NOT_FOUND"."""

    def __init__(self, server) -> None:
        self._channel, self._web = grpc.insecure_channel(server.address), web_address(server)

    def carrying(self, rpc) -> list:
        """Those that can carry this RPC in binary."""
        return [self.grpc] + [self.connect, self.grpc_web] * (not (rpc.client_streaming or rpc.server_streaming))

    def grpc(self, rpc, body: bytes, token: str | None) -> str:
        call = self._channel.stream_stream(_path(rpc))
        try:
            list(call(iter([body]), metadata=list(_signed(token).items()), timeout=120))
        except grpc.RpcError as error:
            return error.code().name
        return "OK"

    def connect(self, rpc, body: bytes, token: str | None, kind: str = "proto") -> str:
        status, _, answer = fetch(self._web + _path(rpc), body, content_type=f"application/{kind}", **_signed(token))
        return "OK" if status == 200 else json.loads(answer)["code"].upper()

    def json(self, rpc, body: bytes, token: str | None) -> str:
        return self.connect(rpc, body, token, "json")

    def grpc_web(self, rpc, body: bytes, token: str | None) -> str:
        framed = struct.pack(">BI", 0, len(body)) + body
        _, headers, answer = fetch(
            self._web + _path(rpc), framed, content_type="application/grpc-web+proto", **_signed(token)
        )
        return _STATUSES[int(headers["grpc-status"] or re.findall(rb"grpc-status: ?(\d+)", answer)[-1])]

    def close(self) -> None:
        self._channel.close()


def _path(rpc) -> str:
    return f"/{rpc.containing_service.full_name}/{rpc.name}"


def _signed(token: str | None) -> dict[str, str]:
    return {} if token is None else {"authorization": f"Bearer {token}".strip()}
