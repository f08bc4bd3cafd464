"""Scoring people who are blended into the reference population as if they were not.

A blend that includes either person of a pair resembles both, if they look alike. It would raise their cohort means,
and make the worst look-alikes seem harmless. So each pair is normalised without the blends of its two people.
"""

from dataclasses import dataclass, field

import numpy as np

from facequorum.experts import Expert
from facequorum.experts.matching.index import Candidates, Query, TemplateIndex
from facequorum.experts.matching.normalisation import ScoreNormaliser
from facequorum.experts.matching.references import neighbours
from facequorum.experts.population import CLEAR
from facequorum.vision import Array


@dataclass
class Identities:
    """Who is who in the present search, by their numbers in training."""

    includes: Array
    """See `Population.includes`."""
    shown: Array = field(default_factory=lambda: np.empty(0, int))
    """By probe."""
    enrolled: Array = field(default_factory=lambda: np.empty(0, int))
    """By slot."""


def means_without(scores: Array, own: Array, others: Array, count: int) -> Array:
    """Faces x others: the mean of a face's best `count` scores, of those that neither it nor the other rules out.

    `own` and `others` have a row for each, which says whether it rules out each of the first columns of `scores`.
    """
    own, others = (np.pad(part, ((0, 0), (0, scores.shape[1] - part.shape[1]))) for part in (own, others))
    columns = np.argsort(np.where(own, np.inf, -scores), axis=1)[:, : count + others.sum(1).max()]
    means = []
    for row, is_own, best in zip(scores, own, columns, strict=True):
        is_kept = ~(others[:, best] | is_own[best])
        is_kept &= is_kept.cumsum(1) <= count
        means.append(is_kept @ row[best] / is_kept.sum(1))
    return np.array(means, np.float32)


class LeaveOutIndex(TemplateIndex):
    """An expert that cannot scan has small cohorts, which leave out only each face's own person."""

    def __init__(self, identities: Identities, expert: Expert, normaliser: ScoreNormaliser) -> None:
        super().__init__(expert, normaliser)
        self._identities, self._means = identities, dict[int, Array]()

    def scan(self, features: Array, query: Query) -> Candidates:
        """It returns everyone, however large the gallery is. `nearness` is right for each probe's best candidate."""
        references, compare, count = self._references, self.expert.compare, neighbours(self.expert)
        slots, people = np.flatnonzero(self._since[: self._size] <= query.version), self._identities
        templates, shown, enrolled = (
            self._templates[slots],
            *(people.includes[each] for each in (people.shown, people.enrolled[slots])),
        )
        raw, to_references = compare(features, templates), compare(features, references.templates)
        probe_means = means_without(self.normaliser.probe_cohorts(to_references, raw), shown, enrolled, count)
        template_means = means_without(compare(references.features, templates).T, enrolled, shown, count).T
        scores = self.normaliser.normalise(raw, probe_means, template_means[..., None])
        likeness = np.where(shown, -np.inf, to_references / references.scale)[:, :CLEAR]
        is_left_out = shown | enrolled[scores.argmax(1)]
        nearness = self.normaliser.nearness(np.where(is_left_out, to_references.min(), to_references))
        return Candidates(slots[None], scores, likeness, nearness, features, probe_means, references.measurement)

    def _levels_of(self, slots: Array) -> Array:
        if self.expert.scans:
            return self._levels[slots]
        return np.array([self._mean_of(slot) for slot in slots.ravel()]).reshape(*slots.shape, 1)

    def _mean_of(self, slot: int) -> Array:
        """Kept, as the same template is in many mock galleries."""
        if (key := hash(self._templates[slot].tobytes())) not in self._means:
            scores = self.expert.compare(self._references.features, self._templates[[slot]]).T
            own = self._identities.includes[self._identities.enrolled[[slot]], : scores.shape[1]]
            self._means[key] = means_without(scores, own, own, neighbours(self.expert))
        return self._means[key]
