"""The three ways to weight the experts. Arrays of scores are polls x experts x candidates."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facequorum.v1 import committee_pb2 as pb

Array = NDArray[Any]

TEMPERATURE = 0.12
"""A weight is exp(accuracy / this). With the paper's plain exp(accuracy), no expert could have more than e times
another's weight, however much better it was."""
PRIOR_TRIALS = 10.0


def static_weights(accuracy: Array) -> Array:
    weights = np.exp(accuracy / TEMPERATURE)
    return weights / weights.sum()


def counted_weights(accuracy: Array, successes: Array, trials: Array) -> Array:
    """The static weights, moved by a camera's own trials and successes."""
    return static_weights((successes + PRIOR_TRIALS * accuracy) / (trials + PRIOR_TRIALS))


def network_inputs(conditions: Array, scores: Array, answered: Array) -> Array:
    """The capture conditions; then, for each expert, whether it answered, its best score, and that score's lead."""
    ranked = np.sort(scores, axis=2)
    best, each = ranked[..., -1], np.ones((*scores.shape[:2], 3))
    runner_up = np.maximum(ranked[..., -2], 0) if scores.shape[2] > 1 else 0
    each[..., 1], each[..., 2] = np.tanh(best / 3), np.tanh(np.maximum(best - runner_up, 0) / 2)
    return np.concatenate([conditions.clip(-3, 3), (each * answered[..., None]).reshape(len(scores), -1)], axis=1)


@lru_cache(maxsize=256)
def _seating(experts: tuple[str, ...], known: tuple[str, ...]) -> tuple[Array, Array, Array]:
    seat = np.array([[name == other for other in known] for name in experts], float)
    return seat, seat.sum(0), np.asarray(seat.any(1))


@dataclass(frozen=True)
class GatingNetwork:
    experts: tuple[str, ...]
    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_biases: Array

    def forward(self, inputs: Array) -> tuple[Array, Array]:
        """The hidden activations, and the weights."""
        hidden = np.tanh(inputs @ self.hidden_weights + self.hidden_biases)
        return hidden, np.exp(hidden @ self.output_weights + self.output_biases)

    def weights(self, experts: Sequence[str], conditions: Array, scores: Array) -> Array:
        """Polls x experts. An expert that the network was not trained with gets the median of the others' weights."""
        seat, answered, is_known = _seating(tuple(experts), self.experts)
        weights = self.forward(network_inputs(conditions, seat.T @ scores, answered))[1] @ seat.T
        if not is_known.all():
            weights[:, ~is_known] = np.median(weights[:, is_known], axis=1, keepdims=True) if is_known.any() else 1
        return weights

    def to_proto(self) -> pb.Gate:
        gate = pb.Gate(
            experts=self.experts,
            hidden=pb.Layer(weights=self.hidden_weights.ravel().tolist(), biases=self.hidden_biases.tolist()),
            output=pb.Layer(weights=self.output_weights.ravel().tolist(), biases=self.output_biases.tolist()),
        )
        gate.version = hashlib.sha256(gate.SerializeToString()).hexdigest()[:16]
        return gate

    @classmethod
    def from_proto(cls, gate: pb.Gate) -> "GatingNetwork":
        hidden, output = (
            (np.reshape(layer.weights, (-1, len(layer.biases))), np.array(layer.biases))
            for layer in (gate.hidden, gate.output)
        )
        return cls(tuple(gate.experts), *hidden, *output)
