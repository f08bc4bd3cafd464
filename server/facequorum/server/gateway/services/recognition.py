"""RecognitionService: votes, decisions, reports and feedback."""

from asyncio import gather, to_thread
from collections.abc import AsyncIterator

from facequorum.common.errors import Code, CodedError
from facequorum.v1 import face_pb2, liveness_pb2
from facequorum.v1 import recognition_pb2 as pb
from facequorum.vision.faces import MAX_FACES

from ...engine import Engine
from ...errors import ServiceError
from ...models.provider import ModelProvider
from ...recognition.requests import RecognitionResult
from ...recognition.validation import check_id, clean_name
from ..access import Access, Caller
from ..batcher import Batcher
from ..calls import SECONDS_LEFT
from ..challenges import Challenges
from ..parsing import Reader
from ..photos import on_own_thread
from ..recent_faces import RecentFaces

MAX_QUERIES = 64


class RecognitionService:
    descriptor = pb.DESCRIPTOR.services_by_name["RecognitionService"]

    def __init__(
        self, engine: Engine, batcher: Batcher, models: ModelProvider, recent_faces: RecentFaces, access: Access
    ) -> None:
        self._engine, self._batcher, self._models, self._recent_faces = engine, batcher, models, recent_faces
        self._access, self._challenges = access, Challenges(engine, models)

    async def Vote(self, request: pb.VoteRequest, caller: Caller) -> pb.VoteResponse:
        result = await self._ask(request.query, caller)
        return pb.VoteResponse(polls=result.polls, terms=result.terms)

    async def StreamVotes(
        self, requests: AsyncIterator[pb.StreamVotesRequest], caller: Caller
    ) -> AsyncIterator[pb.StreamVotesResponse]:
        async for request in requests:
            yield await self._votes_or_error(request.query, caller)

    async def BatchVote(self, request: pb.BatchVoteRequest, caller: Caller) -> pb.BatchVoteResponse:
        if len(request.queries) > MAX_QUERIES:
            raise ServiceError(Code.INVALID_REQUEST, f"Send at most {MAX_QUERIES} queries at once.")
        return pb.BatchVoteResponse(answers=await gather(*(self._votes_or_error(q, caller) for q in request.queries)))

    async def Decide(self, request: pb.DecideRequest, caller: Caller) -> pb.DecideResponse:
        return pb.DecideResponse(decisions=(await self._ask(request.query, caller)).decisions)

    async def Report(self, request: pb.ReportRequest, caller: Caller) -> pb.ReportResponse:
        if len(request.outcomes) > MAX_FACES:
            raise ServiceError(Code.INVALID_REQUEST, f"Report at most {MAX_FACES} outcomes at once.")
        names = (
            self._engine.report(check_id(each.decision_id), each.person_id, caller.confined_to)
            for each in request.outcomes
        )
        return pb.ReportResponse(names=await to_thread(list, names))

    async def Feedback(self, request: pb.FeedbackRequest, caller: Caller) -> pb.FeedbackResponse:
        if not (request.stranger or request.name):
            raise ServiceError(Code.INVALID_REQUEST, "Feedback must give a name, or say that it was a stranger.")
        name = None if request.stranger else clean_name(request.name)
        camera = await to_thread(self._engine.feedback, check_id(request.decision_id), name, caller.confined_to)
        return pb.FeedbackResponse(camera=camera, trust=await to_thread(self._engine.trust, camera, caller.key.id))

    async def ResetFeedback(self, request: pb.ResetFeedbackRequest, caller: Caller) -> pb.ResetFeedbackResponse:
        if not request.HasField("camera"):
            raise ServiceError(Code.INVALID_REQUEST, "Name the camera whose feedback is to be reset.")
        camera = clean_name(request.camera, "camera's name", may_be_empty=True)
        deleted = await to_thread(self._engine.feedback_cache.reset, camera, caller.key.id)
        return pb.ResetFeedbackResponse(answers=deleted)

    async def GetGate(self, request: pb.GetGateRequest, caller: Caller) -> pb.GetGateResponse:
        return pb.GetGateResponse(gate=self._engine.recogniser.gate)

    async def GetDetector(self, request: pb.GetDetectorRequest, caller: Caller) -> pb.GetDetectorResponse:
        return pb.GetDetectorResponse(model=self._models.models.detector)

    async def GetLiveness(self, request: pb.GetLivenessRequest, caller: Caller) -> pb.GetLivenessResponse:
        models, mode = self._models.models, liveness_pb2.LivenessMode.Name(self._access.liveness_mode(caller))
        response = pb.GetLivenessResponse(key_mode=mode, version=models.liveness_version)
        for network in models.liveness if request.with_networks else ():
            response.networks.add(model=network.model, context=network.context)
        return response

    async def StartChallenge(self, request: pb.StartChallengeRequest, caller: Caller) -> pb.StartChallengeResponse:
        return await on_own_thread(caller.key.id, lambda: self._challenges.start(caller.key.id))

    async def _votes_or_error(self, query: pb.Query, caller: Caller) -> pb.StreamVotesResponse:
        try:
            result = await self._ask(query, caller)
        except CodedError as error:
            return pb.StreamVotesResponse(error=face_pb2.Error(code=error.code, message=error.message))
        return pb.StreamVotesResponse(votes=pb.VoteResponse(polls=result.polls, terms=result.terms))

    async def _ask(self, query: pb.Query, caller: Caller) -> RecognitionResult:
        if len(query.faces) > MAX_FACES:
            raise ServiceError(Code.INVALID_REQUEST, f"Send at most {MAX_FACES} faces at once.")
        reader = Reader(self._models, self._challenges, caller.key.id, self._access.liveness_mode(caller))
        read, cost = await reader.prepare_query(query)
        parsed, result = await self._batcher.ask(read, caller.key.id, cost, SECONDS_LEFT.get())
        self._recent_faces.keep(parsed, result)
        if not caller.is_admin:
            _hide_names(result)
        return result


def _hide_names(result: RecognitionResult) -> None:
    """A device learns a name only for a person who was accepted."""
    for poll, decision in zip(result.polls, result.decisions, strict=True):
        for candidate in (*decision.candidates, *(vote.choice for vote in decision.votes)):
            candidate.name = decision.person.name if candidate.person_id == decision.person.person_id else ""
        for candidate in poll.candidates:
            candidate.name = ""
