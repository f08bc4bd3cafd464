"""A camera's line to the server: one stream of votes, made again whenever it breaks."""

import queue
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import grpc

from facequorum import vision
from facequorum.client.errors import error_for
from facequorum.client.operations import face_crop
from facequorum.client.results import Decision
from facequorum.committee import GatingNetwork
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2, recognition_pb2

if TYPE_CHECKING:
    from facequorum.client.clients import Client


class VoteStream:
    """For one thread. It raises the SDK's errors."""

    def __init__(self, client: "Client", camera: str, timeout: float) -> None:
        self._client, self._camera, self._timeout = client, camera, timeout
        self._call: Any = None
        self._requests = queue.SimpleQueue[Any]()

    def detector(self) -> vision.Detector:
        return self._client._perform(self._client._operations.detector(), self._timeout)

    def vote(self, faces: Sequence[vision.Face], rate: float) -> tuple[recognition_pb2.VoteResponse, GatingNetwork]:
        wire = self._client._wire
        if self._call is None or self._call.done():
            self.close()
            self._requests = queue.SimpleQueue()
            self._call = wire.stream_votes(iter(self._requests.get, None))
        query = recognition_pb2.Query(
            faces=[face_crop(face, lossless=False) for face in faces],
            camera=self._camera,
            deciding_rate=max(rate, 1e-9),
        )
        self._requests.put(recognition_pb2.StreamVotesRequest(query=query))
        deadline = threading.Timer(self._timeout, self._call.cancel)  # a stream has none for one message
        deadline.start()
        try:
            answer = next(self._call, None)
        except grpc.RpcError as error:
            if self._call.cancelled():
                raise error_for(Code.TIMEOUT, f"The server did not answer within {self._timeout:g} s.") from None
            raise wire.explain(error, self._timeout) from None
        finally:
            deadline.cancel()
        if answer is None:
            raise error_for(Code.UNAVAILABLE, "The server closed the stream.")
        if answer.HasField("error"):
            raise error_for(answer.error.code, answer.error.message)
        return answer.votes, self._client._perform(self._client._operations.network(answer.votes.terms), self._timeout)

    def report(self, decision: committee_pb2.Decision) -> Decision:
        return self._client._perform(self._client._operations.report([decision]), self._timeout)[0]

    def close(self) -> None:
        self._requests.put(None)
        if self._call is not None:
            self._call.cancel()
