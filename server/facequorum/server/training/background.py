"""The whole of training, in order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from facequorum.common.errors import Code
from facequorum.experts import Arrays, Background, Corpus, Embedder, ExpertSpec, Stage, installed_experts, specs
from facequorum.experts.adaptation.domains import find_domains, pack_domains
from facequorum.experts.adaptation.synthesis import NEAR_ENOUGH
from facequorum.experts.background.blends import blend_population
from facequorum.experts.matching.templates import describe
from facequorum.vision import open_detector
from facequorum.vision.head import Head

from ..errors import ServiceError
from ..models.manifest import Models
from ..progress import Progress, silent
from .cache import CachedExpert
from .committee import fit_fusion_model
from .corpus import Subject, augment, read_subjects
from .dev_faces import in_every_condition
from .dev_scores import score_mock_galleries, served_as
from .development import Development
from .mock_galleries import draw_galleries
from .quality import fit_quality

MIN_PEOPLE, MIN_REPEATED = 60, 30
"""The fewest people that the arithmetic works with, and how many need two photos. A good model needs thousands."""
_CLUSTERED = 600


def train_background(
    folders: Iterable[tuple[Path, bool]],
    models: Sequence[Models],
    progress: Progress = silent,
    group: str = "",
) -> Background:
    """The committee is fitted with each of the `models`' embedders, and with none. The first one's detector is used.

    The same photos and models give the same result on one machine.
    """
    subjects = read_subjects(folders, open_detector(models[0].detector), progress, group)
    repeated = [person.held_out for person in subjects if len(person.faces) > 1 and not person.cropped]
    if len(subjects) < MIN_PEOPLE or len(repeated) < MIN_REPEATED or sum(repeated) < 2:
        raise ServiceError(
            Code.INVALID_REQUEST,
            f"Training needs a subfolder for each of at least {MIN_PEOPLE} people, {MIN_REPEATED} of them with two or "
            f"more uncropped photos. Found {len(subjects)} and {len(repeated)}.",
        )
    seen = [subject for subject in subjects if not subject.held_out]
    sections = fit_experts(augment(seen), progress, "Fitting the experts on two thirds")
    sections |= fit_population(subjects, sections)
    embedders = [each.embedder for each in models if each.embedder]
    quality, development = score_development(subjects, Background(sections), embedders, progress)
    sections |= {"quality": quality, "committee": fit_fusion_model(development, progress).pack()}
    return Background(sections | fit_experts(augment(subjects), progress, "Fitting the experts on everyone"))


def fit_experts(corpus: Corpus, progress: Progress, description: str) -> dict[str, Arrays]:
    return {kind.name: kind.fit(corpus) for kind in progress(installed_experts(), description)}


def fit_population(subjects: Sequence[Subject], models: dict[str, Arrays]) -> dict[str, Arrays]:
    """The reference population, and what faces are synthesised from. Look-alikes are found by the best expert."""
    best = max(installed_experts(), key=lambda kind: kind.shortlist_weight * kind.scans)
    faces = [face for subject in subjects for face in subject.faces]
    people = np.repeat(range(len(subjects)), [len(subject.faces) for subject in subjects])
    groups = np.array([subject.group for subject in subjects])[people]
    population = blend_population(faces, people, groups, describe(best(models[best.name]), faces))
    sections = {"population": population.arrays, "head": Background.load().head}
    photos = [person.faces[0] for person in subjects if not person.cropped][:_CLUSTERED]
    if turned := [domain for domain in find_domains(photos) if np.hypot(*domain.pose) > NEAR_ENOUGH][:2]:
        sections["domains"] = pack_domains(turned)
    return sections


def score_development(
    subjects: Sequence[Subject], background: Background, embedders: Sequence[Embedder], progress: Progress
) -> tuple[Arrays, list[Development]]:
    """The `quality` section, and the mock galleries' scores: first with no embedder, and then with each."""
    made, committees = _committees(Background(background.sections | {"quality": {}}), embedders)
    experts = {name: CachedExpert(spec.build()) for name, spec in made.items()}
    for expert in experts.values():
        expert.warm_up(background.population.clear_faces)
    faces = in_every_condition(subjects, Head(background.head))
    held_out = {name: {p: own for p, own in albums.items() if subjects[p].held_out} for name, albums in faces.items()}
    quality = fit_quality(held_out, [expert for expert in experts.values() if expert.stage is Stage.FIRST])
    galleries = progress(list(draw_galleries(subjects, faces)), "Scoring mock galleries")
    background = Background(background.sections | {"quality": quality})
    scores = zip(*score_mock_galleries(galleries, subjects, background, made, experts, committees), strict=True)
    found = [Development(served_as(made, names), own) for names, own in zip(committees, scores, strict=True)]
    return quality, sorted(found, key=lambda each: each.measurement.separation)


def _committees(
    background: Background, embedders: Sequence[Embedder]
) -> tuple[dict[str, ExpertSpec], list[dict[str, str]]]:
    """Every expert, each embedder under a name of its own; and for each committee, the names that those serve under."""
    made = specs(background)
    committees = [common := {name: name for name in made}]
    for number, embedder in enumerate(embedders):
        ((served, spec),) = ((name, spec) for name, spec in specs(background, embedder).items() if name not in common)
        name = f"{served} {number}"
        made[name] = replace(spec, kind=type(name, (spec.kind,), {"name": name}))
        committees.append(common | {name: served})
    return made, committees
