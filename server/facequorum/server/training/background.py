"""The whole of training, in order."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from facequorum.experts import Background, installed_experts, recipes
from facequorum.experts.background import pack_faces
from facequorum.experts.domains import find_domains, pack_domains
from facequorum.experts.synthesis import NEAR_ENOUGH
from facequorum.experts.synthetic import synthetic_faces
from facequorum.vision import open_detector

from ..errors import Refusal
from ..models import Models
from ..progress import Progress, silent
from .corpus import Sitter, augment, read_sitters
from .gate import fit_rules
from .rehearsal import Rehearsal, rehearse

MIN_PEOPLE, MIN_REPEATED = 60, 30
"""The fewest people that the arithmetic works with, and how many need two photos. A good model needs thousands."""
_CLUSTERED = 600


def train_background(folders: Iterable[tuple[Path, bool]], models: Models, progress: Progress = silent) -> Background:
    """The same photos and models give the same result on one machine."""
    sitters = read_sitters(folders, open_detector(models.detector), progress)
    repeated = [sitter.held_out for sitter in sitters if len(sitter.faces) > 1 and not sitter.cropped]
    if len(sitters) < MIN_PEOPLE or len(repeated) < MIN_REPEATED or sum(repeated) < 2:
        raise Refusal(
            "INVALID_REQUEST",
            f"Training needs a subfolder for each of at least {MIN_PEOPLE} people, {MIN_REPEATED} of them with two or "
            f"more uncropped photos. Found {len(sitters)} and {len(repeated)}.",
        )
    rules = fit_rules(rehearse_held_out(sitters, models, progress))
    background = fit_experts(sitters, progress, "Fitting the experts on everyone")
    return Background(background.sections | {"committee": rules.pack()})


def rehearse_held_out(sitters: Sequence[Sitter], models: Models, progress: Progress) -> list[Rehearsal]:
    background = fit_experts([s for s in sitters if not s.held_out], progress, "Fitting the experts on two thirds")
    experts = [recipe.build() for recipe in recipes(background, models.embedder).values()]
    return list(rehearse(experts, background, [sitter for sitter in sitters if sitter.held_out]))


def fit_experts(sitters: Sequence[Sitter], progress: Progress, description: str) -> Background:
    corpus = augment(sitters)
    sections = {kind.name: kind.fit(corpus) for kind in progress(installed_experts(), description)}
    photos = [sitter.faces[0] for sitter in sitters if not sitter.cropped][:_CLUSTERED]
    if turned := [domain for domain in find_domains(photos) if np.hypot(*domain.pose) > NEAR_ENOUGH][:2]:
        sections["domains"] = pack_domains(turned)
    return Background(sections | {"synthetic": pack_faces(synthetic_faces(corpus)), "head": Background.load().head})
