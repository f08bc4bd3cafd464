"""StatusService: whether the server is ready, and the state of its experts."""

import time
from asyncio import to_thread
from collections.abc import Callable
from importlib.metadata import version
from itertools import islice
from typing import Protocol

from facequorum.v1 import status_pb2 as pb
from facequorum.v1.keys_pb2 import Role
from facequorum.v1.liveness_pb2 import LivenessMode

from ...engine import Engine
from ...models.provider import ModelProvider
from ...recognition.validation import clean_name
from ...store import Scope
from ..access import Caller
from ..findings import named_findings

MAX_FINDINGS = 200


class Replicas(Protocol):
    def latency(self, expert: str) -> float:
        """The expert's usual seconds on one request."""

    def processes(self, expert: str) -> list[tuple[int, str]]:
        """The process id and the node of each replica that is up."""


class StatusService:
    descriptor = pb.DESCRIPTOR.services_by_name["StatusService"]

    def __init__(self, engine: Engine, replicas: Replicas, models: ModelProvider, ready: Callable[[], bool]) -> None:
        self._engine, self._replicas, self._models, self._ready = engine, replicas, models, ready
        self._version = version("facequorum")

    async def GetStatus(self, request: pb.GetStatusRequest, caller: Caller) -> pb.GetStatusResponse:
        policy, snapshot, models = (
            self._engine.policy,
            self._engine.gallery.snapshot.at(time.time()),
            self._models.models,
        )
        index = snapshot.index
        status = pb.GetStatusResponse(
            ready=self._ready(),
            people=len(snapshot.by_id) - len(snapshot.expired),
            version=self._version,
            detector="yunet" if models.detector else "spotter",
            gate=policy.gate,
            identify_false_alarm_rate=policy.identify_rate,
            verify_false_alarm_rate=policy.verify_rate,
            notes=[models.note + " The server goes on trying." * models.is_awaited] if models.note else [],
            role=Role.Name(caller.key.role),
            key_name=caller.key.name,
            lowest_measured_rate=self._engine.fusion.lowest_rate,
            liveness_checks=self._models.liveness.names,
            key_liveness_mode=LivenessMode.Name(caller.key.liveness_mode),
        )
        if (rate := min(policy.identify_rate, policy.verify_rate)) < status.lowest_measured_rate:
            lowest = f"{status.lowest_measured_rate:.2g}"
            status.notes.append(f"The false-alarm rate {rate:g} is extrapolated: the lowest measured is {lowest}.")
        for name, people in index.missing.items():
            status.notes.append(f"The {name} expert is left out until it has made templates of {len(people)} people.")
        camera = clean_name(request.camera, "camera's name", may_be_empty=True)
        calibrations = await to_thread(self._engine.calibrations.statuses)
        status.calibrations.extend(each for each in calibrations if caller.is_admin or each.camera == camera)
        status.feedback.extend(
            await to_thread(self._feedback, None if caller.is_admin else Scope(camera, caller.key.id))
        )
        for name, trust in (await to_thread(self._engine.trust, camera, caller.key.id)).items():
            expert = status.experts.add(name=name, trust=trust, latency=self._replicas.latency(name))
            for pid, node in self._replicas.processes(name) if name in index.available() else ():
                expert.replicas.add(pid=pid, node=node)
        status.experts.extend(pb.ExpertStatus(name=name, trust=1) for name in index.awaited)
        if caller.is_admin:
            findings = await to_thread(self._engine.reviewer.store.all)
            status.findings.extend(islice(named_findings(findings, snapshot), MAX_FINDINGS))
            status.unreviewed_people = await to_thread(self._engine.reviewer.waiting)
        return status

    def _feedback(self, within: Scope | None) -> list[pb.CameraFeedback]:
        cache, experts = self._engine.feedback_cache, self._engine.experts
        return [
            pb.CameraFeedback(
                camera=each.scope.camera,
                key_name=each.key_name,
                answers=each.count,
                threshold_offset=cache.stats(each.scope, experts).threshold_offset,
                lowered_trust={name: trust for name, trust in cache.trust(each.scope, experts).items() if trust < 1},
            )
            for each in sorted(cache.answers(within), key=lambda each: (each.scope.camera, each.key_name))
        ]
