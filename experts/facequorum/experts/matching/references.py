"""What one expert makes of the reference population. Working that out is slow, so it is cached on disk."""

import hashlib
import logging
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from facequorum.vision import Array

from ..base import Arrays, Expert
from ..population import CLEAR, Population
from .templates import FACE_BATCH

log = logging.getLogger(__name__)

NEIGHBOURS, SLOW_NEIGHBOURS = 10, 4
"""How many of a face's best scores make its cohort mean: for an expert that scans, and for one that cannot."""
SLOW_COHORT = 24
"""An expert that cannot scan compares each template with only this many faces."""
_TAIL, _TAIL_DEVIATIONS = (0.9, 0.995), 1.294
"""Two quantiles, and the number of standard deviations between them in a normal distribution."""
_FINGERPRINT_FACES = 24
_FORMAT = 2


class Measurement(NamedTuple):
    """How a pretrained network behaves on the reference population."""

    separation: float
    """The median normalised score between twins: how far it puts the same face above look-alikes."""
    fingerprint: Array
    """Scores between a few faces. They identify a network, whatever its file's format or the precision it runs in."""


class References(NamedTuple):
    features: Array
    templates: Array
    scale: float
    """The unit of normalised scores: the spread of the upper tail of scores between strangers."""
    typical: Array
    """The median `nearness` of the reference faces themselves."""
    measurement: Measurement | None = None

    def pack(self) -> Arrays:
        arrays = {"features": self.features, "templates": self.templates, "scale": np.array(self.scale)}
        arrays["typical"] = self.typical
        if self.measurement:
            arrays |= {name: np.asarray(value) for name, value in self.measurement._asdict().items()}
        return arrays

    @classmethod
    def unpack(cls, arrays: Arrays) -> "References":
        measured = Measurement(float(arrays["separation"]), arrays["fingerprint"]) if "separation" in arrays else None
        return cls(arrays["features"], arrays["templates"], float(arrays["scale"]), arrays["typical"], measured)


def neighbours(expert: Expert) -> int:
    return NEIGHBOURS if expert.scans else SLOW_NEIGHBOURS


def best_scores(raw: Array, count: int) -> Array:
    """Each row's highest scores, the highest first."""
    return -np.sort(np.partition(-raw, count - 1, axis=1)[:, :count], axis=1)


def nearness(to_references: Array, count: int) -> Array:
    """Faces x 2: the mean of a face's best scores against the reference faces, and how far that is above its median."""
    best = best_scores(to_references, count).mean(1)
    return np.column_stack([best, best - np.median(to_references, 1)])


def describe_population(expert: Expert, population: Population) -> References:
    """From a single view of each face. An expert that cannot scan uses only the clear ones."""
    count, rows, templates = len(population) if expert.scans else min(len(population), CLEAR), [], []
    for start in range(0, count, FACE_BATCH):
        glanced = expert.glance(population.faces(start, min(start + FACE_BATCH, count)))
        templates += [expert.enroll(row[None]) for row in glanced]
        rows += [glanced] if expert.scans or start < SLOW_COHORT else []
    features, table = np.vstack(rows)[: count if expert.scans else SLOW_COHORT], np.array(templates, np.float32)
    others = slice(0 if expert.scans else SLOW_COHORT, count)  # a face's own template would outcompete all the rest
    raw, is_related = expert.compare(features, table[others]), population.related()[: len(features), others]
    unrelated = np.where(is_related, raw.min(), raw)
    probe_means, template_means = (best_scores(each, neighbours(expert)).mean(1) for each in (unrelated, unrelated.T))
    centred = (raw - (probe_means[:, None] + template_means) / 2)[~is_related]
    scale = float(max(np.ptp(np.quantile(centred, _TAIL)) / _TAIL_DEVIATIONS, centred.std() / 4, 1e-9))
    typical = np.median(nearness(unrelated, neighbours(expert)), 0)
    if not (expert.pretrained and expert.scans):
        return References(features, table, scale, typical)
    twinned, twins = population.twins()
    mated = expert.compare(expert.glance(twins), table[twinned]).diagonal() - template_means[twinned] if twins else [0]
    fingerprint = raw[np.triu_indices(_FINGERPRINT_FACES, 1)]
    return References(features, table, scale, typical, Measurement(float(np.median(mated)) / scale, fingerprint))


def cached_references(expert: Expert, population: Population, key: str) -> References:
    """`key` names the expert's code and model. The cache holds nothing about anyone, and may be deleted at any time."""
    digest = hashlib.sha256(f"{_FORMAT} {key} {population.digest}".encode()).hexdigest()
    path = platformdirs.user_cache_path("facequorum") / "references" / f"{digest[:32]}.npz"
    with suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile), np.load(path) as file:
        cached, first = References.unpack(file), expert.glance(population.faces(0, 1))
        # An expert's author may have changed its code, and not its version.
        if np.linalg.norm(first - cached.features[:1]) <= 0.01 * np.linalg.norm(first):
            return cached
    references = describe_population(expert, population)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            np.savez(written := Path(folder, path.name), allow_pickle=False, **references.pack())
            written.replace(path)
    except OSError as error:
        log.warning(
            "The %s expert's reference features cannot be cached, so each start is slow: %s", expert.name, error
        )
    return references
