"""An expert as it works for one calibrated camera."""

from collections.abc import Sequence
from typing import NamedTuple

from facequorum.vision import Array, Portrait

from ..adaptation.domains import Domain
from ..adaptation.pose_models import PoseModels
from ..base import Arrays, Expert
from ..population import Population
from .index import TemplateIndex
from .normalisation import ScoreNormaliser
from .references import SLOW_COHORT, References, describe_population
from .templates import describe


class CameraModel(NamedTuple):
    """What calibration fitted for one expert and one camera."""

    domains: Sequence[Domain]
    adaptation: Arrays
    cohort: Arrays
    """The features of the camera's `strangers` and, if there is an adaptation, the adapted expert's references."""


def for_camera(expert: Expert, adaptation: Arrays, domains: Sequence[Domain]) -> Expert:
    adapted = expert.adapted(adaptation) if adaptation else expert
    return PoseModels(adapted, domains) if expert.pose_models else adapted


def fit_camera(
    expert: Expert, population: Population, strangers: Sequence[Portrait], domains: Sequence[Domain]
) -> CameraModel:
    adaptation = expert.adapt(population.clear_faces, strangers)
    adapted = expert.adapted(adaptation) if adaptation else expert
    own = describe(for_camera(adapted, {}, domains), strangers if expert.scans else strangers[:SLOW_COHORT])
    references = describe_population(adapted, population).pack() if adaptation else {}
    return CameraModel(domains, adaptation, {**references, "strangers": own})


def camera_index(general: TemplateIndex, model: CameraModel) -> TemplateIndex:
    """An empty index for the camera."""
    expert = for_camera(general.expert, model.adaptation, model.domains)
    references = References.unpack(model.cohort) if model.adaptation else general.normaliser.references
    if isinstance(expert, PoseModels):
        features: Array = expert.in_every_domain(references.features)
        references = references._replace(features=features, templates=expert.tiled(references.templates))
    return TemplateIndex(expert, ScoreNormaliser(expert, references, model.cohort["strangers"]))
