"""A camera's gRPC stream of votes, which is opened again whenever it breaks."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import grpc

from facequorum import vision
from facequorum.committee import GatingNetwork
from facequorum.committee.liveness import on_the_wire
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2, liveness_pb2, recognition_pb2
from facequorum.vision.liveness import Liveness

from ..errors import error_for
from ..finder import face_crop
from ..liveness import LivenessMode, LivenessPolicy
from ..operations import Operations
from ..results import Decision
from ..steps import Steps
from ..wire import Wire


@dataclass(frozen=True)
class Connection:
    """The parts of a blocking client that cameras use."""

    wire: Wire
    operations: Operations
    perform: Callable[[Steps[Any], float], Any]
    """Carries out an operation, within a timeout."""
    timeout: float
    close: Callable[[], None]


class VoteStream:
    """Not thread-safe. It raises the SDK's errors."""

    def __init__(self, connection: Connection, camera: str, timeout: float) -> None:
        self._wire, self._operations, self._perform = connection.wire, connection.operations, connection.perform
        self._camera, self._timeout, self._patience = camera, timeout, connection.timeout
        self._call: Any = None
        self._requests = queue.SimpleQueue[Any]()

    def detector(self) -> vision.Detector:
        return self._perform(self._operations.detector(), self._timeout)

    def liveness(self, mode: LivenessMode | None) -> LivenessPolicy:
        """Fetching the networks has the client's whole timeout, as they take a while on a slow link."""
        self._perform(self._operations.liveness.refresh(), self._timeout)
        return self._perform(self._operations.liveness.policy(mode, default="refuse"), self._patience)

    def vote(
        self, faces: Sequence[tuple[vision.Face, Liveness]], rate: float, mode: liveness_pb2.LivenessMode
    ) -> tuple[recognition_pb2.VoteResponse, GatingNetwork]:
        if self._call is None or self._call.done():
            self.close()
            self._requests = queue.SimpleQueue()
            self._call = self._wire.stream_votes(iter(self._requests.get, None))
        query = recognition_pb2.Query(
            faces=[face_crop(face, lossless=False) for face, _ in faces],
            face_liveness=[on_the_wire(answer) for _, answer in faces],
            liveness_mode=mode,
            camera=self._camera,
            deciding_rate=max(rate, 1e-9),
        )
        self._requests.put(recognition_pb2.StreamVotesRequest(query=query))
        deadline = threading.Timer(self._timeout, self._call.cancel)  # gRPC has no deadline for one message
        deadline.start()
        try:
            answer = next(self._call, None)
        except grpc.RpcError as error:
            if self._call.cancelled():
                raise error_for(Code.TIMEOUT, f"The server did not answer within {self._timeout:g} s.") from None
            raise self._wire.explain(error, self._timeout) from None
        finally:
            deadline.cancel()
        if answer is None:
            raise error_for(Code.UNAVAILABLE, "The server closed the stream.")
        if answer.HasField("error"):
            raise error_for(answer.error.code, answer.error.message)
        return answer.votes, self._perform(self._operations.network(answer.votes.terms), self._timeout)

    def report(self, decision: committee_pb2.Decision) -> Decision:
        return self._perform(self._operations.report([decision]), self._timeout)[0]

    def close(self) -> None:
        self._requests.put(None)
        if self._call is not None:
            self._call.cancel()
