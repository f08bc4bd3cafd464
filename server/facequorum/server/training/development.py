"""One committee's scores in all the mock galleries, as arrays with a row for each face that was shown."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facequorum.committee import GatingNetwork
from facequorum.experts.matching.index import ABSENT
from facequorum.experts.matching.references import Measurement
from facequorum.vision import CONDITIONS, Array

from ..search.cascade import CascadeStage, plan
from ..search.index import Experts
from ..search.rates import cohort_features, pair_features
from ..search.scores import ScoreTable
from ..search.search import SHORTLIST
from .dev_faces import CLEAR
from .dev_scores import DevScores

_MAX_DUPLICATES = 0.01


@dataclass(frozen=True)
class Development:
    """Shortlists are padded to one length."""

    kinds: Experts
    galleries: Sequence[DevScores]
    duplicates: Collection[tuple[str, str]] = ()
    """Pairs of ids that are one person's."""

    @property
    def experts(self) -> tuple[str, ...]:
        return self.galleries[0].table.experts

    @property
    def measurement(self) -> Measurement:
        return next(iter(self.galleries[0].table.measurements.values()), Measurement(0, np.empty(0)))

    @cached_property
    def early_stages(self) -> list[CascadeStage]:
        return [stage for stage in plan(self.kinds, self.experts, {}) if not stage.is_final]

    @cached_property
    def scores(self) -> Array:
        """Faces x experts x candidates."""
        return self._stack(lambda table: padded(table.scores, 2, ABSENT))

    @cached_property
    def features(self) -> Array:
        return self._stack(lambda t: padded(pair_features(t.conditions, t.enrolled, t.gallery_size), 1, 0))

    @cached_property
    def cohorts(self) -> Array:
        return self._stack(cohort_features)

    @cached_property
    def conditions(self) -> Array:
        return self._stack(lambda table: table.conditions)

    @cached_property
    def enrolled(self) -> Array:
        return self._stack(lambda table: padded(table.enrolled, 1, 0))

    @cached_property
    def is_listed(self) -> Array:
        """Faces x candidates: False for the padding."""
        return self.scores[:, 0] != ABSENT

    @cached_property
    def is_true(self) -> Array:
        """Faces x candidates: whether that is the face's person."""
        return np.asarray(self.candidates == self.people.astype(str).astype(object)[:, None])

    @cached_property
    def candidates(self) -> Array:
        return candidates_of([own.table for own in self.galleries])

    @cached_property
    def is_stranger(self) -> Array:
        """Whether the face's person is not enrolled, under any id."""
        found = ~self.is_known
        for pair in self.duplicates:
            for one, other in (pair, pair[::-1]):
                rows = self.people == int(one)
                found[rows] &= ~(self.candidates[rows] == other).any(1)
        return found

    @cached_property
    def is_known(self) -> Array:
        return np.concatenate([own.is_known for own in self.galleries])

    @cached_property
    def people(self) -> Array:
        return np.concatenate([own.people for own in self.galleries]).astype(int)

    @cached_property
    def groups(self) -> Array:
        return np.concatenate([own.groups for own in self.galleries])

    @cached_property
    def sizes(self) -> Array:
        return self._stack(lambda table: np.full(len(table.scores), table.gallery_size))

    @cached_property
    def pairings(self) -> Array:
        return np.concatenate([np.full(len(own.people), own.kind) for own in self.galleries])

    @cached_property
    def folders(self) -> Array:
        """The number of the training folder that each face is from."""
        return np.array([int(group.split()[0]) for group in self.groups])

    @cached_property
    def is_clear(self) -> Array:
        return np.asarray(self.pairings == f"{CLEAR} / {CLEAR}")

    def find_duplicates(self) -> set[tuple[str, str]]:
        """Public sets have some people under two names, and those would count as the worst of look-alikes.

        They are the pairs that the embedder scores as it does a typical true pair, if it does that to hardly anyone.
        """
        pretrained = [self.kinds[expert].pretrained for expert in self.experts]
        if not any(pretrained):
            return set()
        scores = self.scores[:, pretrained.index(True)]
        typical = np.median(scores[self.is_true & self.is_clear[:, None]])
        rows, columns = np.nonzero(~self.is_true & (scores > typical))
        pairs = zip(self.people[rows].astype(str).tolist(), self.candidates[rows, columns].tolist(), strict=True)
        found = {(min(pair), max(pair)) for pair in pairs}
        return found if len(found) <= _MAX_DUPLICATES * len(set(self.people)) else set()

    def gated(self, network: GatingNetwork, asked: Collection[str]) -> Array:
        """Faces x experts: the network's weights when only these experts answer, and 0 for the rest."""
        weights, is_asked = np.zeros(self.scores.shape[:2], np.float32), np.isin(self.experts, list(asked))
        names, conditions = np.array(self.experts)[is_asked].tolist(), self.conditions[:, : len(CONDITIONS)]
        weights[:, is_asked] = network.weights(names, conditions, np.zeros((len(weights), len(names), 1)))
        return weights

    def _stack(self, part: Callable[[ScoreTable], Array]) -> Array:
        return np.concatenate([part(own.table) for own in self.galleries])


def candidates_of(tables: Sequence[ScoreTable]) -> Array:
    """Faces x candidates, as ids, and "" for the padding."""
    return np.concatenate([padded(table.people, 1, "") for table in tables])


def padded(array: Array, axis: int, value: float | str) -> Array:
    widths = [(0, SHORTLIST - length if number == axis else 0) for number, length in enumerate(array.shape)]
    return np.pad(array, widths, constant_values=value)
