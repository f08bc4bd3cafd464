"""The contract that every expert implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

import numpy as np

from facequorum.vision import Array, Portrait

from .descriptors import unit

Arrays = Mapping[str, Array]


@dataclass(frozen=True)
class Corpus:
    """Faces of people who will not be recognised, to learn about faces in general."""

    faces: Sequence[Portrait]
    people: Array
    """Each face's person, numbered from 0."""

    def table(self, describe: Callable[[Portrait], Array]) -> Array:
        return table(self.faces, describe)


def table(faces: Sequence[Portrait], describe: Callable[[Portrait], Array]) -> Array:
    """One flat row for each face."""
    return np.stack([describe(face).ravel() for face in faces], dtype=np.float32)


class Stage(IntEnum):
    """How early the committee asks an expert. It stops asking as soon as a face is settled."""

    FIRST = 1
    SECOND = 2
    LAST = 3


class Expert(ABC):
    """A way to compare faces. It keeps no gallery: each method is a pure function of its arguments.

    Scores may have any scale, so long as higher means more alike. The server normalises them. It calls one method at a
    time, though not always from the same thread.

    The class attributes are the expert's traits: all that the committee knows about it.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise this when stored templates no longer fit the code."""
    scans: ClassVar[bool] = True
    """Whether `compare` is quick enough for a whole gallery. If not, the expert scores only a shortlist."""
    competes: ClassVar[bool] = False
    """Whether a template's score depends on the others that it is compared with. Such an expert cannot scan."""
    synthetic: bool = False
    """Whether `enroll` is also given faces that were synthesised from the real ones."""
    pose_models: ClassVar[bool] = False
    """Whether, on a calibrated camera, each person has a template for each of the camera's domains."""
    cost: ClassVar[float] = 5.0
    """Roughly how many milliseconds `describe` takes on one face. Long work is cut into short steps by it."""
    stage: ClassVar[Stage] = Stage.LAST
    """When it is asked. An expert that the gating network was not trained with is asked at every stage."""
    shortlist_weight: ClassVar[float] = 1.0
    """How much its scores count when the experts that scan choose the shortlist."""
    pretrained: ClassVar[bool] = False
    """Whether it is a network from the operator's models folder. Such a one is measured when it starts."""
    same_person_score: ClassVar[float | None] = None
    """The score above which two faces from one camera are taken to be one person, when grouping unlabelled footage."""

    def __init__(self, model: Arrays) -> None:
        """`model` is what `fit` returned, or empty if the background model has nothing for this expert."""
        self.model = model

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        """Learn this expert's part of the background model. It must hold no one person's face or template."""
        return {}

    @classmethod
    def fingerprint(cls) -> Arrays:
        """Digests of any files that the expert reads. Stored templates are rebuilt when these change."""
        return {}

    @abstractmethod
    def describe(self, faces: Sequence[Portrait]) -> Array:
        """Feature extraction: one row of features for each of one or more faces."""

    def glance(self, faces: Sequence[Portrait]) -> Array:
        """Features from a single view of each face. An expert may trade a little accuracy for speed here."""
        return self.describe(faces)

    def look_again(self, faces: Sequence[Portrait], glanced: Array) -> Array:
        """The same result as `describe`, reusing the rows that `glance` gave for these faces."""
        return self.describe(faces)

    def warm_up(self, faces: Sequence[Portrait]) -> None:  # noqa: B027
        """Do any slow preparation before serving. The faces are synthetic, for use as sample inputs."""

    def adapt(self, stills: Sequence[Portrait], strangers: Sequence[Portrait]) -> Arrays:
        """Learn about a camera, by comparing clear synthetic `stills` with the camera's own faces of `strangers`."""
        return {}

    def adapted(self, adaptation: Arrays) -> "Expert":
        """A copy of this expert for one camera, given what `adapt` returned. Not called if that was empty."""
        return self

    def enroll(self, features: Array) -> Array:
        """One person's rows as their template: a float32 vector whose length is the same for everyone."""
        return unit(features.mean(0))

    def compare(self, features: Array, templates: Array) -> Array:
        """Scores, faces x templates."""
        return features @ templates.T


class ExpertWrapper(Expert):
    """An expert that is built on another, and has all of its traits."""

    def __init__(self, expert: Expert) -> None:
        self._expert = expert
        vars(self).update({trait: getattr(expert, trait) for trait in Expert.__annotations__})
