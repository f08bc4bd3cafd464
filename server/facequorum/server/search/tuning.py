"""All that `background train` fits for a committee with one embedder, or with none."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from facequorum.experts import Arrays
from facequorum.experts.matching.references import Measurement
from facequorum.vision import Array

from .rates import RateModel

_SAME_NETWORK = 0.98
"""Two fingerprints that correlate this well come from one network. Different networks' do by under 0.9."""


@dataclass(frozen=True, eq=False)
class Tuning:
    """Arrays have an entry for each expert, unless they say otherwise."""

    experts: Array
    accuracy: Array
    """Rank-1 rates, on people that the experts were not fitted on."""
    factors: Array
    """On the gating network's weights."""
    shares: Array
    """Of the gate's weight, on the faces that suit the expert best."""
    confidence: Array
    """The coefficients of a logistic regression on `confidence_features`."""
    margins: Array
    """For each early stage of the cascade: its `above`, and the two coefficients of its `below`."""
    mismatch: Array
    """The score under which two photos clearly show different people."""
    claims: Array
    """The levels for `as_claims`."""
    separation: Array
    fingerprint: Array
    """These two are the embedder's `Measurement`. With no embedder, the fingerprint is empty."""
    rates: RateModel

    def pack(self, prefix: str) -> Arrays:
        parts = {f.name: getattr(self, f.name) for f in fields(self)[:-1]} | vars(self.rates)
        return {prefix + name: np.asarray(a, None if name == "experts" else np.float32) for name, a in parts.items()}

    @classmethod
    def unpack(cls, arrays: Arrays, prefix: str) -> "Tuning":
        rates = RateModel(*(arrays[prefix + field.name] for field in fields(RateModel)))
        return cls(**{field.name: arrays[prefix + field.name] for field in fields(cls)[:-1]}, rates=rates)

    def was_fitted_with(self, measured: Measurement) -> bool:
        return bool(self.fingerprint.size and np.corrcoef(self.fingerprint, measured.fingerprint)[0, 1] > _SAME_NETWORK)

    def seated(self, experts: Sequence[str], pretrained: Sequence[str] = ()) -> "Tuning":
        """For these experts, in this order. One that it was not fitted with is taken to be like the others' mean.

        The `pretrained` ones have no part in that mean.
        """
        known = self.experts.tolist()
        typical = ~np.isin(known, pretrained)
        seats = np.array([self.experts == e if e in known else typical / typical.sum() for e in experts], np.float32)
        own = {name: seats @ getattr(self, name) for name in ("accuracy", "factors", "shares", "confidence")}
        return replace(self, experts=np.array(experts), rates=self.rates.seated(seats), **own)


def confidence_features(alone: Array) -> Array:
    """Faces x experts x candidates x 3: a constant, an expert's own score, and its lead over the best other one."""
    ranked = np.sort(np.concatenate([alone, np.zeros_like(alone[..., :1])], 2), axis=2)
    rivals = np.where(alone >= ranked[..., -1:], ranked[..., -2:-1], ranked[..., -1:])
    return np.stack([np.ones_like(alone), alone.clip(-2, 8), (alone - rivals).clip(-2, 4)], -1)
