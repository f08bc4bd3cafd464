"""CalibrationService."""

from facequorum.v1 import calibration_pb2 as pb
from facequorum.vision import Detector

from ..engine import Engine
from ..errors import Refusal
from .access import Caller


class CalibrationService:
    descriptor = pb.DESCRIPTOR.services_by_name["CalibrationService"]

    def __init__(self, engine: Engine, detector: Detector) -> None:
        self._engine, self._detector = engine, detector

    async def Calibrate(self, request: object, caller: Caller) -> None:
        raise Refusal("UNAVAILABLE", "Calibration is not built yet.")

    ForgetCalibration = GetContactSheet = Calibrate
