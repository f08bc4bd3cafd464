"""One expert at work: a desk for cameras in general, and one for each calibrated camera."""

from collections.abc import Mapping, Sequence

from facequorum.vision import Array, Portrait

from ..adaptation.domains import Domain
from ..adaptation.pose_models import PoseModels
from ..base import Arrays, Expert
from .index import Probes, TemplateIndex, fit_normaliser, make_templates


def for_camera(expert: Expert, adaptation: Arrays, domains: Sequence[Domain]) -> Expert:
    """The expert as it works for one camera."""
    adapted = expert.adapted(adaptation) if adaptation else expert
    return PoseModels(adapted, domains) if expert.pose_models else adapted


class Matcher:
    """A site is the key of a camera's calibration. The desk for cameras in general has the site ""."""

    CHANGES = ("update", "open_site", "seat_at_site", "close_site")
    """The methods that change its state."""

    def __init__(self, expert: Expert, synthetic: Sequence[Portrait]) -> None:
        self._expert = expert
        expert.warm_up(synthetic)
        self._desks = {"": TemplateIndex(expert, fit_normaliser(expert, synthetic))}

    def make_templates(self, people: Sequence[Sequence[Portrait]]) -> list[Array]:
        return make_templates(self._expert, people)

    def update(self, templates: Mapping[int, Array | None], cohort: Mapping[int, Portrait | None]) -> None:
        """As `Desk.update`. The same columns are cleared at every site, since what they held is out of date."""
        for site, desk in self._desks.items():
            desk.update(dict.fromkeys(templates) if site else templates, {} if site else cohort)

    def open_site(self, site: str, adaptation: Arrays, domains: Sequence[Domain], normaliser: Arrays) -> None:
        self._desks[site] = TemplateIndex(for_camera(self._expert, adaptation, domains), normaliser)

    def seat_at_site(self, site: str, templates: Mapping[int, Array | None]) -> None:
        self._desks[site].update(templates)

    def close_site(self, site: str) -> None:
        self._desks.pop(site, None)

    def likeness(self, faces: Sequence[Portrait]) -> Array:
        return self._desks[""].likeness(faces)

    def glance(self, faces: Sequence[Portrait], site: str = "") -> tuple[Array, Array]:
        return self._desks[site].glance(faces)

    def scan(self, probes: Probes, site: str = "", glanced: Array | None = None, trial: bool = False) -> Array:
        return self._desks[site].scan(probes, glanced, trial)

    def score(self, probes: Probes, shortlists: Array, site: str = "") -> Array:
        return self._desks[site].score(probes, shortlists)
