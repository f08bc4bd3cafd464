"""Fitting how much each flaw in a photo lowers its scores against the same person's other photos."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import least_squares

from facequorum.experts import Arrays, Expert
from facequorum.experts.matching.templates import describe
from facequorum.vision import Array

from ..search.conditions import conditions_of
from ..search.quality import quality_features
from .dev_faces import CLEAR, Albums

_RIDGE = 1.0


def fit_quality(faces: Mapping[str, Albums], experts: Sequence[Expert]) -> Arrays:
    photos = [
        (person, number, face)
        for albums in faces.values()
        for person, album in albums.items()
        for number, face in enumerate(album)
        if len(album) > 1
    ]
    people, numbers, portraits = (
        np.array([p[0] for p in photos]),
        np.array([p[1] for p in photos]),
        [p[2] for p in photos],
    )
    clear = slice(sum(len(album) for album in faces[CLEAR].values() if len(album) > 1))
    is_own = people[:, None] == people[clear]
    is_mate = is_own & (numbers[:, None] != numbers[clear])

    def leads(expert: Expert) -> Array:
        """How far each photo's scores against its person's other photos lie above those against other people's."""
        features = describe(expert, portraits)
        scores = expert.compare(features, np.stack([expert.enroll(row[None]) for row in features[clear]]))
        lead = scores.mean(1, where=is_mate) - scores.mean(1, where=~is_own)
        return lead / np.median(lead[clear])

    kept, flaws = np.mean([leads(expert) for expert in experts], 0), quality_features(conditions_of(portraits))

    def errors(values: Array) -> Array:
        return np.append(np.exp(values[0] - flaws @ values[1:]) - kept, _RIDGE * values[1:])

    fitted = least_squares(errors, np.full(1 + flaws.shape[1], 0.1), bounds=(0, np.inf)).x
    return {"losses": fitted[1:].astype(np.float32)}
