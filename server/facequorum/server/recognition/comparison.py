"""Comparing faces with each other, with no gallery."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from facequorum.common.errors import Code
from facequorum.experts import Stage
from facequorum.vision import Array, Portrait

from ..errors import ServiceError
from ..search.cascade import has_pretrained
from ..search.conditions import conditions_of
from ..search.fusion import FusionModel
from ..search.index import GalleryIndex
from ..search.pool import Failure
from ..search.rates import ANCHOR
from ..search.scores import ScoreTable

_PAIRS_AT_ONCE = 20_000
"""Fusing takes about a kilobyte for each."""
_MAX_MARGIN = 100.0


class Comparison(NamedTuple):
    """Both are faces x faces, and symmetric."""

    scores: Array
    """As in verification: about one pair of look-alike strangers in 10^score gets as high."""
    margins: Array
    """Negative for clearly different people: hardly any pair of one person's photos scores so low."""

    def groups(self, rows: Sequence[int]) -> Array:
        """A number for each of these faces. Two groups differ clearly on average, so one odd pair splits nobody."""
        if len(rows) == 1:
            return np.zeros(1, int)
        distances = _MAX_MARGIN - self.margins[np.ix_(rows, rows)].clip(-_MAX_MARGIN, _MAX_MARGIN)
        return fcluster(linkage(squareform(distances, checks=False), "average"), _MAX_MARGIN, "distance")


def largest_group(groups: Array) -> Array:
    """Whether each face is in it. None is, if another group is as large."""
    sizes = np.bincount(groups)
    return (groups == sizes.argmax()) & (np.sum(sizes == sizes.max()) == 1)


def compare(index: GalleryIndex, fusion: FusionModel, faces: Sequence[Portrait]) -> Comparison:
    """By the early stages' experts, from one view of each face. It is background work, and raises if none answers."""
    up = {name: kind for name, kind in index.experts.items() if kind.scans and name in index.pool.up()}
    through = Stage.FIRST if has_pretrained(up) else Stage.SECOND
    replies = index.pool.cross_scores([name for name, kind in up.items() if kind.stage <= through], faces)
    if not (answers := {name: reply for name, reply in replies.items() if not isinstance(reply, Failure)}):
        raise ServiceError(Code.UNAVAILABLE, "Too few experts are answering to check the photos: try again shortly.")
    conditions = conditions_of(faces)
    as_enrolled = np.pad(conditions, ((0, 0), (0, 1)))
    table = ScoreTable(
        tuple(answers),
        np.stack([answer.scores for answer in answers.values()], 1),
        np.stack([answer.nearness for answer in answers.values()], 1),
        conditions,
        np.broadcast_to(as_enrolled, (len(faces), *as_enrolled.shape)),
        np.empty(0),
        measurements={name: answer.measurement for name, answer in answers.items() if answer.measurement},
    )
    terms, step = fusion.terms(table), max(_PAIRS_AT_ONCE // len(faces), 1)
    parts = (table.rows(slice(start, start + step)) for start in range(0, len(faces), step))
    scores = np.vstack([fusion.fuse(terms, part, claims=True).scores for part in parts])
    scores = (scores + scores.T) / 2
    return Comparison(scores, scores - min(float(fusion.tuning(table).mismatch), ANCHOR))
