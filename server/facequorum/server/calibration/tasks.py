"""The heavy steps of a calibration, as pure functions that may run in any process."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, Protocol, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from facequorum.experts import Arrays, Recipe
from facequorum.experts.bench import at_site
from facequorum.experts.desk import furnish, make_templates
from facequorum.experts.domains import Domain
from facequorum.experts.synthesis import Synthesiser
from facequorum.vision import Portrait
from facequorum.vision.head import Head

from ..errors import Refusal

T = TypeVar("T")
TASK_SECONDS = 600.0


class Runner(Protocol):
    def __call__(self, task: Callable[..., T], shared: Sequence[Any], jobs: Iterable[Any], /) -> Iterator[T]:
        """`task(*shared, job)` for each job, in order."""


def run_here(task: Callable[..., T], shared: Sequence[Any], jobs: Iterable[Any], /) -> Iterator[T]:
    return (task(*shared, job) for job in jobs)


def run_on_ray(task: Callable[..., T], shared: Sequence[Any], jobs: Iterable[Any], /) -> Iterator[T]:
    """On half of the cluster's cores, which leaves the rest to recognition."""
    ray: Any = import_module("ray")  # only once cluster.py has given it its settings

    remote = ray.remote(num_cpus=0, scheduling_strategy="SPREAD", enable_task_events=False)(_on_one_thread)
    width = max(int(ray.cluster_resources().get("CPU") or os.cpu_count() or 1) // 2, 1)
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
        raise Refusal("UNAVAILABLE", f"Ray lost a task ({type(error).__name__}).") from error


def _on_one_thread(task: Callable[..., T], *arguments: Any) -> T:
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        return task(*arguments)


def fit_expert(
    nobodies: Sequence[Portrait], strangers: Sequence[Portrait], domains: Sequence[Domain], recipe: Recipe
) -> tuple[Arrays, Arrays]:
    """The expert's adaptation to the camera, and what its desk there starts with."""
    expert = recipe.build()
    adaptation = expert.adapt(nobodies, strangers)
    return adaptation, furnish(at_site(expert, adaptation, domains), nobodies, strangers)


def enrol_at_site(
    recipes: Mapping[str, Recipe],
    adaptations: Mapping[str, Arrays],
    domains: Sequence[Domain],
    head: Arrays,
    nobodies: Sequence[Portrait],
    people: Mapping[str, Sequence[Portrait]],
) -> dict[str, tuple[int, Arrays]]:
    """By person, how many stills they have, and each expert's template for the camera."""
    synthesiser = Synthesiser(Head(head), domains, nobodies)
    albums = [[*stills, *synthesiser.synthesise(stills)] for stills in people.values()]
    made = {name: make_templates(at_site(r.build(), adaptations[name], domains), albums) for name, r in recipes.items()}
    return {
        person: (len(stills), {name: templates[index] for name, templates in made.items()})
        for index, (person, stills) in enumerate(people.items())
    }
