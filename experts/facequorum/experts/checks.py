"""The contract's test suite, for our experts and for yours. It makes every call that a server makes."""

from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait, assess
from facequorum.vision.degrade import shrink

from .adaptation.domains import find_domains
from .background.model import Background
from .base import Arrays, Expert
from .matching.cameras import fit_camera, for_camera
from .matching.index import ABSENT, Entry, Query
from .matching.matcher import Matcher
from .matching.templates import make_templates

_REFERENCES = 40
_GENERAL, _CAMERA = Query(1), Query(1, "camera")


def check_expert(kind: type[Expert], model: Arrays | None = None) -> None:
    """Raise AssertionError, naming the rule, if an expert breaks the contract.

    `model` is what its `fit` returned; by default, its part of the shipped background model.
    """
    background = Background.load()
    rules = _Rules(kind, background.sections.get(kind.name, {}) if model is None else model, background)
    for rule in (
        *(rules.traits, rules.templates, rules.small_galleries, rules.batches, rules.order, rules.forgetting),
        *(rules.blanks, rules.two_steps, rules.scanning, rules.calibration),
    ):
        try:
            rule()
        except Exception as error:
            raise AssertionError(f"{kind.name} breaks a rule. {rule.__doc__} {error}") from error


class _Rules:
    """Each public method checks the rule in its docstring."""

    def __init__(self, kind: type[Expert], model: Arrays, background: Background) -> None:
        self._kind, self._model, self._background = kind, model, background
        self._population, self._rng = background.population.first(_REFERENCES), np.random.default_rng(0)
        self._people = [[face, assess(shrink(face.crop, self._rng))] for face in background.population.clear_faces[-3:]]
        self._probes = [assess(shrink(own[0].crop, self._rng, 70)) for own in self._people]
        self._entries = [Entry(number, 1) for number in range(len(self._people))]

    def _matcher(self, people: Sequence[Sequence[Portrait]] = ()) -> Matcher:
        matcher = Matcher(self._kind(self._model), self._population)
        for entry, faces in zip(self._entries, people, strict=False):
            matcher.upsert({entry: matcher.make_templates([faces])[0]})
        return matcher

    def _scores(self, matcher: Matcher, people: int, probes: Sequence[Portrait] = (), query: Query = _GENERAL) -> Array:
        probes = probes or self._probes
        slots, cohorts = (np.tile(np.arange(count), (len(probes), 1)) for count in (people, _REFERENCES))
        return matcher.score(probes, slots, cohorts, query)

    def traits(self) -> None:
        """Its cost and shortlist weight are positive, and it does not both compete and scan."""
        kind = self._kind
        _require(kind.cost > 0 and kind.shortlist_weight > 0 and not (kind.competes and kind.scans))

    def templates(self) -> None:
        """Templates are vectors of one length, and another instance rebuilds the same from the same faces."""
        people = [self._people[0][:1], [*self._people[1], *self._background.synthesiser.synthesise(self._people[1])]]
        first, again = (self._matcher().make_templates(people) for _ in range(2))
        _require(first[0].ndim == 1 and first[0].shape == first[1].shape)
        _same(np.stack(first), np.stack(again))

    def small_galleries(self) -> None:
        """Galleries of 0, 1 and 2 people work, and each person's own face scores highest, and above the references."""
        _require(bool((self._scores(empty := self._matcher(), 1) == ABSENT).all()))
        _require(not (self._kind.scans and empty.scan(self._probes, _GENERAL).scores.size))
        for size in (1, 2):
            scores = self._scores(self._matcher([faces[:1] for faces in self._people[:size]]), size)[:size]
            _require(scores.argmax(1).tolist() == list(range(size)) and (scores.diagonal() > 0).all())

    def batches(self) -> None:
        """A face scores the same alone as in a batch."""
        matcher = self._matcher(self._people)
        _same(self._scores(matcher, 3), np.vstack([self._scores(matcher, 3, [probe]) for probe in self._probes]))

    def order(self) -> None:
        """The order of people, and of a person's photos, changes nothing."""
        backwards = self._scores(self._matcher(self._people[::-1]), 3)
        _same(self._scores(self._matcher(self._people), 3), backwards[:, ::-1])
        _same(*self._matcher().make_templates([self._people[0], self._people[0][::-1]]))

    def forgetting(self) -> None:
        """After a person is forgotten, scores are as if they had never been enrolled."""
        matcher = self._matcher(self._people)
        self._scores(matcher, 3)
        matcher.remove([self._entries[-1]])
        scores = self._scores(matcher, 3)
        _require(bool((scores[:, -1] == ABSENT).all()))
        _same(scores[:, :-1], self._scores(self._matcher(self._people[:2]), 2))

    def blanks(self) -> None:
        """A blank crop gets finite scores."""
        blanks = [assess(np.full_like(self._probes[0].crop, level)) for level in (0, 255)]
        _require(bool(np.isfinite(self._scores(self._matcher(self._people), 3, blanks)).all()))

    def two_steps(self) -> None:
        """`look_again`, given the rows from `glance`, agrees with `describe`."""
        expert = self._kind(self._model)
        _same(expert.look_again(self._probes, expert.glance(self._probes)), expert.describe(self._probes))

    def scanning(self) -> None:
        """If it scans, a glance finds each person, and a whole gallery gives the same scores as a shortlist."""
        if self._kind.scans:
            matcher = self._matcher(self._people)
            first = matcher.scan(self._probes, _GENERAL, glance=True)
            _require(first.scores.argmax(1).tolist() == [0, 1, 2])
            full = matcher.scan(self._probes, _GENERAL, glanced=first.features)
            _same(full.scores, self._scores(matcher, 3))
            last = np.tile(full.slots[:, -2:], (len(self._probes), 1))
            _same(matcher.rescore(full.features, full.cohort_means, last, _GENERAL), full.scores[:, -2:])
            _require(matcher.cross_scores(self._probes).scores.argmax(1).tolist() == [0, 1, 2])

    def calibration(self) -> None:
        """Once adapted to a camera, it gives each person's own face their highest score."""
        expert, matcher = self._kind(self._model), self._matcher(self._people)
        footage = self._background.population.faces(_REFERENCES, 2 * _REFERENCES)
        strangers = [assess(shrink(face.crop, self._rng, 40), 40) for face in footage]
        model = fit_camera(expert, self._population, strangers, find_domains(strangers))
        adapted = for_camera(expert, model.adaptation, model.domains)
        matcher.open_profile(_CAMERA.profile, model)
        matcher.upsert(dict(zip(self._entries, make_templates(adapted, self._people), strict=True)), _CAMERA.profile)
        _require(self._scores(matcher, 3, query=_CAMERA).argmax(1).tolist() == [0, 1, 2])
        matcher.close_profile(_CAMERA.profile)


def _require(holds: bool | np.bool_) -> None:
    if not holds:
        raise AssertionError


def _same(first: Array, second: Array) -> None:
    np.testing.assert_allclose(first, second, atol=0.02, rtol=0.005)
