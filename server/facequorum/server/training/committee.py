"""Fitting the committee on the mock galleries' scores: the gate, and then each embedder's tuning."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from facequorum.committee import GatingNetwork
from facequorum.committee.gates import static_weights
from facequorum.vision import Array

from ..progress import Progress
from ..search.conditions import FLAWS
from ..search.fusion import FusionModel
from ..search.rates import RateModel
from ..search.tuning import Tuning, confidence_features
from .development import Development
from .gate import fit_gate
from .margins import fit_margins, fit_mismatch, served_scores
from .mock_galleries import USUAL_YAW
from .rates import Weighting, fit_claim_levels, fit_rates

MIN_FALSE_ALARMS = 10
"""A rate counts as measured if at least this many different faces of strangers would pass at it."""
_MISLABELLED_SCORE = 1.0


def fit_fusion_model(committees: Sequence[Development], progress: Progress) -> FusionModel:
    """`committees` come weakest first."""
    duplicates = committees[-1].find_duplicates()
    committees = [replace(dev, duplicates=duplicates) for dev in committees]
    network, factors = fit_gate(committees)
    pairs = list(zip(committees, factors, strict=True))
    tunings = [_fit_tuning(dev, network, own) for dev, own in progress(pairs, "Fitting error rates")]
    faces = len(np.unique(committees[0].conditions[committees[0].is_stranger], axis=0))
    fusion, strongest = FusionModel(network, tunings, MIN_FALSE_ALARMS / faces), committees[-1]
    # A frontal face that an embedder takes for no more than a look-alike of its person was most likely misfiled.
    own = served_scores(fusion, (each.table for each in strongest.galleries), claims=True)
    yaw = FLAWS.index("yaw")
    is_frontal = np.maximum(strongest.conditions[:, [yaw]], strongest.enrolled[..., yaw]) < USUAL_YAW
    is_low = strongest.is_true & is_frontal & (own < _MISLABELLED_SCORE)
    is_mislabelled = np.asarray(is_low.any(1)) & (len(tunings) > 1)
    tunings = [
        replace(
            tuning,
            margins=fit_margins(fusion, dev),
            mismatch=fit_mismatch(fusion, dev, is_mislabelled),
        )
        for tuning, dev in zip(tunings, committees, strict=True)
    ]
    return FusionModel(network, tunings, fusion.lowest_rate)


def _fit_tuning(dev: Development, network: GatingNetwork, factors: Array) -> Tuning:
    """All but its margins."""
    counted = dev.is_clear & dev.is_known & (dev.sizes >= np.quantile(dev.sizes[dev.is_clear & dev.is_known], 0.75))
    accuracy = np.take_along_axis(dev.is_true, dev.scores.argmax(2), 1)[counted].mean(0)
    weights = dev.gated(network, dev.experts) * factors
    rates = fit_rates(dev, weightings(dev, network, factors, accuracy), np.flatnonzero(dev.is_stranger))
    return Tuning(
        experts=np.array(dev.experts),
        accuracy=accuracy,
        factors=factors,
        shares=np.quantile(weights / weights.sum(1, keepdims=True), 0.9, 0),
        confidence=_fit_confidence(dev, rates),
        margins=np.zeros((0, 3)),
        mismatch=np.zeros(()),
        claims=fit_claim_levels(dev, rates, weights),
        separation=np.array(dev.measurement.separation),
        fingerprint=dev.measurement.fingerprint,
        rates=rates,
    )


def weightings(dev: Development, network: GatingNetwork, factors: Array, accuracy: Array) -> list[Weighting]:
    """The default first. Then the early stages, one expert alone, and weights as other gates and feedback give them."""
    rng, (faces, experts) = np.random.default_rng(0), dev.scores.shape[:2]
    full, stages = dev.gated(network, dev.experts) * factors, dict.fromkeys(s.experts for s in dev.early_stages)
    others = np.stack([full, np.broadcast_to(static_weights(accuracy), full.shape), np.ones_like(full)])
    varied = others[rng.integers(3, size=faces), np.arange(faces)] * np.exp(rng.normal(0, 1, full.shape))
    return [
        Weighting(full, 1),
        Weighting(full, 0.3, claims=True),
        *(Weighting(dev.gated(network, asked) * factors, 0.3) for asked in stages),
        Weighting(np.eye(experts)[rng.integers(experts, size=faces)], 0.5),
        Weighting(varied, 0.3),
    ]


def _fit_confidence(dev: Development, rates: RateModel) -> Array:
    """For each expert, the probability that its choice is right, where half of the faces are strangers'."""
    alone = np.where(dev.is_listed[:, None], rates.alone(dev.scores, dev.features, dev.cohorts), -np.inf)
    chosen, weights = alone.argmax(2), np.where(dev.is_known, 1 / dev.is_known.mean(), 1 / dev.is_stranger.mean())
    features = np.take_along_axis(confidence_features(alone), chosen[..., None, None], 2)[:, :, 0]
    is_right = np.take_along_axis(dev.is_true, chosen, 1)
    fits = (
        LogisticRegression(fit_intercept=False).fit(features[:, expert], is_right[:, expert], weights)
        for expert in range(len(dev.experts))
    )
    return np.vstack([fit.coef_ for fit in fits])
