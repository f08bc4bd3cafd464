"""The heavy steps of a calibration, as pure functions that may run in any process."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from facequorum.experts import Arrays, ExpertSpec
from facequorum.experts.adaptation.domains import Domain
from facequorum.experts.adaptation.synthesis import Synthesiser
from facequorum.experts.matching.cameras import CameraModel, fit_camera, for_camera
from facequorum.experts.matching.templates import make_templates
from facequorum.experts.population import Population
from facequorum.vision import Portrait
from facequorum.vision.head import Head

T = TypeVar("T")


class Runner(Protocol):
    def __call__(self, task: Callable[..., T], shared: Sequence[Any], jobs: Iterable[Any], /) -> Iterator[T]:
        """`task(*shared, job)` for each job, in order."""


def run_here(task: Callable[..., T], shared: Sequence[Any], jobs: Iterable[Any], /) -> Iterator[T]:
    return (task(*shared, job) for job in jobs)


def fit_expert(
    population: Population, strangers: Sequence[Portrait], domains: Sequence[Domain], spec: ExpertSpec
) -> CameraModel:
    return fit_camera(spec.build(), population, strangers, domains)


def enrol_for_camera(
    specs: Mapping[str, ExpertSpec],
    adaptations: Mapping[str, Arrays],
    domains: Sequence[Domain],
    head: Arrays,
    synthetic_faces: Sequence[Portrait],
    people: Mapping[str, Sequence[Portrait]],
) -> dict[str, tuple[int, Arrays]]:
    """By person, how many stills they have, and each expert's template for the camera."""
    synthesiser = Synthesiser(Head(head), domains, synthetic_faces)
    albums = [[*stills, *synthesiser.synthesise(stills)] for stills in people.values()]
    made = {
        name: make_templates(for_camera(spec.build(), adaptations[name], domains), albums)
        for name, spec in specs.items()
    }
    return {
        person: (len(stills), {name: templates[index] for name, templates in made.items()})
        for index, (person, stills) in enumerate(people.items())
    }
