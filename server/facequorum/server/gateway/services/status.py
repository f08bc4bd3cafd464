"""StatusService."""

from asyncio import to_thread
from collections.abc import Callable
from importlib.metadata import version
from typing import TYPE_CHECKING

from facequorum.v1 import status_pb2 as pb
from facequorum.v1.keys_pb2 import Role

from ...engine import Engine
from ...models.manifest import Models
from ...recognition.validation import clean_name
from ..access import Caller

if TYPE_CHECKING:
    from ...cluster.router import ReplicaRouter


class StatusService:
    descriptor = pb.DESCRIPTOR.services_by_name["StatusService"]

    def __init__(self, engine: Engine, pool: "ReplicaRouter", models: Models, ready: Callable[[], bool]) -> None:
        self._engine, self._pool, self._models, self._ready = engine, pool, models, ready
        self._version = version("facequorum")

    async def GetStatus(self, request: pb.GetStatusRequest, caller: Caller) -> pb.GetStatusResponse:
        policy = self._engine.policy
        status = pb.GetStatusResponse(
            ready=self._ready(),
            people=len(self._engine.gallery.by_id),
            version=self._version,
            detector="yunet" if self._models.detector else "spotter",
            gate=policy.gate,
            identify_false_alarm_rate=policy.identify_rate,
            verify_false_alarm_rate=policy.verify_rate,
            notes=[self._models.note] if self._models.note else [],
            role=Role.Name(caller.key.role),
            key_name=caller.key.name,
        )
        camera = clean_name(request.camera, "camera's name", may_be_empty=True)
        calibrations = await to_thread(self._engine.calibrations.statuses)
        status.calibrations.extend(each for each in calibrations if caller.is_admin or each.camera == camera)
        for name, trust in (await to_thread(self._engine.trust, camera)).items():
            expert = status.experts.add(name=name, trust=trust, latency=self._pool.loads[name].latency)
            for replica in self._pool.serving(name):
                expert.replicas.add(pid=replica.pid, node=replica.node)
        return status
