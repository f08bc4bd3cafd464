"""Score fusion along a track: which of its frames to send to the server, and when their scores are enough to decide.

A "look" is one frame's face that the server has scored. Frames of one person are strongly correlated, so their scores
are averaged and not added. However long a stranger stays, their mean is then no likelier to be high than one frame's
score. Testing the mean after every look would still raise the false-alarm rate. To make up for that, the number of
looks is limited, and the early ones must pass a higher threshold.
"""

from dataclasses import dataclass

import numpy as np

from facequorum.v1 import committee_pb2 as pb

from .gates import GatingNetwork
from .merge import SHOWN, decide_one, withhold

VISIT_RATE = 0.001
"""The default share of strangers' visits that may be given a name."""
MAX_LOOKS, MAX_POOR_LOOKS = 8, 4
CLEAR = 0.5
"""The quality from which a face is clear enough for a low score to mean a stranger."""
BETTER = 1.3
"""A poor face is sent at once if its quality is this many times the best so far."""
EARLY_BAR = 0.5
"""After n looks, the mean score must exceed the threshold by `EARLY_BAR / n`."""
STRANGER_LOOKS, STRANGER_SCORE = 3, 1.0
"""A face is a stranger's after this many clear looks, if no candidate's mean reaches this score."""
STILL_THERE = 0.3
"""A track keeps its name if that person is the best candidate in a new look, with at least this score."""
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
    """Decides whose face one track shows.

    A track that is already decided is checked again, by a new instance, if it may have moved to another person. Then
    `incumbent` is the earlier answer: a person's id, or "" for a stranger. The check ends as soon as it confirms that.

    Each check of a stranger is another chance of a wrong name. So `repeat` counts the earlier checks, and each one
    gets a smaller share of the false-alarm rate. The shares add up to 1.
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
        """Whether to send this face: it is the first, it is much better, or enough time has passed since the last."""
        if self._incumbent is not None and quality < CLEAR:
            return False
        if not self._looks:
            return True
        clear, waited = self._clear_looks(), time - self._looks[-1].time
        if quality >= CLEAR:
            # A named track's looks are far apart, so that a hand passing over the face cannot spoil them all.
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
        """Means weighted by the faces' quality. Only the latest shortlist counts, so anyone forgotten drops out."""
        scored = [look for look in self._looks if look.scores]
        weights = [look.quality**2 + 1e-6 for look in scored]
        return {
            person: float(
                np.average([look.scores.get(person, min(look.scores.values())) for look in scored], weights=weights)
            )
            for person in self._shortlist
        }


def _leader(scores: dict[str, float], least: float = -np.inf) -> str:
    return max((person for person in scores if scores[person] >= least), key=scores.__getitem__, default="")
