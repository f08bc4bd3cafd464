"""One expert at work, with an index for cameras in general and one for each calibrated camera."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facequorum.common.locks import FairLock
from facequorum.vision import Array, Portrait

from ..base import Expert
from ..population import Population
from .cameras import CameraModel, camera_index
from .index import Candidates, Entry, Query, TemplateIndex
from .normalisation import ScoreNormaliser
from .references import Measurement, cached_references, describe_population
from .templates import make_templates
from .time_slicing import TimeSliced

MakeIndex = Callable[[Expert, ScoreNormaliser], TemplateIndex]


class Outdated(LookupError):
    """The call names a profile that has been closed since the caller's snapshot was taken."""


class CrossScores(NamedTuple):
    scores: Array
    """Faces x faces: each as a probe, against each as the only enrolled photo."""
    nearness: Array
    measurement: Measurement | None


class Matcher:
    """Everything that the server calls on an expert.

    Thread-safe. Long calls go in short steps under one fair lock, so a search that arrives during an enrolment waits
    for one step, and the expert's own code never runs in two threads at once. A caller that holds `lock` itself is not
    interrupted between its steps.
    """

    def __init__(
        self, expert: Expert, population: Population, key: str | None = None, make_index: MakeIndex = TemplateIndex
    ) -> None:
        """`key` names the expert's code and model. With one, its features of the population are cached on disk."""
        expert.warm_up(population.clear_faces)
        references = cached_references(expert, population, key) if key else describe_population(expert, population)
        self.lock, self._general = FairLock(), make_index(expert, ScoreNormaliser(expert, references))
        self._indexes = {"": self._general}

    def make_templates(self, people: Sequence[Sequence[Portrait]]) -> list[Array]:
        return make_templates(self._expert(), people)

    def cross_scores(self, faces: Sequence[Portrait]) -> CrossScores:
        """Normalised scores between faces, from a single view of each. Only for an expert that scans."""
        expert, normaliser = self._expert(), self._general.normaliser
        features = expert.glance(faces)
        templates = np.array([expert.enroll(row[None]) for row in features], np.float32)
        raw, to_references = (expert.compare(features, each) for each in (templates, normaliser.references.templates))
        with self.lock:
            levels = normaliser.template_levels(templates)
        scores = normaliser.normalise(raw, normaliser.probe_means(to_references, raw[:, :0]), levels)
        return CrossScores(
            scores.astype(np.float32), normaliser.nearness(to_references), normaliser.references.measurement
        )

    def upsert(self, templates: Mapping[Entry, Array], profile: str = "") -> None:
        """A replica that is still being loaded may not have the profile yet. It is sent those templates later."""
        with self.lock:
            if profile in self._indexes:
                self._indexes[profile].upsert(templates)

    def remove(self, people: Sequence[Entry]) -> None:
        """Wipe these people from every index."""
        with self.lock:
            for index in self._indexes.values():
                for entry in people:
                    index.remove(entry)

    def open_profile(self, profile: str, model: CameraModel) -> None:
        """Start an empty index for a calibrated camera, unless it is open already."""
        with self.lock:
            if profile not in self._indexes:
                self._indexes[profile] = camera_index(self._general, model)

    def close_profile(self, profile: str) -> None:
        with self.lock:
            self._indexes.pop(profile, None)

    def scan(
        self, faces: Sequence[Portrait], query: Query, glance: bool = False, glanced: Array | None = None
    ) -> Candidates:
        """Search the whole gallery. With `glance`, from a single view; `glanced` is the features that this gave."""
        expert = self._expert(query.profile)
        if glance:
            features = expert.glance(faces)
        else:
            features = expert.describe(faces) if glanced is None else expert.look_again(faces, glanced)
        with self.lock:
            return self._index(query.profile).scan(features, query)

    def rescore(self, features: Array, cohort_means: Array, shortlists: Array, query: Query) -> Array:
        """The scores that a scan, which gave these features and means, found for slots that it did not return."""
        with self.lock:
            return self._index(query.profile).rescore(features, cohort_means, shortlists, query)

    def score(self, faces: Sequence[Portrait], shortlists: Array, cohorts: Array, query: Query) -> Array:
        """For an expert that cannot scan: each face's scores against its own row of slots, given its cohort."""
        rows = []
        for features, slots, cohort in zip(
            self._expert(query.profile).describe(faces), shortlists, cohorts, strict=True
        ):
            with self.lock:
                rows.append(self._index(query.profile).score(features, slots, cohort, query))
        return np.stack(rows)

    def _index(self, profile: str) -> TemplateIndex:
        if (index := self._indexes.get(profile)) is None:
            raise Outdated("The camera's profile has been closed.")
        return index

    def _expert(self, profile: str = "") -> Expert:
        return TimeSliced(self._index(profile).expert, self.lock)
