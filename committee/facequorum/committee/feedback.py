"""What feedback shows about each expert on one camera. A feedback record holds no name, id or face."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from facequorum.v1 import committee_pb2 as pb

from .gates import Array

HALF_LIFE = 30 * 86400.0
WINDOW = 200
"""Only this many of a camera's latest feedback records count."""
MIN_TRUST = 0.01
ALLOWANCE, ALLOWED_SHARE, PATIENCE = 6.0, 0.35, 6.0
"""An expert keeps all its weight while its summed skill trails the best expert's by no more than the allowance plus
that share of the best. Beyond that, its weight falls by a factor of e for every `PATIENCE`."""
ELSEWHERE = 0.2
OFFSET_STEP, MAX_OFFSET = 0.05, 1.0
"""Each stranger who was given a name raises the camera's threshold by a step, in score units, up to the maximum."""


@dataclass(frozen=True)
class FeedbackRecord:
    time: float
    successes: dict[str, bool]
    skills: dict[str, float]
    """From 1 where an expert put the true person first to -1 where it put them last. Chance averages 0."""
    false_alarm: bool
    conditions: list[float] | None = None
    """The face's capture conditions, which tell which of a calibrated camera's domains it belongs to."""


class Focus(Hashable, Protocol):
    """One of a camera's domains."""

    def __call__(self, conditions: Sequence[float]) -> float:
        """How likely a face with these conditions is to belong to it."""


def learn(poll: pb.Poll, truth: str | None, named: bool, time: float) -> FeedbackRecord:
    """The record of being told that a face was the person with the id `truth`, or a stranger."""
    people = [candidate.person_id for candidate in poll.candidates]
    record = partial(FeedbackRecord, time, conditions=list(poll.conditions))
    if truth is None:
        return record({ballot.expert: ballot.confidence < 0.5 for ballot in poll.ballots}, {}, named)
    if truth not in people:
        return record({ballot.expert: False for ballot in poll.ballots}, {}, False)
    index = people.index(truth)
    leads = {ballot.expert: ballot.scores[index] - np.delete(ballot.scores, index) for ballot in poll.ballots}
    successes = {expert: bool((lead > 0).all()) for expert, lead in leads.items()}
    return record(successes, {e: float(np.sign(lead).mean()) for e, lead in leads.items() if len(lead)}, False)


@dataclass(frozen=True)
class FeedbackStats:
    """A camera's feedback records, weighted down by their age and summed. Arrays have an entry for each expert."""

    trials: Array
    successes: Array
    trust: Array
    """A factor on the gating network's weight. It never exceeds 1."""
    threshold_offset: float

    @classmethod
    def gather(
        cls, records: Sequence[FeedbackRecord], experts: Sequence[str], now: float, focus: Focus | None = None
    ) -> "FeedbackStats":
        """`records` come oldest first. With a `focus`, those from the camera's other domains count for less."""
        records = records[-WINDOW:]
        fading = 0.5 ** (np.array([max(now - record.time, 0) for record in records]) / HALF_LIFE)
        threshold_offset = min(OFFSET_STEP * float(fading @ [record.false_alarm for record in records]), MAX_OFFSET)
        if focus:
            fading *= [max(focus(each.conditions), ELSEWHERE) if each.conditions else 1 for each in records]
        shape = (len(records), len(experts))
        right = np.reshape([[record.successes.get(e, np.nan) for e in experts] for record in records], shape)
        skill = np.reshape([[record.skills.get(e, np.nan) for e in experts] for record in records], shape)
        # Each expert is compared with the others only on the faces that it saw.
        saw = np.isfinite(skill).T * fading
        summed = saw @ np.nan_to_num(skill)
        best = summed.max(1, initial=0)
        shortfall = (best - summed.diagonal() - ALLOWANCE - ALLOWED_SHARE * best).clip(0)
        return cls(
            trials=fading @ np.isfinite(right),
            successes=fading @ np.nan_to_num(right),
            trust=np.exp(-shortfall / PATIENCE).clip(MIN_TRUST),
            threshold_offset=threshold_offset,
        )
