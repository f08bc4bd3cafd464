"""The contract's test suite, for our experts and for yours."""

from collections.abc import Callable, Sequence

import numpy as np

from facequorum.vision import Array, Portrait, assess
from facequorum.vision.degrade import shrink

from .background.model import Background
from .base import Arrays, Expert
from .matching.index import ABSENT
from .matching.matcher import Matcher

_COHORT = 40


def check_expert(kind: type[Expert], model: Arrays | None = None) -> None:
    """Raise AssertionError, naming the rule, if an expert breaks the contract.

    `model` is what its `fit` returned; by default, its part of the shipped background model.
    """
    background = Background.load()
    arrays = background.sections.get(kind.name, {}) if model is None else model
    faces = background.synthetic_faces()
    rng = np.random.default_rng(0)
    people = [[face, assess(shrink(face.crop, rng))] for face in faces[-3:]]
    trial = _Trial(
        lambda: Matcher(kind(arrays), faces[:_COHORT]), people, [assess(shrink(p[0].crop, rng, 70)) for p in people]
    )
    for check in (trial.templates, trial.small_galleries, trial.batches, trial.order, trial.forgetting, trial.blanks):
        try:
            check()
        except (AssertionError, ValueError) as error:
            raise AssertionError(f"{kind.name} breaks a rule. {check.__doc__} {error}") from error


class _Trial:
    def __init__(self, new_bench: Callable[[], Matcher], people: list[list[Portrait]], probes: list[Portrait]) -> None:
        self._new_bench, self._people, self._probes = new_bench, people, probes

    def _gallery(self, people: Sequence[Sequence[Portrait]]) -> Matcher:
        bench = self._new_bench()
        for column, faces in enumerate(people, _COHORT):
            bench.update({column: bench.make_templates([faces])[0]}, {column: faces[0]})
        return bench

    def _scores(self, bench: Matcher, people: int, probes: Sequence[Portrait] = ()) -> Array:
        probes = probes or self._probes
        return bench.score(probes, np.tile(np.arange(_COHORT + people), (len(probes), 1)))

    def templates(self) -> None:
        """Templates are vectors of one length, and another instance rebuilds the same from the same faces."""
        people = [self._people[0][:1], self._people[1]]
        first, again = (self._new_bench().make_templates(people) for _ in range(2))
        _require(first[0].ndim == 1 and first[0].shape == first[1].shape)
        _same(np.stack(first), np.stack(again))

    def small_galleries(self) -> None:
        """Galleries of 0, 1 and 2 people work, and each person's own face scores highest."""
        for size in range(3):
            scores = self._scores(self._gallery([faces[:1] for faces in self._people[:size]]), size)
            _require(scores[:size].argmax(1).tolist() == list(range(_COHORT, _COHORT + size)))

    def batches(self) -> None:
        """A face scores the same alone as in a batch."""
        bench = self._gallery(self._people)
        _same(self._scores(bench, 3), np.vstack([self._scores(bench, 3, [probe]) for probe in self._probes]))

    def order(self) -> None:
        """The order of people, and of a person's photos, changes nothing."""
        backwards = self._scores(self._gallery(self._people[::-1]), 3)
        _same(self._scores(self._gallery(self._people), 3)[:, _COHORT:], backwards[:, : _COHORT - 1 : -1])
        _same(*self._new_bench().make_templates([self._people[0], self._people[0][::-1]]))

    def forgetting(self) -> None:
        """After a person is forgotten, scores are as if they had never been enrolled."""
        bench = self._gallery(self._people)
        self._scores(bench, 3)
        bench.update({_COHORT + 2: None}, {_COHORT + 2: None})
        scores = self._scores(bench, 3)
        _require(bool((scores[:, -1] == ABSENT).all()))
        _same(scores[:, :-1], self._scores(self._gallery(self._people[:2]), 2))

    def blanks(self) -> None:
        """A blank crop gets finite scores."""
        blanks = [assess(np.full_like(self._probes[0].crop, level)) for level in (0, 255)]
        _require(bool(np.isfinite(self._scores(self._gallery(self._people), 3, blanks)).all()))


def _require(holds: bool) -> None:
    if not holds:
        raise AssertionError


def _same(first: Array, second: Array) -> None:
    np.testing.assert_allclose(first, second, atol=0.02, rtol=0.005)
