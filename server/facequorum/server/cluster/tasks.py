"""Heavy work as Ray tasks, away from the experts' replicas."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar, cast

import cv2
import ray
from threadpoolctl import threadpool_limits

from facequorum.common.errors import Code

from ..errors import ServiceError

T = TypeVar("T")
TASK_SECONDS = 600.0


def run_on_ray(task: Callable[..., T], shared: Sequence[Any], jobs: Iterable[Any], /) -> Iterator[T]:
    """On half of the cluster's cores, which leaves the rest to recognition."""
    options: dict[str, Any] = {"num_cpus": 0, "scheduling_strategy": "SPREAD", "enable_task_events": False}
    remote: Any = ray.remote(**options)(_on_one_thread)
    width = max(int(cast(Any, ray).cluster_resources().get("CPU") or os.cpu_count() or 1) // 2, 1)
    stored, running = [ray.put(value) for value in shared], deque[Any]()
    try:
        for job in jobs:
            running.append(remote.remote(task, *stored, job))
            if len(running) >= width:
                yield ray.get(running.popleft(), timeout=TASK_SECONDS)
        while running:
            yield ray.get(running.popleft(), timeout=TASK_SECONDS)
    except ray.exceptions.RayTaskError:
        raise
    except ray.exceptions.RayError as error:
        raise ServiceError(Code.UNAVAILABLE, f"Ray lost a task ({type(error).__name__}).") from error


def _on_one_thread(task: Callable[..., T], *arguments: Any) -> T:
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        return task(*arguments)
