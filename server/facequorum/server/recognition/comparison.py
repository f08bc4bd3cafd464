"""Comparing faces with each other, with no gallery."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facequorum.common.errors import Code
from facequorum.experts import Background, Stage
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import Array, Portrait

from ..errors import ServiceError
from ..search.cascade import has_pretrained
from ..search.conditions import conditions_of
from ..search.fusion import FusionModel
from ..search.index import GalleryIndex
from ..search.pool import Failure
from ..search.quality import qualities
from ..search.rates import ANCHOR
from ..search.scores import ScoreTable


class Comparison(NamedTuple):
    """Both are faces x faces, and symmetric."""

    scores: Array
    """As in verification: about one pair of look-alike strangers in 10^score gets as high."""
    differ: Array
    """Whether the two clearly show different people: hardly any pair of one person's photos, as poor, scores so low."""


def compare(index: GalleryIndex, fusion: FusionModel, background: Background, faces: Sequence[Portrait]) -> Comparison:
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
        conditions,
        np.broadcast_to(as_enrolled, (len(faces), *as_enrolled.shape)),
        np.empty(0),
        measurements={name: answer.measurement for name, answer in answers.items() if answer.measurement},
    )
    terms = pb.Terms(gate=pb.GATE_KIND_NETWORK, weights=fusion.weights(pb.GATE_KIND_NETWORK, table).tolist())
    scores = fusion.fuse(terms, table, claims=True).scores
    scores, quality = (scores + scores.T) / 2, qualities(conditions, background.sections["quality"]["losses"])
    level, slope = fusion.tuning(table).mismatch
    return Comparison(scores, scores < np.minimum(level + slope * np.minimum(quality[:, None], quality), ANCHOR))
