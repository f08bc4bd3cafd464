"""Fitting the gating network, and each committee's factors on its weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from facequorum.committee import GatingNetwork
from facequorum.experts import Stage
from facequorum.vision import CONDITIONS, Array

from .development import Development

HIDDEN = 12
DECAY = 1e-5
TYPICAL_WEIGHT = 0.1
"""Where each weight starts, and where it stays if the data says nothing about it."""
ABSENCE = 0.15
"""In one copy of the data each expert is left out this often, so that the network can do without any of them."""
STRANGER_COST = 3.0
"""A stranger counts as this many enrolled people, since thresholds lie where few strangers pass."""
_MISLABELLED = 0.02
"""Added to each likelihood, so that a wrongly labelled face cannot pull far."""
_ROWS, _CANDIDATES = 16_000, 4


class _Sample(NamedTuple):
    """Some faces, each with its likeliest candidates."""

    scores: Array
    """Faces x experts x candidates."""
    is_listed: Array
    is_true: Array
    conditions: Array
    answered: Array
    """Faces x experts."""
    kinds: Array
    """Of each face's gallery."""


def fit_gate(committees: Sequence[Development]) -> tuple[GatingNetwork, list[Array]]:
    """Maximise the likelihood of the truth under a softmax over the candidates' weighted sums and "none of them".

    "None of them" has a score of its own for each kind of gallery. It is not kept, as thresholds come from error rates.
    """
    experts, rng = committees[-1].experts, np.random.default_rng(0)
    parts = [
        (number, _sample(dev, experts, asked, absence, rng))
        for number, dev in enumerate(committees)
        for asked, absence in dict.fromkeys(
            [(dev.experts, 0), (dev.experts, ABSENCE), *((stage.experts, 0) for stage in dev.early_stages)]
        )
    ]
    samples = [part._replace(kinds=np.char.add(part.kinds, f" {at}")) for at, (_, part) in enumerate(parts)]
    scores, is_listed, truth, conditions, answered, kinds = map(np.concatenate, zip(*samples, strict=True))
    kind = np.unique(kinds, return_inverse=True)[1]
    committee = np.concatenate([np.full(len(part.kinds), number) for number, part in parts])
    # The last stage leaves out its experts of little weight, which must not change the others' weights.
    is_read = np.array([committees[-1].kinds[expert].stage < Stage.LAST for expert in experts])
    inputs = np.column_stack([conditions.clip(-3, 3), answered[:, is_read]])
    truth = np.column_stack([truth, ~truth.any(1)]).astype(np.float32)
    costs = np.where(truth[:, -1], STRANGER_COST, 1).astype(np.float32) / len(truth)
    scores, padding = scores * answered[..., None], np.where(is_listed, 0, -1e3).astype(np.float32)
    members = np.eye(len(committees), dtype=np.float32)[committee]
    shapes = [(inputs.shape[1], HIDDEN), (HIDDEN,), (HIDDEN, len(experts)), (len(committees), len(experts))]
    shapes.append((kind.max() + 1,))
    sizes = [int(np.prod(shape)) for shape in shapes]
    decay = np.repeat([DECAY, 0, DECAY, DECAY, 0], sizes)

    def unflatten(flat: Array) -> list[Array]:
        return [part.reshape(shape) for part, shape in zip(np.split(flat, np.cumsum(sizes)[:-1]), shapes, strict=True)]

    def loss(flat: Array) -> tuple[float, Array]:
        into, biases, out, factors, nobody = unflatten(flat.astype(np.float32))
        hidden = np.tanh(inputs @ into + biases)
        weights = np.float32(TYPICAL_WEIGHT) * np.exp((hidden @ out + factors[committee]).clip(max=8))
        belief = softmax(np.column_stack([np.einsum("fe,fec->fc", weights, scores) + padding, 10 * nobody[kind]]), 1)
        right = (belief * truth).sum(1)
        error = (belief - truth) * (costs * right / (right + _MISLABELLED))[:, None]
        at_output = np.einsum("fec,fc->fe", scores, error[:, :-1]) * weights
        at_hidden = at_output @ out.T * (1 - hidden**2)
        layers = [inputs.T @ at_hidden, at_hidden.sum(0), hidden.T @ at_output, members.T @ at_output]
        gradient = np.concatenate([*layers, 10 * np.bincount(kind, error[:, -1])], axis=None)
        return -costs @ np.log(right + _MISLABELLED, dtype=float) + decay @ flat**2, gradient + 2 * decay * flat

    start = rng.normal(0, 0.1, len(decay)) * np.repeat([1, 1, 1, 0, 0], sizes)
    into, biases, out, factors, _ = unflatten(
        minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x
    )
    # The network that clients run has three inputs for each expert. Only the first, whether it answered, is used.
    by_expert = np.zeros((len(experts), 3, HIDDEN))
    by_expert[is_read, 0] = into[len(CONDITIONS) :]
    into = np.vstack([into[: len(CONDITIONS)], by_expert.reshape(-1, HIDDEN)])
    network = GatingNetwork(experts, into, biases, out, np.full(len(experts), np.log(TYPICAL_WEIGHT)))
    return network, [np.exp(own)[np.isin(experts, dev.experts)] for own, dev in zip(factors, committees, strict=True)]


def _sample(
    dev: Development, experts: Sequence[str], asked: Sequence[str], absence: float, rng: np.random.Generator
) -> _Sample:
    """With scores in the order of `experts`. The sample of a whole committee is the largest."""
    usable = np.flatnonzero(dev.is_true.any(1) | dev.is_stranger)
    rows = rng.permutation(usable)[: _ROWS * 2 if asked == dev.experts and not absence else _ROWS // 2]
    rank = np.einsum("fec,e->fc", dev.scores[rows], [dev.kinds[expert].shortlist_weight for expert in dev.experts])
    best = rows[:, None], np.argsort(-np.where(dev.is_true[rows], np.inf, rank), axis=1)[:, :_CANDIDATES]
    scores = np.zeros((len(rows), len(experts), _CANDIDATES), np.float32)
    scores[:, np.isin(experts, dev.experts)] = dev.scores[best[0], :, best[1]].transpose(0, 2, 1)
    answered = np.isin(experts, asked) & (rng.random((len(rows), len(experts))) >= absence)
    # Whether the embedder answered changes the scale of the sums, as does the gallery's size.
    pretrained = answered[:, [expert in dev.kinds and dev.kinds[expert].pretrained for expert in experts]].any(1)
    scale = 2 * np.log10(dev.sizes[rows]).round().astype(int) + pretrained
    kinds = np.char.add(dev.pairings[rows], scale.astype(str))
    conditions = dev.conditions[rows, : len(CONDITIONS)]
    is_listed = dev.is_listed[best]
    return _Sample(scores * is_listed[:, None], is_listed, dev.is_true[best], conditions, answered, kinds)
