"""Folders of photos to the faces that the experts are fitted on."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facequorum.experts import Corpus
from facequorum.experts.adaptation.synthesis import turned
from facequorum.vision import Array, Detector, PictureError, Portrait, assess, degrade, find_faces, load, subject
from facequorum.vision.folders import people_in
from facequorum.vision.head import Head
from facequorum.vision.pose import Pose, pose_of

from ..progress import Progress
from .groups import group_finder
from .lights import lights_of, under

MAX_PHOTOS = 64
"""The most photos that are used of one person, so that nobody dominates."""


@dataclass(frozen=True)
class Subject:
    """One person in the training data."""

    faces: list[Portrait]
    cropped: bool
    held_out: bool
    group: str
    """Its folder's number, and its name there. People of one group look broadly alike, or share a camera."""


def is_held_out(name: str) -> bool:
    """Whether this person is among the third who are kept for fitting the gate. `convnet` never saw those."""
    return hashlib.sha256(name.encode()).digest()[0] % 3 == 0


def read_subjects(
    folders: Iterable[tuple[Path, bool]], detector: Detector, progress: Progress, group: str = ""
) -> list[Subject]:
    """A folder has a subfolder for each person, and a flag for whether it holds tight crops. Bad photos are skipped.

    Each folder's people are a group, which is divided further by what the regular expression `group` finds in
    their subfolders' names.
    """
    group_of = group_finder(group)
    albums = [
        (name, paths, cropped, f"{number} {group_of(name)}")
        for number, (folder, cropped) in enumerate(folders)
        for name, paths in people_in(folder).items()
        if name
    ]
    subjects = []
    for name, paths, cropped, own_group in progress(albums, "Aligning faces"):
        faces = []
        for path in paths[:MAX_PHOTOS]:
            with suppress(PictureError):
                face = subject(find_faces(load(path), detector, cropped))
                faces.append(assess(face.crop, face.size))
        if faces:
            subjects.append(Subject(faces, cropped, is_held_out(name), own_group))
    return subjects


def turn(head: Head, face: Portrait, rng: np.random.Generator, most: int) -> Array:
    """The face as a camera would see it from one side, by up to `most` degrees, and from above or below."""
    yaw, pitch = 15 * rng.integers(most // 15 + 1), 15 * rng.integers(-2, most // 20 + 1)
    pose = Pose(float(np.copysign(yaw, pose_of(face.landmarks).yaw)), float(pitch))
    return turned(head, head.fit(face.crop, face.landmarks, rng.normal(0, 0.5, head.modes)), pose)


def augment(subjects: Sequence[Subject]) -> Corpus:
    """Each face, its mirror image, and a copy of either as a poor camera would give it, and perhaps in hard light."""
    rng = np.random.default_rng(0)
    lights = [light for each in subjects if each.cropped for light in lights_of(each.faces)]
    faces, people = [], []
    for person, each in enumerate(subjects):
        for face in each.faces:
            crops = [face.crop, face.crop[:, ::-1].copy()]
            if not each.cropped:
                change = (degrade.shrink, degrade.relight, degrade.tighten)[rng.integers(3)]
                crops.append(change(crops[rng.integers(2)], rng))
                crops += [under(lights, crops[rng.integers(2)], rng)] if lights else []
            faces += [face, *map(assess, crops[1:])]
            people += [person] * len(crops)
    return Corpus(faces, np.array(people))
