"""A real server made to seem overloaded, on cue and without any load."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from facequorum.server.gateway.calls import CODE_TRAILER
from facequorum.v1.recognition_pb2 import BatchVoteResponse


@contextmanager
def busy_proxy(server):
    """Gives its address. It refuses each request every other time, and all but the first query of a `BatchVote`."""
    seen = Counter()

    class Proxy(grpc.GenericRpcHandler):
        def service(self, call):
            def answer(request, context):
                seen[call.method, request] += 1
                if seen[call.method, request] % 2:
                    context.set_trailing_metadata([(CODE_TRAILER, "OVERLOADED")])
                    context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "The server is busy.")
                response = channel.unary_unary(call.method)(request, metadata=call.invocation_metadata)
                if not call.method.endswith("BatchVote"):
                    return response
                first, *rest = BatchVoteResponse.FromString(response).answers
                refusal = {"error": {"code": "OVERLOADED", "message": "The server is busy."}}
                return BatchVoteResponse(answers=[first, *[refusal] * len(rest)]).SerializeToString()

            return grpc.unary_unary_rpc_method_handler(answer)

    proxy = grpc.server(ThreadPoolExecutor(1), [Proxy()])
    port = proxy.add_insecure_port("127.0.0.1:0")
    with grpc.insecure_channel(server.address) as channel:
        proxy.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            proxy.stop(None)
