"""The committee's part of the background model: how the experts' scores are weighted, and turned into error rates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from facequorum.committee import GatingNetwork
from facequorum.committee.feedback import FeedbackStats
from facequorum.committee.gates import counted_weights, static_weights
from facequorum.committee.merge import weigh
from facequorum.experts import Arrays
from facequorum.experts.matching.references import Measurement
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import CONDITIONS, Array

from .rates import as_claims, cohort_features, pair_features
from .scores import ScoreTable
from .tuning import Tuning, confidence_features

_LAYERS = ("hidden_weights", "hidden_biases", "output_weights", "output_biases")
_MAX_CACHED = 1024


class Fused:
    """One table's scores, merged. If there are several `tunings`, each candidate gets the lowest of their scores."""

    def __init__(self, table: ScoreTable, weights: Array, tunings: Sequence[Tuning], claims: bool) -> None:
        self._table, self._weights, self._tuning = table, weights, tunings[0]
        self._features = pair_features(table.conditions, table.enrolled, 1 if claims else table.gallery_size)
        self._cohorts = cohort_features(table, claims)
        self._tails = [tuning.rates.tails(weights, self._features, self._cohorts) for tuning in tunings]
        each = [tails.scores(table.scores, claims) for tails in self._tails]
        if claims:
            each = [as_claims(scores, tuning.claims) for scores, tuning in zip(each, tunings, strict=True)]
        self.scores: Array = np.min(each, 0)
        """Faces x candidates. About one stranger in 10^score gets as high."""

    @cached_property
    def ballots(self) -> Array:
        """Faces x experts x candidates: the experts' scores, shifted and scaled so that they merge to `scores`."""
        (shares, _, decades), total = self._tails[0], self._weights.sum(1, keepdims=True)
        scaled = self._table.scores * (shares.sum(1, keepdims=True) / total / decades)[..., None]
        return scaled + ((self.scores - np.einsum("fe,fec->fc", self._weights, scaled)) / total)[:, None]

    @cached_property
    def confidences(self) -> Array:
        """Faces x experts x candidates: the probability that the candidate is right, if that expert alone is asked."""
        alone = confidence_features(self._tuning.rates.alone(self._table.scores, self._features, self._cohorts))
        return expit(np.einsum("fecn,en->fec", alone, self._tuning.confidence))


@dataclass(frozen=True)
class FusionModel:
    network: GatingNetwork
    """It reads only the conditions, and which experts answered. So scaling the ballots does not change the weights."""
    tunings: Sequence[Tuning]
    """First with no embedder, and then with each that training had, the weakest first."""
    lowest_rate: float
    """The lowest false-alarm rate that training had enough strangers to measure."""
    _seated: dict[tuple[object, ...], list[Tuning]] = field(default_factory=dict, compare=False)

    def pack(self) -> Arrays:
        arrays = {name: getattr(self.network, name).astype(np.float32) for name in _LAYERS}
        arrays |= {"experts": np.array(self.network.experts), "lowest_rate": np.array(self.lowest_rate)}
        for number, tuning in enumerate(self.tunings):
            arrays |= tuning.pack(f"tuning{number}_")
        return arrays

    @classmethod
    def unpack(cls, arrays: Arrays) -> "FusionModel":
        network = GatingNetwork(tuple(arrays["experts"].tolist()), *(arrays[name].astype(float) for name in _LAYERS))
        count = sum(name.endswith("_experts") for name in arrays)
        tunings = [Tuning.unpack(arrays, f"tuning{number}_") for number in range(count)]
        return cls(network, tunings, float(arrays["lowest_rate"]))

    def tuning(self, table: ScoreTable) -> Tuning:
        """For the table's experts, in their order."""
        return self._tunings(table)[0]

    def weights(self, gate: pb.GateKind, table: ScoreTable, feedback: FeedbackStats | None = None) -> Array:
        """The weights that `Terms` carries."""
        tuning, feedback = self.tuning(table), feedback or FeedbackStats.gather([], table.experts, 0)
        if gate == pb.GATE_KIND_COUNTED:
            return counted_weights(tuning.accuracy, feedback.successes, feedback.trials)
        return static_weights(tuning.accuracy) if gate == pb.GATE_KIND_STATIC else tuning.factors * feedback.trust

    def terms(self, table: ScoreTable, gate: pb.GateKind = pb.GATE_KIND_NETWORK) -> pb.Terms:
        """The gate and its weights, where there has been no feedback."""
        return pb.Terms(gate=gate, weights=self.weights(gate, table).tolist())

    def fuse(self, terms: pb.Terms, table: ScoreTable, claims: bool = False) -> Fused:
        """With the gate and weights of these terms. With `claims`, each candidate is scored as if claimed."""
        weights = weigh(terms, self.network, table.experts, table.conditions[:, : len(CONDITIONS)], table.scores)
        return Fused(table, weights, self._tunings(table), claims)

    def unasked(self, table: ScoreTable) -> Array:
        """For each face, the share of a full committee's weight that would go to experts who are not in the table."""
        everyone = tuple(e for e in self.network.experts if e in table.experts or e in self.tunings[0].experts)
        blank = np.zeros((len(table.conditions), len(everyone), 1))
        weights = self.network.weights(everyone, table.conditions[:, : len(CONDITIONS)], blank)
        weights *= self.tuning(replace(table, experts=everyone)).factors
        return weights @ ~np.isin(everyone, table.experts) / weights.sum(1)

    def _tunings(self, table: ScoreTable) -> list[Tuning]:
        """The first gives the weights."""
        measured = {e: own for e, own in table.measurements.items() if e in self.network.experts}
        if (key := (table.experts, *(own.separation for own in measured.values()))) not in self._seated:
            if len(self._seated) >= _MAX_CACHED:
                self._seated.clear()
            found = self._for_embedder(*measured.popitem()) if measured else self.tunings[:1]
            self._seated[key] = [tuning.seated(table.experts, list(table.measurements)) for tuning in found]
        return self._seated[key]

    def _for_embedder(self, expert: str, measured: Measurement) -> list[Tuning]:
        """An embedder that training never had must satisfy every fitted one's error-rate model.

        It gets the weights of the strongest that it separates faces as well as. If it is weaker than all of them, its
        weight falls with the square of the shortfall.
        """
        fitted = list(self.tunings[1:])
        if own := [tuning for tuning in fitted if tuning.was_fitted_with(measured)]:
            return own[:1]
        nearest = next((each for each in fitted[::-1] if each.separation <= measured.separation), fitted[0])
        ratio = np.where(nearest.experts == expert, np.clip(measured.separation / nearest.separation, 0.01, 1), 1)
        shares = np.maximum(nearest.shares, self.tunings[0].seated(nearest.experts.tolist()).shares)
        lowered = replace(nearest, factors=nearest.factors * ratio**2, accuracy=nearest.accuracy * ratio, shares=shares)
        return [lowered, *fitted]
