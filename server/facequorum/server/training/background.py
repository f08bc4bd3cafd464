"""The whole of training, in order."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from facequorum.common.errors import Code
from facequorum.experts import Background, installed_experts, specs
from facequorum.experts.adaptation.domains import find_domains, pack_domains
from facequorum.experts.adaptation.synthesis import NEAR_ENOUGH
from facequorum.experts.background.blends import synthetic_faces
from facequorum.experts.background.model import pack_faces
from facequorum.vision import open_detector

from ..errors import ServiceError
from ..models.manifest import Models
from ..progress import Progress, silent
from .corpus import Subject, augment, read_subjects
from .dev_scores import DevScores, score_mock_galleries
from .gate import fit_fusion_model

MIN_PEOPLE, MIN_REPEATED = 60, 30
"""The fewest people that the arithmetic works with, and how many need two photos. A good model needs thousands."""
_CLUSTERED = 600


def train_background(folders: Iterable[tuple[Path, bool]], models: Models, progress: Progress = silent) -> Background:
    """The same photos and models give the same result on one machine."""
    subjects = read_subjects(folders, open_detector(models.detector), progress)
    repeated = [person.held_out for person in subjects if len(person.faces) > 1 and not person.cropped]
    if len(subjects) < MIN_PEOPLE or len(repeated) < MIN_REPEATED or sum(repeated) < 2:
        raise ServiceError(
            Code.INVALID_REQUEST,
            f"Training needs a subfolder for each of at least {MIN_PEOPLE} people, {MIN_REPEATED} of them with two or "
            f"more uncropped photos. Found {len(subjects)} and {len(repeated)}.",
        )
    fusion = fit_fusion_model(score_held_out(subjects, models, progress))
    background = fit_experts(subjects, progress, "Fitting the experts on everyone")
    return Background(background.sections | {"committee": fusion.pack()})


def score_held_out(subjects: Sequence[Subject], models: Models, progress: Progress) -> list[DevScores]:
    background = fit_experts([s for s in subjects if not s.held_out], progress, "Fitting the experts on two thirds")
    held_out = [subject for subject in subjects if subject.held_out]
    return list(score_mock_galleries(specs(background, models.embedder), background, held_out))


def fit_experts(subjects: Sequence[Subject], progress: Progress, description: str) -> Background:
    corpus = augment(subjects)
    sections = {kind.name: kind.fit(corpus) for kind in progress(installed_experts(), description)}
    photos = [person.faces[0] for person in subjects if not person.cropped][:_CLUSTERED]
    if turned := [domain for domain in find_domains(photos) if np.hypot(*domain.pose) > NEAR_ENOUGH][:2]:
        sections["domains"] = pack_domains(turned)
    return Background(sections | {"synthetic": pack_faces(synthetic_faces(corpus)), "head": Background.load().head})
