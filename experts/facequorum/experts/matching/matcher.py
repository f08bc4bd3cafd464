"""One expert at work, with an index for cameras in general and one for each calibrated camera."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from facequorum.common.locks import FairLock
from facequorum.vision import Array, Portrait

from ..adaptation.domains import Domain
from ..adaptation.pose_models import PoseModels
from ..base import Arrays, Expert
from .index import Candidates, Entry, Query, TemplateIndex
from .normalisation import NormaliserState, fit_normaliser
from .templates import make_templates
from .time_slicing import TimeSliced

Probes = Sequence[Portrait] | Sequence[Entry]
"""Faces; or cohort members, each of whom is to be scored as a stranger to the rest of the gallery."""


class Outdated(LookupError):
    """The call names a profile or a cohort member that has been removed since the caller's snapshot was taken."""


class CameraModel(NamedTuple):
    """What calibration fitted for one expert and one camera."""

    domains: Sequence[Domain]
    adaptation: Arrays
    normaliser: NormaliserState


def for_camera(expert: Expert, adaptation: Arrays, domains: Sequence[Domain]) -> Expert:
    """The expert as it works for one camera."""
    adapted = expert.adapted(adaptation) if adaptation else expert
    return PoseModels(adapted, domains) if expert.pose_models else adapted


class Matcher:
    """Everything that the server calls on an expert.

    Thread-safe. Long calls go in short steps under one fair lock, so a search that arrives during an enrolment waits
    for one step, and the expert's own code never runs in two threads at once. A caller that holds `lock` itself is not
    interrupted between its steps.
    """

    def __init__(self, expert: Expert, synthetic: Sequence[Portrait]) -> None:
        expert.warm_up(synthetic)
        self.lock, self._general = FairLock(), TemplateIndex(expert, fit_normaliser(expert, synthetic))
        self._indexes = {"": self._general}

    def make_templates(self, people: Sequence[Sequence[Portrait]]) -> list[Array]:
        return make_templates(self._expert(), people)

    def similarity(self, faces: Sequence[Portrait]) -> Array:
        """Faces x faces: roughly normalised scores from a single view of each. Only for an expert that scans."""
        expert = self._expert()
        features = expert.glance(faces)
        raw = expert.compare(features, np.stack([expert.enroll(row[None]) for row in features]))
        with self.lock:
            return self._general.normaliser.normalise_by_synthetic(raw, features)

    def upsert(self, templates: Mapping[Entry, Array], profile: str = "") -> None:
        """A replica that is still being loaded may not have the profile yet. It is sent those templates later."""
        with self.lock:
            if profile in self._indexes:
                self._indexes[profile].upsert(templates)

    def remove(self, people: Sequence[Entry]) -> None:
        """Wipe these people from every index, and from the cohort."""
        with self.lock:
            for index in self._indexes.values():
                for entry in people:
                    index.remove(entry)

    def add_to_cohort(self, faces: Mapping[Entry, Portrait]) -> None:
        for entry, features in zip(faces, self._expert().describe(list(faces.values())), strict=True):
            with self.lock:
                self._general.add_to_cohort(entry, features)

    def open_profile(self, profile: str, model: CameraModel) -> None:
        """Start an empty index for a calibrated camera, unless it is open already."""
        with self.lock:
            if profile not in self._indexes:
                expert = for_camera(self._general.expert, model.adaptation, model.domains)
                self._indexes[profile] = TemplateIndex(expert, model.normaliser)

    def close_profile(self, profile: str) -> None:
        with self.lock:
            self._indexes.pop(profile, None)

    def scan(self, probes: Probes, query: Query, glance: bool = False, glanced: Array | None = None) -> Candidates:
        """Search the whole gallery. With `glance`, from a single view; `glanced` is the features that this gave."""
        features = self._features(probes, query, glance, glanced)
        with self.lock:
            return self._index(query.profile).scan(features, query, _own_slots(probes))

    def rescore(self, features: Array, cohort_means: Array, shortlists: Array, query: Query) -> Array:
        """The scores that a scan, which gave these features and means, found for slots that it did not return."""
        with self.lock:
            return self._index(query.profile).score(features, shortlists, query, means=cohort_means)

    def score(self, probes: Probes, shortlists: Array, query: Query) -> Array:
        """For an expert that cannot scan: each probe's scores against its own row of slots."""
        features, rows = self._features(probes, query), []
        for row in (slice(at, at + 1) for at in range(len(probes))):
            with self.lock:
                index = self._index(query.profile)
                rows.append(index.score(features[row], shortlists[row], query, _own_slots(probes[row])))
        return np.vstack(rows)

    def _index(self, profile: str) -> TemplateIndex:
        if (index := self._indexes.get(profile)) is None:
            raise Outdated("The camera's profile has been closed.")
        return index

    def _expert(self, profile: str = "") -> Expert:
        return TimeSliced(self._index(profile).expert, self.lock)

    def _features(self, probes: Probes, query: Query, glance: bool = False, glanced: Array | None = None) -> Array:
        if isinstance(probes[0], Entry):
            members, cohort = cast(Sequence[Entry], probes), self._general.normaliser.cohort
            with self.lock:
                if any(self._general.was_removed(member) or member.slot not in cohort for member in members):
                    raise Outdated("Someone has left the cohort.")
                return np.stack([cohort[member.slot] for member in members])
        expert, faces = self._expert(query.profile), cast(Sequence[Portrait], probes)
        if glance:
            return expert.glance(faces)
        return expert.describe(faces) if glanced is None else expert.look_again(faces, glanced)


def _own_slots(probes: Probes) -> Array:
    return np.array([[probe.slot if isinstance(probe, Entry) else -1] for probe in probes])
