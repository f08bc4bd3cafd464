"""The calls that the server makes to the experts, wherever those run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from facequorum.experts import Expert, ExpertSpec
from facequorum.experts.matching.cameras import CameraModel
from facequorum.experts.matching.index import Candidates, Entry, Query, TemplateIndex
from facequorum.experts.matching.matcher import CrossScores, MakeIndex, Matcher, Outdated
from facequorum.experts.population import Population
from facequorum.vision import Array, Portrait

P = ParamSpec("P")
T = TypeVar("T")


class Failure(Enum):
    """Why an expert gave no result."""

    NO_REPLICA = auto()
    LATE = auto()
    DIED = auto()
    RAISED = auto()
    OUTDATED = auto()
    """The gallery changed under the call. The expert itself is well."""


Replies = dict[str, T | Failure]
"""A result or a failure for every expert that was asked."""


@dataclass(frozen=True)
class Call(Generic[T]):
    """One of `Matcher`'s methods, with its arguments."""

    method: Callable[..., T]
    arguments: tuple[Any, ...]
    items: int
    """How many faces or templates it works on, which sets its deadline."""


def _call(items: int, method: Callable[Concatenate[Matcher, P], T], *arguments: P.args, **_: P.kwargs) -> Call[T]:
    return Call(method, arguments, items)


class ExpertPool(ABC):
    """A request goes to one replica of each expert, and gives `Replies`.

    A change goes to every replica, and gives nothing: one that misses a change is not asked again until it has it.
    A `background` call runs beside the others and not ahead of them, so that recognition does not queue behind it.
    """

    def __init__(self, specs: Mapping[str, ExpertSpec]) -> None:
        self.specs = specs

    @abstractmethod
    def up(self) -> frozenset[str]:
        """The experts that have a replica to ask."""

    @abstractmethod
    def request(self, calls: Mapping[str, Call[T]], background: bool = False) -> Replies[T]: ...

    @abstractmethod
    def change(self, calls: Mapping[str, Call[None]], background: bool = False) -> None: ...

    def add(self, spec: ExpertSpec) -> None:
        """Take on another expert while running."""
        self.specs = {**self.specs, spec.kind.name: spec}

    def make_templates(self, experts: Collection[str], people: Sequence[Sequence[Portrait]]) -> Replies[list[Array]]:
        call = _call(sum(map(len, people)), Matcher.make_templates, people)
        return self.request(dict.fromkeys(experts, call), background=True)

    def cross_scores(self, experts: Collection[str], faces: Sequence[Portrait]) -> Replies[CrossScores]:
        return self.request(dict.fromkeys(experts, _call(len(faces), Matcher.cross_scores, faces)), background=True)

    def scan(
        self,
        glanced: Mapping[str, Array | None],
        probes: Sequence[Portrait],
        query: Query,
        glance: bool,
        background: bool,
    ) -> Replies[Candidates]:
        """`glanced` has each expert to ask, with the features from its glance at these probes, if it has had one."""
        calls = {e: _call(len(probes), Matcher.scan, probes, query, glance, rows) for e, rows in glanced.items()}
        return self.request(calls, background)

    def rescore(
        self, scans: Mapping[str, Candidates], shortlists: Array, query: Query, background: bool
    ) -> Replies[Array]:
        calls = {
            expert: _call(len(shortlists), Matcher.rescore, scan.features, scan.cohort_means, shortlists, query)
            for expert, scan in scans.items()
        }
        return self.request(calls, background)

    def score(
        self,
        experts: Collection[str],
        probes: Sequence[Portrait],
        shortlists: Array,
        cohorts: Array,
        query: Query,
        background: bool,
    ) -> Replies[Array]:
        call = _call(len(probes), Matcher.score, probes, shortlists, cohorts, query)
        return self.request(dict.fromkeys(experts, call), background)

    def upsert(self, templates: Mapping[str, Mapping[Entry, Array]], profile: str = "") -> None:
        self.change({e: _call(len(own), Matcher.upsert, own, profile) for e, own in templates.items() if own})

    def remove(self, people: Sequence[Entry]) -> None:
        self.change(dict.fromkeys(self.specs, _call(len(people), Matcher.remove, people)))

    def open_profile(self, expert: str, profile: str, model: CameraModel) -> None:
        self.change({expert: _call(len(model.cohort["strangers"]), Matcher.open_profile, profile, model)})

    def close_profile(self, profile: str) -> None:
        self.change(dict.fromkeys(self.specs, _call(1, Matcher.close_profile, profile)))


class LocalPool(ExpertPool):
    """Experts in this process, for training and evaluation. An expert's error is raised to the caller."""

    def __init__(
        self,
        specs: Mapping[str, ExpertSpec],
        population: Population,
        build: Callable[[ExpertSpec], Expert] = ExpertSpec.build,
        make_index: MakeIndex = TemplateIndex,
    ) -> None:
        super().__init__({})
        self._population, self._build, self._make_index = population, build, make_index
        self._matchers = dict[str, Matcher]()
        for spec in specs.values():
            self.add(spec)

    def add(self, spec: ExpertSpec) -> None:
        self._matchers[spec.kind.name] = Matcher(self._build(spec), self._population, spec.key, self._make_index)
        super().add(spec)

    def up(self) -> frozenset[str]:
        return frozenset(self.specs)

    def request(self, calls: Mapping[str, Call[T]], background: bool = False) -> Replies[T]:
        replies: Replies[T] = {}
        for expert, call in calls.items():
            try:
                replies[expert] = call.method(self._matchers[expert], *call.arguments)
            except Outdated:
                replies[expert] = Failure.OUTDATED
        return replies

    def change(self, calls: Mapping[str, Call[None]], background: bool = False) -> None:
        for expert, call in calls.items():
            call.method(self._matchers[expert], *call.arguments)
