"""Fitting levels on the calibrated scores: for stopping early, and for clearly different people."""

from collections.abc import Iterable

import numpy as np

from facequorum.vision import Array

from ..search.cascade import CascadeStage, has_pretrained
from ..search.fusion import FusionModel
from ..search.rates import ANCHOR
from ..search.scores import ScoreTable
from ..search.search import SHORTLIST
from .development import Development, candidates_of, padded

EXTRA_FALSE_ALARMS = 0.0002
"""The share of strangers that one early stage may name, though the full committee would not."""
EXTRA_MISSES = 0.002
"""The share that one early stage may give up on, of the faces that the full committee names or alone ranks right."""
FALSE_MISMATCHES = 0.005
"""The share of pairs of one person's photos that may be taken for clearly different people."""
_SLOPES = np.linspace(0, 12, 49)


def fit_margins(fusion: FusionModel, dev: Development) -> Array:
    """A row for each early stage, as `cascade.settles` takes it."""
    full, margins = served_scores(fusion, (own.table for own in dev.galleries)), []
    is_named = full.max(1) >= ANCHOR
    is_right = dev.is_true[np.arange(len(full)), full.argmax(1)]
    for stage in dev.early_stages:
        tables = _tables(dev, stage)
        scores, unasked = served_scores(fusion, tables), np.concatenate([*map(fusion.unasked, tables)])
        best, listed = scores.max(1), candidates_of(tables)
        chose_another = listed[np.arange(len(full)), scores.argmax(1)] != dev.people.astype(str)
        needs_more = is_right & (is_named | chose_another)
        above = _quantile(best[dev.is_stranger & ~is_named] - ANCHOR, 1 - EXTRA_FALSE_ALARMS)
        below, slope = _best_line(ANCHOR - best, unasked, needs_more, dev.is_stranger)
        margins.append([max(above, 0), below, slope])
    return np.array(margins)


def fit_mismatch(fusion: FusionModel, dev: Development, is_mislabelled: Array) -> Array:
    """For the experts that compare photos at enrolment, from small, clear galleries with one photo a person."""
    tables = _tables(dev, dev.early_stages[0 if has_pretrained(dev.kinds) else -1])
    is_single = np.concatenate([padded(table.enrolled, 1, 0) for table in tables])[..., -1] == 0
    is_true = candidates_of(tables) == dev.people.astype(str).astype(object)[:, None]
    usable = is_single & ((dev.sizes <= SHORTLIST) & dev.is_clear & ~is_mislabelled)[:, None]
    return np.array(-_quantile(-served_scores(fusion, tables, claims=True)[usable & is_true], 1 - FALSE_MISMATCHES))


def served_scores(fusion: FusionModel, tables: Iterable[ScoreTable], claims: bool = False) -> Array:
    """Faces x candidates, under the gating network."""
    return np.concatenate([padded(fusion.fuse(fusion.terms(t), t, claims).scores, 1, -np.inf) for t in tables])


def _tables(dev: Development, stage: CascadeStage) -> list[ScoreTable]:
    return [own.glanced if stage.glance else own.table.of(stage.experts) for own in dev.galleries]


def _best_line(y: Array, x: Array, kept: Array, wanted: Array) -> Array:
    """The intercept and slope of the line with most of the `wanted` above it, and only `EXTRA_MISSES` of the `kept`."""
    lines = np.array([[max(_quantile(y[kept] - slope * x[kept], 1 - EXTRA_MISSES), 0), slope] for slope in _SLOPES])
    return lines[np.argmax([np.sum(y[wanted] >= level + slope * x[wanted]) for level, slope in lines])]


def _quantile(values: Array, share: float) -> float:
    """With no values, a margin that nothing meets."""
    return float(np.quantile(values, share, method="higher")) if len(values) else np.inf
