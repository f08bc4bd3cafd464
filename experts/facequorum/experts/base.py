"""What an expert is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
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


class Expert(ABC):
    """A way to compare faces. It keeps no gallery: each method is a pure function of its arguments.

    Scores may have any scale, so long as higher means more alike. `Matcher` calibrates them.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise this when stored templates no longer fit the code."""
    scans: ClassVar[bool] = True
    """Whether `compare` is quick enough for a whole gallery. If not, it gets a shortlist."""
    competes: ClassVar[bool] = False
    """Whether a template's score depends on the others that it is compared with. Such an expert cannot scan."""
    needs_model: ClassVar[bool] = False
    """Whether to leave it out of the committee if the background model was fitted without it."""
    synthetic: bool = False
    """Whether `enroll` is to be given faces synthesised from the real ones too."""
    pose_models: ClassVar[bool] = False
    """Whether, on a calibrated camera, each person is to have a template for each of its domains."""
    impostor_score: float | None = None
    """The score that about one pair of different people in a thousand exceeds, if known."""

    def __init__(self, model: Arrays) -> None:
        """`model` is what `fit` returned, or empty if the background model has nothing for this expert."""
        self.model = model

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        """Learn this expert's part of the background model. It must hold no one person's face or template."""
        return {}

    @abstractmethod
    def describe(self, faces: Sequence[Portrait]) -> Array:
        """One row of features for each of one or more faces."""

    def glance(self, faces: Sequence[Portrait]) -> Array:
        """As `describe`, for a first look. An expert may trade a little accuracy for speed here."""
        return self.describe(faces)

    def look_again(self, faces: Sequence[Portrait], glanced: Array) -> Array:
        """What `describe` gives, for faces of which `glance` gave these rows."""
        return self.describe(faces)

    def warm_up(self, faces: Sequence[Portrait]) -> None:  # noqa: B027
        """Get ready for a long life, given some pictures of nobody."""

    def adapt(self, stills: Sequence[Portrait], strangers: Sequence[Portrait]) -> Arrays:
        """Learn about a camera, from good pictures of nobody and from its own faces of people who are not enrolled."""
        return {}

    def adapted(self, adaptation: Arrays) -> "Expert":
        """This expert for one camera, given what `adapt` returned, unless that was empty."""
        return self

    def enroll(self, features: Array) -> Array:
        """One person's rows as their template: a float32 vector whose length is the same for everyone."""
        return unit(features.mean(0))

    def compare(self, features: Array, templates: Array) -> Array:
        """Scores, faces x templates."""
        return features @ templates.T
