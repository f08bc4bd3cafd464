"""ConsoleService: signing in, and what only the console's pages need."""

import heapq
import io
from asyncio import to_thread
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

import segno

from facequorum.common.errors import Code
from facequorum.v1 import console_pb2 as pb
from facequorum.vision import decode_crop

from ...engine import Engine
from ...errors import ServiceError
from ...recognition.validation import check_id, clean_name
from ...store import Scope
from ...store.explanations import Activity, Explained, ExplanationStore, candidates_in
from ..access import Access, Caller
from ..recent_faces import RecentFaces, jpeg

PAGE, MAX_PAGE = 50, 200
MAX_QR_BYTES = 1000
WEIGHED_DECISIONS = 20


class ConsoleAddresses(Protocol):
    """Where browsers reach the console."""

    @property
    def address(self) -> str: ...

    @property
    def phone_addresses(self) -> list[str]: ...

    @property
    def authority_fingerprint(self) -> str: ...


class ConsoleService:
    descriptor = pb.DESCRIPTOR.services_by_name["ConsoleService"]

    def __init__(
        self, engine: Engine, access: Access, endpoint: ConsoleAddresses | None, recent_faces: RecentFaces
    ) -> None:
        self._engine, self._access, self._endpoint, self._recent_faces = engine, access, endpoint, recent_faces
        self._explanations = ExplanationStore(engine.database)

    def link(self, caller: Caller) -> str:
        """The code is in the fragment, which a browser sends to no server, proxy or log."""
        if not self._endpoint:
            raise ServiceError(Code.UNAVAILABLE, "The console is off: start the server without `--web-listen off`.")
        return f"{self._endpoint.address}/#code={self._access.invite(caller)}"

    async def CreateSignInLink(self, request: object, caller: Caller) -> pb.CreateSignInLinkResponse:
        return pb.CreateSignInLinkResponse(link=self.link(caller))

    async def SignIn(self, request: object, caller: Caller) -> pb.SignInResponse:
        return pb.SignInResponse(token=self._access.sign_in(caller))

    async def SignOut(self, request: object, caller: Caller) -> pb.SignOutResponse:
        self._access.sign_out(caller)
        return pb.SignOutResponse()

    async def GetConsole(self, request: object, caller: Caller) -> pb.GetConsoleResponse:
        endpoint = self._endpoint
        return pb.GetConsoleResponse(
            phone_addresses=endpoint.phone_addresses if endpoint else [],
            authority_fingerprint=endpoint.authority_fingerprint if endpoint else "",
            keeps_pictures=self._recent_faces.on,
        )

    async def DrawQrCode(self, request: pb.DrawQrCodeRequest, caller: Caller) -> pb.DrawQrCodeResponse:
        if not 0 < len(request.text.encode()) <= MAX_QR_BYTES:
            raise ServiceError(Code.INVALID_REQUEST, f"A QR code holds 1 to {MAX_QR_BYTES} bytes.")
        (await to_thread(segno.make_qr, request.text)).save(file := io.BytesIO(), kind="png", scale=8)
        return pb.DrawQrCodeResponse(image=file.getvalue())

    async def ListDecisions(self, request: pb.ListDecisionsRequest, caller: Caller) -> pb.ListDecisionsResponse:
        size, before = min(request.page_size or PAGE, MAX_PAGE), _position(request.page_token)
        camera = clean_name(request.camera, "camera's name", may_be_empty=True) if request.HasField("camera") else None
        await to_thread(self._bring_up_to_date)
        page = await to_thread(self._explanations.latest, size + 1, before, camera, request.unreviewed)
        token = f"{page[size - 1].time!r} {page[size - 1].decision.decision_id}" if len(page) > size else ""
        pictures = self._recent_faces.current()
        decisions = [self._recent(each, pictures.get(each.decision.decision_id)) for each in page[:size]]
        return pb.ListDecisionsResponse(decisions=decisions, next_page_token=token)

    async def ListCameras(self, request: object, caller: Caller) -> pb.ListCamerasResponse:
        await to_thread(self._bring_up_to_date)
        active = heapq.nlargest(MAX_PAGE, await to_thread(self._explanations.cameras), key=lambda each: each.last_seen)
        by_name = sorted(active, key=lambda each: each.camera.casefold())
        return pb.ListCamerasResponse(cameras=await to_thread(list, map(self._camera, by_name)))

    async def GetPortraits(self, request: pb.GetPortraitsRequest, caller: Caller) -> pb.GetPortraitsResponse:
        if len(request.person_ids) > MAX_PAGE:
            raise ServiceError(Code.INVALID_REQUEST, f"Ask for at most {MAX_PAGE} portraits at once.")
        return pb.GetPortraitsResponse(portraits=await to_thread(self._portraits, map(check_id, request.person_ids)))

    def _bring_up_to_date(self) -> None:
        self._engine.gallery.read()
        with suppress(ServiceError):  # on a full disk, the earlier decisions can still be shown
            self._engine.decisions.flush()

    def _portraits(self, ids: Iterable[str]) -> dict[str, bytes]:
        people = self._engine.gallery.store
        return {each: jpeg(decode_crop(sample.image)) for each in ids for sample in people.samples(each, limit=1)}

    def _name(self, person_id: str | None) -> str:
        person = self._engine.gallery.snapshot.person(person_id or "")
        return person.name if person else ""

    def _recent(self, explained: Explained, picture: bytes | None) -> pb.RecentDecision:
        for candidate in candidates_in(explained.decision):
            candidate.name = self._name(candidate.person_id)
        return pb.RecentDecision(
            decision=explained.decision,
            time=explained.time,
            camera=explained.camera,
            verification=explained.verification,
            reviewed=explained.reviewed,
            true_name=self._name(explained.truth),
            picture=picture,
        )

    def _camera(self, activity: Activity) -> pb.Camera:
        name, experts = activity.camera, self._engine.experts
        feedback = self._engine.feedback_cache.stats(Scope(name), experts)
        weights = Counter[str]()
        for each in self._explanations.latest(WEIGHED_DECISIONS, camera=name):
            weights.update({vote.expert: vote.weight for vote in each.decision.votes})
        camera = pb.Camera(
            name=name,
            decisions=activity.decisions,
            last_seen=activity.last_seen,
            feedback=activity.feedback,
            caution=feedback.threshold_offset,
        )
        for expert, trust, trials, right in zip(
            experts, feedback.trust, feedback.trials, feedback.successes, strict=True
        ):
            weight = weights[expert] / (weights.total() or 1)
            camera.standings.add(expert=expert, weight=weight, trust=trust, trials=trials, successes=right)
        return camera


def _position(page_token: str) -> tuple[float, str] | None:
    moment, _, decision_id = check_id(page_token).partition(" ")
    try:
        return (float(moment), decision_id) if page_token else None
    except ValueError:
        raise ServiceError(Code.INVALID_REQUEST, "The page token is not one that this call gave.") from None
