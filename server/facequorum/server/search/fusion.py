"""The committee's part of the background model: how scores are weighted and summed, and how high strangers score."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from facequorum.committee import GatingNetwork
from facequorum.committee.feedback import FeedbackStats
from facequorum.committee.gates import counted_weights, static_weights
from facequorum.committee.merge import weigh
from facequorum.committee.thresholds import ImpostorTail, camera_tail, stranger_tail
from facequorum.experts import Arrays
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import Array

from .cascade import CascadeStage, has_pretrained, plan
from .index import Experts
from .scores import ImpostorScores, ScoreTable

_LAYERS = ("hidden_weights", "hidden_biases", "output_weights", "output_biases")


@dataclass(frozen=True)
class FusionModel:
    network: GatingNetwork
    accuracy: dict[str, float]
    """Each expert's rank-1 rate on people that it was not fitted on."""
    strangers: Sequence[ScoreTable]
    """Training strangers' scores: first with no pretrained expert, then with one if training had one."""
    _cascades: dict[tuple[str, ...], list[CascadeStage]] = field(default_factory=dict, compare=False)

    def pack(self) -> Arrays:
        arrays = {name: getattr(self.network, name).astype(np.float32) for name in _LAYERS}
        arrays["experts"] = np.array(self.network.experts)
        arrays["accuracy"] = np.array([self.accuracy[expert] for expert in self.network.experts])
        for index, table in enumerate(self.strangers):
            arrays[f"strangers{index}_experts"] = np.array(table.experts)
            arrays[f"strangers{index}_conditions"] = table.conditions.astype(np.float16)
            arrays[f"strangers{index}_scores"] = table.scores.astype(np.float16)
        return arrays

    @classmethod
    def unpack(cls, arrays: Arrays) -> "FusionModel":
        experts = tuple(arrays["experts"].tolist())
        strangers = [
            ScoreTable(
                tuple(arrays[f"{prefix}_experts"].tolist()),
                arrays[f"{prefix}_conditions"].astype(float),
                np.empty(0),
                arrays[f"{prefix}_scores"].astype(float),
            )
            for prefix in ("strangers0", "strangers1")
            if f"{prefix}_scores" in arrays
        ]
        network = GatingNetwork(experts, *(arrays[name].astype(float) for name in _LAYERS))
        return cls(network, dict(zip(experts, arrays["accuracy"].tolist(), strict=True)), strangers)

    def weights(self, gate: pb.GateKind, experts: Sequence[str], feedback: FeedbackStats) -> Array:
        """The weights that `Terms` carries."""
        typical = float(np.median(list(self.accuracy.values())))
        accuracy = np.array([self.accuracy.get(expert, typical) for expert in experts])
        if gate == pb.GATE_KIND_COUNTED:
            return counted_weights(accuracy, feedback.successes, feedback.trials)
        return static_weights(accuracy) if gate == pb.GATE_KIND_STATIC else feedback.trust

    def cascade(self, experts: Experts) -> list[CascadeStage]:
        """The stages for these experts. Each one's share of the weight is taken on the faces that suit it best."""
        if (key := tuple(experts)) not in self._cascades:
            known = [expert for expert in experts if expert in self.network.experts]
            terms = pb.Terms(gate=pb.GATE_KIND_NETWORK, weights=[1] * len(known))
            weights = self.merge(terms, known, self._strangers(experts))[1]
            shares = np.quantile(weights / weights.sum(1, keepdims=True), 0.9, 0).tolist()
            self._cascades[key] = plan(experts, dict(zip(known, shares, strict=True)))
        return self._cascades[key]

    def tail(self, terms: pb.Terms, experts: Experts, impostors: ImpostorScores) -> ImpostorTail:
        """How high strangers score when these experts are merged with the gate and weights of these terms."""
        names, table = list(experts), impostors.table
        merged, weights = self.merge(terms, names, self._strangers(experts))
        general, weights = merged.max(1), weights.mean(0)
        own = self.merge(terms, names, table)[0].max(1) if table.scores.size else np.empty(0)
        confused = [kind.confuses_look_alikes and not has_pretrained(experts) for kind in experts.values()]
        look_alike_share = float(weights @ confused / weights.sum())
        if impostors.strangers and len(own):
            return camera_tail(general, own, impostors.strangers, impostors.erased, look_alike_share)
        margin = weights @ [kind.same_camera_margin for kind in experts.values()]
        return stranger_tail(general, own, margin, look_alike_share)

    def merge(self, terms: pb.Terms, experts: Sequence[str], table: ScoreTable) -> tuple[Array, Array]:
        """Each face's weighted sum for each candidate, and its weights."""
        scores = table.of(experts)
        weights = weigh(terms, self.network, experts, table.conditions, scores)
        return np.einsum("fe,fec->fc", weights, scores), weights

    def _strangers(self, experts: Experts) -> ScoreTable:
        return self.strangers[-1 if has_pretrained(experts) else 0]
