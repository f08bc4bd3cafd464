"""Fusion along a track: which frames to put to the vote, and when their ballots decide.

Frames of one person are far from independent, so their scores are averaged and not added. A stranger's mean is then no
likelier to be high than one frame's score, however long they stay. The looks are few, and the early ones must clear a
higher bar, which pays for judging the mean more than once.
"""

from dataclasses import dataclass

import numpy as np

from facequorum.committee.gates import GatingNetwork
from facequorum.committee.merge import SHOWN, decide_one, withhold
from facequorum.v1 import committee_pb2 as pb

VISIT_RATE = 0.001
MAX_LOOKS, MAX_POOR_LOOKS = 8, 4
CLEAR = 0.5
"""The quality from which a face is clear enough for a low score to mean a stranger."""
BETTER = 1.3
EARLY_BAR = 0.5
"""The nth look must pass the threshold by this over n."""
STRANGER_LOOKS, STRANGER_SCORE = 3, 1.0
"""This many clear looks, with nobody's mean above this score, show a stranger."""
STILL_THERE = 0.3
PATIENCE = 10.0
"""Seconds after which an undecided face is reported as unknown. A slow camera gets the time for `MAX_LOOKS` frames."""
SLOW_INTERVAL = 0.5
"""A camera that leaves this many seconds between frames may show a whole visit in one frame."""


@dataclass(frozen=True)
class _Look:
    time: float
    quality: float
    scores: dict[str, float]
    """By person. Empty for a face too poor to judge."""
    decision: pb.Decision


class TrackFusion:
    """Who one track is.

    A track that is already decided gets another inquiry if it may have changed hands. That one has the `incumbent`
    (an id, or "" for a stranger), and ends at once if they are still there. `repeat` counts a stranger's inquiries.
    Each has a smaller share of the rate, and the shares add up to 1.
    """

    def __init__(self, rate: float = VISIT_RATE, incumbent: str | None = None, repeat: int = 0) -> None:
        self._rate, self._incumbent = rate, incumbent
        self._share = 0.2 / (repeat * (repeat + 1)) if repeat else 0.8
        self._looks: list[_Look] = []
        self._shortlist: dict[str, pb.Candidate] = {}
        self._means: dict[str, float] = {}

    @property
    def has_looks(self) -> bool:
        return bool(self._looks)

    @property
    def rate(self) -> float:
        """The false-alarm rate that the next look's score will be held to."""
        return self._share * self._rate / 10 ** (EARLY_BAR / (len(self._looks) + 1))

    def wants(self, time: float, quality: float) -> bool:
        """Whether a face is worth sending: the first, a much better one, or one at a growing distance in time."""
        if self._incumbent is not None and quality < CLEAR:
            return False
        if not self._looks:
            return True
        clear, waited = self._clear_looks(), time - self._looks[-1].time
        if quality >= CLEAR:
            # Unseating a known person takes longer than a hand takes to pass over a face.
            return len(self._looks) < MAX_LOOKS and waited >= (0.5 if self._incumbent else 0.08 * max(clear - 1, 1))
        better = quality > BETTER * max(look.quality for look in self._looks)
        return len(self._looks) - clear < MAX_POOR_LOOKS and (better or waited >= 0.5 * len(self._looks))

    def add(self, poll: pb.Poll, terms: pb.Terms, network: GatingNetwork, time: float, quality: float) -> None:
        decision, scores = decide_one(poll, terms, network)
        by_person = {} if poll.veto else {c.person_id: score for c, score in zip(poll.candidates, scores, strict=True)}
        self._looks.append(_Look(time, quality, by_person, decision))
        if by_person:
            self._shortlist = {candidate.person_id: candidate for candidate in poll.candidates}
            self._means = self._mean_scores()

    def verdict(self, time: float, ended: bool = False, interval: float = 0.0) -> pb.Decision | None:
        """The decision of the frame that best shows the answer, with the fused score; or None if it is too early.

        A name needs one frame that was recognised by itself, because the server tells a device the name only then.
        `ended` says that the face has gone. `interval` is the camera's typical number of seconds between frames.
        """
        if not self._looks:
            return None
        best = _leader(self._means)
        rate = (best and self._shortlist[best].false_alarm_rate) or self._rate
        threshold = -np.log10(self._share * rate) + EARLY_BAR / len(self._looks)
        recognised = [look for look in self._looks if best and look.decision.person.person_id == best]
        still_there = self._incumbent and _leader(self._looks[-1].scores, STILL_THERE) == self._incumbent
        is_named = recognised and self._means[best] >= threshold
        needed = 1 if self._incumbent == "" or (ended and interval >= SLOW_INTERVAL) else STRANGER_LOOKS
        is_stranger = self._clear_looks() >= needed and self._means.get(best, 0) < STRANGER_SCORE
        patience = max(PATIENCE, MAX_LOOKS * interval)
        out_of_time = self._incumbent is None and (ended or time - self._looks[0].time > patience)
        if not (still_there or is_named or is_stranger or out_of_time or len(self._looks) >= MAX_LOOKS):
            return None
        clearest = max(recognised or self._looks, key=lambda look: (look.scores.get(best, -99), look.quality))
        decision = self._with_fused_scores(clearest.decision, threshold)
        if self._incumbent and still_there:
            decision.person.person_id = self._incumbent
        elif is_named:
            decision.person.score = self._means[best]
        else:
            withhold(decision, pb.REASON_UNKNOWN if decision.HasField("person") else decision.reason)
        return decision

    def _with_fused_scores(self, of_one_frame: pb.Decision, threshold: float) -> pb.Decision:
        decision, means = pb.Decision(), self._means
        decision.CopyFrom(of_one_frame)
        decision.threshold = threshold
        if means:
            del decision.candidates[:]
            for person in sorted(means, key=lambda person: -means[person])[:SHOWN]:
                decision.candidates.add(person_id=person, name=self._shortlist[person].name, score=means[person])
        return decision

    def _clear_looks(self) -> int:
        return sum(look.quality >= CLEAR for look in self._looks)

    def _mean_scores(self) -> dict[str, float]:
        """For those on the latest shortlist, which has nobody forgotten. Weights come from quality, not from scores."""
        judged = [look for look in self._looks if look.scores]
        weights = [look.quality**2 + 1e-6 for look in judged]
        return {
            person: float(
                np.average([look.scores.get(person, min(look.scores.values())) for look in judged], weights=weights)
            )
            for person in self._shortlist
        }


def _leader(scores: dict[str, float], least: float = -np.inf) -> str:
    return max((person for person in scores if scores[person] >= least), key=scores.__getitem__, default="")
