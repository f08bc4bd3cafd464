"""Each expert as a Ray actor."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import cv2
import ray
from threadpoolctl import threadpool_limits

from facequorum.experts import Bench, Recipe
from facequorum.vision import Portrait

from .errors import Refusal

log = logging.getLogger(__name__)

START_SECONDS = 180.0
CALL_SECONDS, SECONDS_A_FACE = 20.0, 0.25
"""An expert that takes longer than this is taken to have hung, and is replaced."""


class ExpertActor(Bench):
    def __init__(self, recipe: Recipe, synthetic: Sequence[Portrait]) -> None:
        cv2.setNumThreads(1)
        threadpool_limits(1)
        super().__init__(recipe.build(), synthetic)

    def whereabouts(self) -> tuple[int, str]:
        return os.getpid(), ray.get_runtime_context().get_node_id()


@dataclass(frozen=True)
class Replica:
    handle: Any
    pid: int
    node: str


class RayPanel:
    """An actor that fails is dropped, and the others go on. `revive` starts another in its place."""

    def __init__(self, recipes: Mapping[str, Recipe], synthetic: Sequence[Portrait]) -> None:
        """Starts the actors without waiting for them."""
        self.scans: Mapping[str, bool] = {name: recipe.kind.scans for name, recipe in recipes.items()}
        self.replicas: dict[str, Replica] = {}
        self._recipes, self._synthetic = recipes, synthetic
        self._starting = {name: self._start(name) for name in recipes}

    def wait_until_up(self) -> None:
        for name in list(self._starting):
            self.replicas[name] = self._greet(name, START_SECONDS)

    def ask(self, method: str, arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        asked = {name: values for name, values in arguments.items() if name in self.replicas}
        # Ray would copy a large argument to its object store once for each call. Lists of faces go to every expert.
        lists = {id(value): value for values in asked.values() for value in values if isinstance(value, list)}
        stored = {key: ray.put(value) for key, value in lists.items() if _weight(value) > 1}
        calls = {
            name: getattr(self.replicas[name].handle, method).remote(
                *(stored.get(id(value), value) for value in values)
            )
            for name, values in asked.items()
        }
        if calls:
            patience = CALL_SECONDS + SECONDS_A_FACE * max(map(_weight, asked.values()))
            ray.wait(list(calls.values()), num_returns=len(calls), timeout=patience)
        answers = {}
        for name, call in calls.items():
            try:
                answers[name] = ray.get(call, timeout=0)
            except ray.exceptions.RayError as error:
                log.error("The %s expert failed and will be restarted: %s", name, error)
                ray.kill(self.replicas.pop(name).handle)
        return answers

    def revive(self, lock: AbstractContextManager[Any], brief: Callable[[str], None]) -> None:
        """Notice dead actors, start others, and brief those that are up. `lock` keeps other calls out meanwhile."""
        with lock:
            self.ask("whereabouts", dict.fromkeys(self.scans, ()))
        for name in self.scans.keys() - self.replicas.keys() - self._starting.keys():
            self._starting[name] = self._start(name)
        for name, (_, greeting) in list(self._starting.items()):
            if ray.wait([greeting], timeout=0)[0]:
                replica = self._greet(name, 0)
                with lock:
                    self.replicas[name] = replica
                    try:
                        brief(name)
                    except BaseException:
                        self.replicas.pop(name, None)
                        raise
                log.info("The %s expert is back", name)

    def _start(self, name: str) -> tuple[Any, Any]:
        actor: Any = ray.remote(ExpertActor)
        options = actor.options(num_cpus=0, scheduling_strategy="SPREAD", enable_task_events=False)
        handle = options.remote(self._recipes[name], self._synthetic)
        return handle, handle.whereabouts.remote()

    def _greet(self, name: str, timeout: float) -> Replica:
        handle, greeting = self._starting.pop(name)
        try:
            return Replica(handle, *ray.get(greeting, timeout=timeout))
        except ray.exceptions.RayError as error:
            raise Refusal("UNAVAILABLE", f"The {name} expert could not start: {error}") from error


def _weight(value: Any) -> int:
    """Roughly how many faces or templates an argument holds."""
    if isinstance(value, list | tuple):
        return sum(map(_weight, value))
    return len(value) if hasattr(value, "__len__") else 1
