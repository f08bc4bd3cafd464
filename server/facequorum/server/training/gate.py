"""Fitting the fusion model on development scores: the gating network, experts' accuracies and strangers' scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from facequorum.committee import GatingNetwork
from facequorum.committee.gates import network_inputs
from facequorum.experts.matching.index import ABSENT
from facequorum.vision import Array

from ..search.cascade import plan
from ..search.fusion import FusionModel
from ..search.scores import ScoreTable
from ..search.search import SHORTLIST
from .dev_scores import DevScores

HIDDEN = 12
DECAY = 4e-4
BIAS_DECAY = 4e-4
"""Pulls each expert's weight toward `TYPICAL_WEIGHT`, so that one which adds little on these people keeps some."""
TYPICAL_WEIGHT = 0.3
SAME_PERSON = 6.0
"""A stranger who scores this many deviations above the rest is someone enrolled, filed under a second name."""
ABSENCE = 0.15
"""In a second copy of the data, each expert is left out this often, so that the network can do without any of them."""


def fit_fusion_model(dev_scores: Sequence[DevScores]) -> FusionModel:
    plain = [dev for dev in dev_scores if dev.kind == "plain"]
    accuracy: dict[str, float] = {}
    strangers = []
    for experts in sorted({dev.table.experts for dev in plain}, key=len):
        alike = [dev for dev in plain if dev.table.experts == experts]
        scores = np.concatenate([_padded(r.table.scores) for r in alike])
        conditions = np.concatenate([r.table.conditions for r in alike])
        truth, stranger = np.concatenate([_answers(r) for r in alike]), np.concatenate([r.truth == "" for r in alike])
        rates = (scores.argmax(2) == truth[:, None])[~stranger].mean(0)
        accuracy = dict(zip(experts, rates.tolist(), strict=True)) | accuracy
        best = scores.mean(1).max(1)
        stranger &= best < best[stranger].mean() + SAME_PERSON * best[stranger].std()
        strangers.append(ScoreTable(experts, conditions[stranger], np.empty(0), scores[stranger]))
    return FusionModel(fit_network(dev_scores), accuracy, strangers)


def fit_network(dev_scores: Sequence[DevScores]) -> GatingNetwork:
    """Maximise the likelihood of the truth under a softmax over the candidates' merged scores and "none of them"."""
    experts = max((dev.table.experts for dev in dev_scores), key=len)
    rng = np.random.default_rng(0)
    rows = [(r, r.table.experts, thin) for r in dev_scores for thin in (0, ABSENCE)]
    rows += [(r, stage.experts, 0) for r in dev_scores for stage in plan(r.experts, dict.fromkeys(experts, 1))[:-2]]
    scores = np.concatenate([_padded(r.table.of(experts)) for r, *_ in rows]).astype(np.float32)
    answered = np.concatenate(
        [np.isin(experts, asked) & (rng.random((len(r.truth), len(experts))) >= thin) for r, asked, thin in rows]
    )
    # "None of them" has a score for each kind of gallery, with the embedding expert and without. It is not kept, as
    # thresholds come from error rates.
    kind = np.unique([r.kind for r, *_ in rows for _ in r.truth], return_inverse=True)[1]
    pretrained = [name for r in dev_scores for name, expert in r.experts.items() if expert.pretrained]
    kinds, kind = np.unique(2 * kind + answered[:, np.isin(experts, pretrained)].any(1), return_inverse=True)
    truth = np.eye(SHORTLIST + 1, dtype=np.float32)[np.concatenate([_answers(r) for r, *_ in rows])]
    inputs = network_inputs(np.concatenate([r.table.conditions for r, *_ in rows]), scores, answered)
    scores *= answered[..., None]
    shapes = [(inputs.shape[1], HIDDEN), (HIDDEN,), (HIDDEN, len(experts)), (len(experts),), (len(kinds),)]

    def unflatten(flat: Array) -> tuple[GatingNetwork, Array]:
        parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        *layers, nobody = (part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))
        network = GatingNetwork(experts, *layers)
        return replace(network, output_biases=network.output_biases + np.log(TYPICAL_WEIGHT)), nobody

    decay = np.repeat([DECAY, 0, DECAY, BIAS_DECAY, 0], [np.prod(shape) for shape in shapes])

    def loss(flat: Array) -> tuple[float, Array]:
        network, nobody = unflatten(flat)
        hidden, weights = network.forward(inputs)
        merged = (weights.astype(np.float32)[:, None] @ scores)[:, 0]
        log_belief = log_softmax(np.column_stack([merged, 5 * nobody[kind]]), axis=1)
        error = (np.exp(log_belief) - truth) / len(truth)
        at_output = (scores @ error[:, :-1, None].astype(np.float32))[..., 0] * weights
        at_hidden = at_output @ network.output_weights.T * (1 - hidden**2)
        layers = [inputs.T @ at_hidden, at_hidden.sum(0), hidden.T @ at_output, at_output.sum(0)]
        gradient = np.concatenate([*layers, 5 * np.bincount(kind, error[:, -1], len(kinds))], axis=None)
        return -(truth * log_belief).sum() / len(truth) + decay @ flat**2, gradient + 2 * decay * flat

    start = rng.normal(0, 0.1, len(decay))
    return unflatten(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 400}).x)[0]


def _padded(scores: Array) -> Array:
    return np.pad(scores, ((0, 0), (0, 0), (0, SHORTLIST - scores.shape[2])), constant_values=ABSENT)


def _answers(dev: DevScores) -> Array:
    """The index of each face's true candidate, or `SHORTLIST` if there is none."""
    matches = dev.table.people == dev.truth[:, None]
    return np.where(matches.any(1), matches.argmax(1), SHORTLIST)
