"""The committee's part of the background model, and the terms that it sets for a gallery and a camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facequorum.committee import GatingNetwork
from facequorum.committee.feedback import FeedbackStats
from facequorum.committee.gates import counted_weights, static_weights
from facequorum.committee.merge import weigh
from facequorum.committee.thresholds import ImpostorTail, camera_tail, stranger_tail
from facequorum.experts import Arrays, Convnet, Embedding
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import Array

from .scores import ImpostorScores, ScoreTable

CAMERA_EFFECT, CAMERA_EFFECTS = 1.9, {Embedding.name: 0.2, Convnet.name: 0.8}
"""How much higher an expert may score strangers who share a camera and a room with the gallery, in calibrated units.
Set on Yale B's training people, with experts fitted on LFW alone."""
_LAYERS = ("hidden_weights", "hidden_biases", "output_weights", "output_biases")


@dataclass(frozen=True)
class FusionModel:
    network: GatingNetwork
    accuracy: dict[str, float]
    """Each expert's rank-1 rate on people that it was not fitted on."""
    strangers: Sequence[ScoreTable]
    """Background strangers' scores: shortlisted without the embedding expert, then with it if there was one."""

    def pack(self) -> Arrays:
        arrays = {name: getattr(self.network, name).astype(np.float32) for name in _LAYERS}
        arrays["experts"] = np.array(self.network.experts)
        arrays["accuracy"] = np.array([self.accuracy[expert] for expert in self.network.experts])
        for index, sheet in enumerate(self.strangers):
            arrays[f"strangers{index}_experts"] = np.array(sheet.experts)
            arrays[f"strangers{index}_conditions"] = sheet.conditions.astype(np.float16)
            arrays[f"strangers{index}_scores"] = sheet.scores.astype(np.float16)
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

    def weights(self, gate: pb.GateKind, experts: Sequence[str], evidence: FeedbackStats) -> Array:
        """The weights that `Terms` carries."""
        typical = float(np.median(list(self.accuracy.values())))
        accuracy = np.array([self.accuracy.get(expert, typical) for expert in experts])
        if gate == pb.GATE_KIND_COUNTED:
            return counted_weights(accuracy, evidence.successes, evidence.trials)
        return static_weights(accuracy) if gate == pb.GATE_KIND_STATIC else evidence.trust

    def shares(self, experts: Sequence[str]) -> dict[str, float]:
        """Of the experts that the network knows, each one's share of the weight on the faces that suit it best."""
        known = [expert for expert in experts if expert in self.network.experts]
        terms = pb.Terms(gate=pb.GATE_KIND_NETWORK, weights=[1] * len(known))
        weights = self.merge(terms, known, self._strangers(experts))[1]
        return dict(zip(known, np.quantile(weights / weights.sum(1, keepdims=True), 0.9, 0).tolist(), strict=True))

    def tail(self, terms: pb.Terms, experts: Sequence[str], trial: ImpostorScores | None) -> ImpostorTail:
        """How high strangers score when these experts are merged with the gate and weights of these terms."""
        merged, weights = self.merge(terms, experts, self._strangers(experts))
        tried = self.merge(terms, experts, trial.sheet)[0].max(1) if trial and trial.sheet.scores.size else np.empty(0)
        is_coarse = [expert == Convnet.name and Embedding.name not in experts for expert in experts]
        convnet_share = float(weights.mean(0) @ is_coarse / weights.mean(0).sum())
        if trial and trial.strangers and len(tried):
            return camera_tail(merged.max(1), tried, trial.strangers, trial.erased, convnet_share)
        same_camera_margin = weights.mean(0) @ [CAMERA_EFFECTS.get(expert, CAMERA_EFFECT) for expert in experts]
        return stranger_tail(merged.max(1), tried, same_camera_margin, convnet_share)

    def merge(self, terms: pb.Terms, experts: Sequence[str], sheet: ScoreTable) -> tuple[Array, Array]:
        """Each face's weighted sum for each candidate, and its weights."""
        scores = sheet.of(experts)
        weights = weigh(terms, self.network, experts, sheet.conditions, scores)
        return np.einsum("fe,fec->fc", weights, scores), weights

    def _strangers(self, experts: Sequence[str]) -> ScoreTable:
        return self.strangers[-1 if Embedding.name in experts else 0]
