"""The experts' scores in the mock galleries. The committee is fitted on these."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from facequorum.experts import Background, Expert, ExpertSpec, Stage
from facequorum.vision import Array

from ..recognition.templates import make_templates
from ..search.conditions import conditions_of
from ..search.index import Experts, GalleryIndex, Templates
from ..search.pool import LocalPool
from ..search.scores import ScoreTable
from ..search.search import SHORTLIST, Search
from .corpus import Subject
from .leave_out import Identities, LeaveOutIndex
from .mock_galleries import MockGallery


@dataclass(frozen=True)
class DevScores:
    """One mock gallery's scores, by one committee."""

    kind: str
    table: ScoreTable
    glanced: ScoreTable
    """By the first stage's experts, from one view."""
    people: Array
    """Each face's person, as an id."""
    is_known: Array
    groups: Array
    """Each face's person's group."""


def score_mock_galleries(
    galleries: Iterable[MockGallery],
    subjects: Sequence[Subject],
    background: Background,
    specs: Mapping[str, ExpertSpec],
    experts: Mapping[str, Expert],
    committees: Sequence[Mapping[str, str]],
) -> Iterator[list[DevScores]]:
    """Each gallery's scores by each committee, which maps the names of its `specs` to those that it serves under."""
    identities = Identities(background.population.includes(len(subjects)))
    pool = LocalPool(
        specs, background.population, lambda spec: experts[spec.kind.name], partial(LeaveOutIndex, identities)
    )
    index, made = GalleryIndex.empty(pool), dict[tuple[int, ...], Templates]()
    first = {name for name, kind in index.experts.items() if kind.stage is Stage.FIRST}
    for kind, enrolled, shown in (gallery for gallery in galleries if gallery.enrolled and gallery.shown):
        keys = {str(person): tuple(map(id, photos)) for person, photos in enrolled.items()}
        new = {key: photos for key, photos in zip(keys.values(), enrolled.values(), strict=True) if key not in made}
        made |= zip(new, make_templates(pool, background, list(new.values()), specs), strict=True)
        index = index.remove(list(index.entries)).upsert({person: made[key] for person, key in keys.items()})
        people, faces = np.array([str(person) for person, _ in shown], object), [face for _, face in shown]
        about = people, np.isin(people, list(keys)), np.array([subjects[person].group for person, _ in shown])
        identities.shown, identities.enrolled = people.astype(int), np.array([int(p or 0) for p in index.people])
        search = Search(index, faces, conditions_of(faces))
        glanced = [_renamed(search.run(first.intersection(names), glance=True), names) for names in committees]
        # In a small gallery every committee has the same shortlist, so the slow experts are asked only once.
        shared = search.run(specs) if len(enrolled) <= SHORTLIST else None
        tables = [_renamed(shared or search.run(names), names) for names in committees]
        yield [DevScores(kind, table, glance, *about) for table, glance in zip(tables, glanced, strict=True)]


def served_as(specs: Mapping[str, ExpertSpec], names: Mapping[str, str]) -> Experts:
    return {served: specs[name].kind for name, served in names.items()}


def _renamed(table: ScoreTable, names: Mapping[str, str]) -> ScoreTable:
    table = table.of(names)
    measurements = {names[expert]: own for expert, own in table.measurements.items()}
    return replace(table, experts=tuple(names[expert] for expert in table.experts), measurements=measurements)
