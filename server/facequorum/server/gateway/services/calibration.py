"""CalibrationService: starting and undoing a camera's calibration, and contact sheets."""

from asyncio import Lock, to_thread
from collections.abc import Iterator, Sequence

from facequorum.common.errors import Code
from facequorum.v1 import calibration_pb2 as pb
from facequorum.vision.footage import thin

from ...calibration.contact_sheet import contact_sheet
from ...engine import Engine
from ...errors import ServiceError
from ...models.provider import ModelProvider
from ...recognition.requests import Probe
from ...recognition.templates import portraits
from ...recognition.validation import clean_name, new_name
from ..access import Caller
from ..parsing import read_crop
from ..photos import faces_in

MAX_FOOTAGE = 1000


class CalibrationService:
    descriptor = pb.DESCRIPTOR.services_by_name["CalibrationService"]

    def __init__(self, engine: Engine, models: ModelProvider) -> None:
        self._engine, self._calibrations, self._models = engine, engine.calibrations, models
        self._reading_footage = Lock()

    async def Calibrate(self, request: pb.CalibrateRequest, caller: Caller) -> pb.CalibrateResponse:
        camera = new_name(request.camera, "camera's name")
        if not 0 < len(request.footage) <= MAX_FOOTAGE:
            raise ServiceError(Code.INVALID_REQUEST, f"Send 1 to {MAX_FOOTAGE} pieces of footage.")
        async with self._reading_footage:
            seen = await to_thread(thin, self._read(request.footage))
            dropped = await to_thread(self._calibrations.begin, camera, [p for p, _ in seen], [t for _, t in seen])
        begun = (each for each in await to_thread(self._calibrations.statuses) if each.camera == camera)
        return pb.CalibrateResponse(calibration=next(begun, None), enrolled_faces=dropped)

    async def ForgetCalibration(
        self, request: pb.ForgetCalibrationRequest, caller: Caller
    ) -> pb.ForgetCalibrationResponse:
        camera = clean_name(request.camera, "camera's name")
        return pb.ForgetCalibrationResponse(had_one=await to_thread(self._calibrations.undo, camera))

    async def GetContactSheet(self, request: pb.GetContactSheetRequest, caller: Caller) -> pb.GetContactSheetResponse:
        name, camera = clean_name(request.name), clean_name(request.camera, "camera's name", may_be_empty=True)

        def draw() -> bytes:
            gallery = self._engine.gallery
            stills = portraits(gallery.store.samples(gallery.read().find(name).id))
            return contact_sheet(stills, self._calibrations.domains(camera), self._calibrations.background)

        return pb.GetContactSheetResponse(image=await to_thread(draw))

    def _read(self, footage: Sequence[pb.Footage]) -> Iterator[tuple[Probe, int]]:
        for piece in footage:
            if piece.HasField("photo"):
                yield from ((Probe.of_face(face), 0) for face in faces_in(piece.photo, self._models.detector))
            else:
                yield read_crop(piece.face), piece.track
