"""The whole of training, in order."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from facequorum.experts import Background, installed_experts, recipes
from facequorum.experts.background import pack_faces
from facequorum.experts.synthetic import synthetic_faces
from facequorum.vision import open_detector

from ..errors import Refusal
from ..models import Models
from ..progress import Progress, silent
from .corpus import Sitter, augment, read_sitters
from .gate import fit_rules
from .rehearsal import Rehearsal, rehearse

FOLDS = 3
MIN_PEOPLE, MIN_REPEATED = 60, 30
"""The fewest people that the arithmetic works with, and how many need two photos. A good model needs thousands."""


def train_background(folders: Iterable[tuple[Path, bool]], models: Models, progress: Progress = silent) -> Background:
    """The same photos and models give the same result on one machine."""
    sitters = read_sitters(folders, open_detector(models.detector), progress)
    repeated = sum(len(sitter.faces) > 1 and not sitter.cropped for sitter in sitters)
    if len(sitters) < MIN_PEOPLE or repeated < MIN_REPEATED:
        raise Refusal(
            "INVALID_REQUEST",
            f"Training needs a subfolder for each of at least {MIN_PEOPLE} people, {MIN_REPEATED} of them with two or "
            f"more uncropped photos. Found {len(sitters)} and {repeated}.",
        )
    rehearsals = [r for fold in range(FOLDS) for r in rehearse_fold(sitters, fold, models, progress)]
    background = fit_experts(sitters, progress, "Fitting the experts on everyone")
    return Background(background.sections | {"committee": fit_rules(rehearsals).pack()})


def split(sitters: Sequence[Sitter], fold: int) -> tuple[list[Sitter], list[Sitter]]:
    """Those fitted on and those held out, alike in how many photos they have."""
    held_out = set(sorted(range(len(sitters)), key=lambda index: len(sitters[index].faces))[fold::FOLDS])
    return [s for i, s in enumerate(sitters) if i not in held_out], [s for i, s in enumerate(sitters) if i in held_out]


def rehearse_fold(sitters: Sequence[Sitter], fold: int, models: Models, progress: Progress) -> list[Rehearsal]:
    fitted, held_out = split(sitters, fold)
    background = fit_experts(fitted, progress, f"Fitting the experts, fold {fold + 1} of {FOLDS}")
    experts = [recipe.build() for recipe in recipes(background, models.embedder).values()]
    return list(rehearse(experts, background.synthetic_faces(), held_out))


def fit_experts(sitters: Sequence[Sitter], progress: Progress, description: str) -> Background:
    corpus = augment(sitters)
    sections = {kind.name: kind.fit(corpus) for kind in progress(installed_experts(), description)}
    return Background(sections | {"synthetic": pack_faces(synthetic_faces(corpus))})
