"""Folders of photos to the faces that the experts are fitted on."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facequorum.experts import Corpus
from facequorum.vision import Detector, PictureError, Portrait, degrade, find_faces, load, study, subject
from facequorum.vision.folders import people_in

from ..progress import Progress

MAX_PHOTOS = 64
"""Of one person, so that nobody dominates."""


@dataclass(frozen=True)
class Sitter:
    """One background person."""

    faces: list[Portrait]
    cropped: bool


def read_sitters(folders: Iterable[tuple[Path, bool]], detector: Detector, progress: Progress) -> list[Sitter]:
    """Each folder has a subfolder a person, and is either of tight crops or not. Unusable photos are passed over."""
    albums = [(paths, cropped) for folder, cropped in folders for name, paths in people_in(folder).items() if name]
    sitters = []
    for paths, cropped in progress(albums, "Aligning faces"):
        faces = []
        for path in paths[:MAX_PHOTOS]:
            with suppress(PictureError):
                face = subject(find_faces(load(path), detector, cropped))
                faces.append(study(face.crop, face.size))
        if faces:
            sitters.append(Sitter(faces, cropped))
    return sitters


def augment(sitters: Sequence[Sitter]) -> Corpus:
    """Each face, its mirror image, and a copy of either as a poor camera would give it."""
    rng = np.random.default_rng(0)
    faces, people = [], []
    for person, sitter in enumerate(sitters):
        for face in sitter.faces:
            crops = [face.crop, face.crop[:, ::-1].copy()]
            if not sitter.cropped:
                change = (degrade.shrink, degrade.relight, degrade.tighten)[rng.integers(3)]
                crops.append(change(crops[rng.integers(2)], rng))
            faces += [face, *map(study, crops[1:])]
            people += [person] * len(crops)
    return Corpus(faces, np.array(people))
