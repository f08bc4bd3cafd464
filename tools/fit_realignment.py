"""Fits how the embedding expert realigns a turned face, and prints the numbers for `experts/methods/realignment.py`.

    python -m tools.fit_realignment DATA

DATA holds `cfp/train`, `london` and `bfw/train`. Each face is moved at random several times, and SFace scores each copy
against other photos of the person. A quadratic in the move is fitted to the scores, and its peak is the best move.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facequorum import vision
from facequorum.experts import Embedding
from facequorum.experts.descriptors import unit
from facequorum.experts.methods.realignment import move, predictors
from facequorum.vision import Array, Portrait
from facequorum.vision.geometry import warp
from tools.testkit.embedders import SFACE, models_of

SPREAD = np.array([0.08, 4.0, 3.0, 0.11])
"""The standard deviation of each part of a random move."""
PAIRS = 3
"""How many random moves a face gets. Each is also made in reverse."""


def people(data: Path) -> Iterator[tuple[list[Path], list[Path]]]:
    """Each person's reference photos, and the photos to move."""
    for folder in sorted(data.glob("cfp/train/*")):
        yield sorted(folder.glob("frontal*")), sorted(folder.glob("profile*"))
    for folder in sorted(data.glob("london/*/")):
        yield (
            [folder / "neutral_front.jpg"],
            [*sorted(folder.glob("neutral*profile*")), *folder.glob("smiling_left_3*")],
        )
    for folder in sorted(data.glob("bfw/train/*"))[::2]:
        photos = sorted(folder.iterdir())
        yield photos[3:6], photos[6:9]


def trials(data: Path) -> tuple[list[Portrait], Array, Array]:
    """The faces, each one's moves, and the score of each move, in standard deviations above other people's scores."""
    models, rng = models_of(SFACE), np.random.default_rng(0)
    assert models.embedder
    detector, expert = vision.open_detector(models.detector), Embedding(models.embedder.arrays())

    def portraits(paths: list[Path]) -> list[Portrait]:
        found = (vision.find_faces(vision.load(path), detector) for path in paths)
        return [vision.assess(faces[0].crop) for faces in found if faces]

    references, faces, owners = [], [], []
    for person, (enrolled, probes) in enumerate(people(data)):
        references.append(np.mean([expert.embed(face.crop) for face in portraits(enrolled)], 0))
        faces += (own := portraits(probes))
        owners += [person] * len(own)
    gallery = unit(np.array(references) - np.mean(references, 0))
    moves = rng.normal(size=(len(faces), PAIRS, len(SPREAD))) * SPREAD
    moves = np.concatenate([moves, -moves, np.zeros_like(moves[:, :1])], 1)
    scores = []
    for face, person, own_moves in zip(faces, owners, moves, strict=True):
        cosines = np.array([expert.embed(warp(face.crop, move(face.landmarks, m))) for m in own_moves]) @ gallery.T
        others = np.delete(cosines, person, 1)
        scores.append((cosines[:, person] - others.mean(1)) / others.std(1))
    return faces, moves, np.array(scores)


def fit(inputs: Array, moves: Array, scores: Array) -> Array:
    """The matrix that takes a face's `inputs` to its best move. Each face has its own level, and all one curvature."""
    parts = moves.shape[-1]
    slopes = (moves[..., None] * inputs[:, None, None]).reshape(*scores.shape, -1)
    curves = (moves[..., None] * moves[..., None, :]).reshape(*scores.shape, -1)
    terms = np.concatenate([slopes, -curves / 2], -1)
    terms -= terms.mean(1, keepdims=True)
    weights = np.linalg.lstsq(terms.reshape(scores.size, -1), scores.ravel(), rcond=1e-10)[0]
    slope, curvature = (part.reshape(parts, -1) for part in np.split(weights, [slopes.shape[-1]]))
    return np.linalg.solve(curvature, slope)


if __name__ == "__main__":
    faces, moves, scores = trials(Path(sys.argv[1]))
    print(fit(np.array([predictors(face.landmarks) for face in faces]), moves, scores).round(3).tolist())
