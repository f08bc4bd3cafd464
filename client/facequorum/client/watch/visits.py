"""Tracks to visits: asks the committee about each, and says when someone has come and gone."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

from facequorum.client.errors import AuthError, FaceQuorumError
from facequorum.client.watch.cameras import Camera
from facequorum.client.watch.events import Event
from facequorum.client.watch.votes import VoteStream
from facequorum.committee.merge import withhold
from facequorum.committee.track import CLEAR, SLOW_INTERVAL, TrackFusion
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import Array
from facequorum.vision.tracks import LOST_SECONDS, SAME_LOOK, Pace, Sighting

log = logging.getLogger(__name__)

STALE_SECONDS = 2.0
"""Ballots on a live frame older than this are thrown away."""
RETRY_SECONDS = 0.5
RECHECK_SECONDS = 1.0
GLIMPSE_SECONDS = 0.5
"""A face that goes sooner than this, still undecided, is no visit: it may have been no face."""


@dataclass(eq=False)
class _Visit:
    event: Event
    person_id: str
    seen: float
    repeats: int = 0
    looks: deque[Array] = field(default_factory=lambda: deque(maxlen=64))

    def next_repeat(self) -> int:
        """Counts a stranger's inquiries."""
        self.repeats += not self.person_id
        return self.repeats

    def resembles(self, look: Array) -> bool:
        return any(look @ known > SAME_LOOK for known in self.looks)


@dataclass
class _Followed:
    first_seen: float
    seen: float
    sighting: Sighting
    fusion: TrackFusion | None
    visit: _Visit | None = None
    confirmed: float = 0
    """When the visit's person was last seen, before the check that is now under way."""
    settled: float = 0
    breaks: int = 0
    """The time, and the track's count of breaks, when its last inquiry ended."""


class VisitTracker:
    """One camera's visits. For one thread, except `label`."""

    def __init__(self, camera: Camera, line: VoteStream, emit: Callable[[Event], None]) -> None:
        self._camera, self._line, self._emit, self._live = camera, line, emit, camera.video.is_live
        self._followed: dict[int, _Followed] = {}
        self._visits: list[_Visit] = []
        self._numbers = count(1)
        self._quiet_until, self._complaint = -float("inf"), ""
        self._interval = 0.0

    @property
    def _is_slow(self) -> bool:
        return self._interval >= SLOW_INTERVAL

    def label(self, track: int) -> tuple[str, bool]:
        """A track's caption, and whether that is a name."""
        visit = followed.visit if (followed := self._followed.get(track)) else None
        return (visit.event.name or "unknown", bool(visit.event.name)) if visit else ("...", False)

    def step(self, now: float, sightings: Sequence[Sighting], pace: Pace) -> None:
        """`now` is the frame's time."""
        self._interval = pace.interval
        if pace.after_pause:  # those who left during it must do so before a newcomer can continue their visits
            in_view = {sighting.track for sighting in sightings}
            self._conclude(now, lambda each: each.sighting.track not in in_view)
            self._end_visits(now)
        present = [self._follow(sighting, now) for sighting in sightings]
        asked = [each for each in present if each.fusion and each.fusion.wants(now, each.sighting.quality)]
        if asked and now >= self._quiet_until:
            self._tolerating(now, lambda: self._ask(asked, now))
        self._conclude(now, lambda each: now - each.seen > LOST_SECONDS)
        self._end_visits(now)

    def close(self, now: float) -> None:
        self._conclude(now, lambda _: True)
        for visit in list(self._visits):
            self._leave(visit)

    def _end_visits(self, now: float) -> None:
        followed = [each.visit for each in self._followed.values()]
        # A slow camera needs seconds to decide who a face is, and it may be someone who came back within the cooldown.
        undecided = [each.first_seen for each in self._followed.values() if self._is_slow and each.visit is None]
        for visit in list(self._visits):
            if min(undecided, default=now) - visit.seen > self._camera.cooldown and visit not in followed:
                self._leave(visit)

    def _follow(self, sighting: Sighting, now: float) -> _Followed:
        rate = self._camera.false_alarm_rate
        if sighting.track not in self._followed:
            # A stranger who steps out of view and back must not get a whole new chance of a name.
            earlier = next((v for v in self._visits if not v.person_id and v.resembles(sighting.look)), None)
            fusion = TrackFusion(rate, repeat=earlier.next_repeat() if earlier else 0)
            self._followed[sighting.track] = _Followed(now, now, sighting, fusion)
        each = self._followed[sighting.track]
        seen_before, each.seen, each.sighting = each.seen, now, sighting
        if visit := each.visit:
            visit.seen = now
            may_ask = each.fusion is None and now - each.settled >= RECHECK_SECONDS
            in_doubt = may_ask and (sighting.breaks != each.breaks or not visit.resembles(sighting.look))
            if in_doubt and sighting.quality >= CLEAR:
                each.fusion = TrackFusion(rate, visit.person_id, visit.next_repeat())
                each.first_seen, each.confirmed = now, seen_before
        return each

    def _ask(self, asked: Sequence[_Followed], now: float) -> None:
        rate = min(each.fusion.rate for each in asked if each.fusion)
        votes, network = self._line.vote([each.sighting.face for each in asked], rate)
        if self._live and time.monotonic() - now > STALE_SECONDS:
            raise FaceQuorumError(Code.TIMEOUT, "The server is answering too late to act on.")
        if votes.polls[0].veto == pb.REASON_NO_QUORUM:
            raise FaceQuorumError(Code.UNAVAILABLE, "Too few of the server's experts are answering.")
        for each, poll in zip(asked, votes.polls, strict=True):
            if each.fusion:
                each.fusion.add(poll, votes.terms, network, now, each.sighting.quality)
        if self._complaint:
            log.info("%s: the server is answering again", self._camera.name)
            self._complaint = ""

    def _conclude(self, now: float, has_ended: Callable[[_Followed], bool]) -> None:
        for track, each in list(self._followed.items()):
            ended = has_ended(each)
            one_frame_counts = self._is_slow and each.fusion and each.fusion.has_looks
            if ended and each.seen - each.first_seen < GLIMPSE_SECONDS and not one_frame_counts:
                del self._followed[track]
                continue
            if decision := each.fusion and each.fusion.verdict(now, ended, self._interval):
                settled = self._tolerating(now, partial(self._settle, each, decision, now))
                if not settled:  # by the time the server is back, this verdict will be stale
                    each.fusion = None if each.visit else TrackFusion(self._camera.false_alarm_rate)
            if ended:
                if each.visit is None:
                    self._arrive(each, "", each.seen, name=None, decision_id=None, reason="unavailable", score=None)
                del self._followed[track]

    def _settle(self, each: _Followed, decision: pb.Decision, now: float) -> None:
        """Act on an inquiry's verdict: the same visit goes on, an earlier one resumes, or a new one begins."""
        others = [other for other in self._followed.values() if other is not each]
        claimed = decision.person.person_id
        if holder := next((o for o in others if claimed and o.visit and o.visit.person_id == claimed), None):
            if holder.seen < each.seen or holder.breaks != holder.sighting.breaks:
                # The holder is out of sight, or the two have crossed. It gets this track's visit, to be checked.
                each.visit, holder.visit = holder.visit, each.visit
                holder.fusion, holder.breaks = None if holder.visit else TrackFusion(self._camera.false_alarm_rate), -1
                holder.first_seen = holder.seen
            else:
                withhold(decision, pb.REASON_NAME_TAKEN)
        if not (each.visit and each.visit.person_id == decision.person.person_id):
            result = self._line.report(decision)
            earlier, person_id = each.visit, decision.person.person_id
            free = (v for v in self._visits if v.person_id == person_id and all(o.visit is not v for o in others))
            each.visit = next((v for v in free if person_id or v is earlier or v.resembles(each.sighting.look)), None)
            if earlier and earlier is not each.visit:
                earlier.seen = each.confirmed
            if each.visit is None:
                facts = {"decision_id": result.decision_id, "reason": result.reason, "score": result.score}
                self._arrive(each, person_id, min(now, each.seen), name=result.name, **facts)
        assert each.visit is not None
        each.visit.seen = each.seen
        each.visit.looks.append(each.sighting.look)
        each.fusion, each.settled, each.breaks = None, now, each.sighting.breaks

    def _arrive(self, each: _Followed, person_id: str, when: float, **facts: Any) -> None:
        kind: Any = "identified" if person_id else "unknown"
        event = Event(
            kind,
            self._camera.name,
            next(self._numbers),
            self._clock(when),
            arrived=self._clock(each.first_seen),
            **facts,
        )
        each.visit = _Visit(event, person_id, each.seen)
        self._visits.append(each.visit)
        self._emit(event)

    def _leave(self, visit: _Visit) -> None:
        self._visits.remove(visit)
        self._emit(replace(visit.event, event="left", time=self._clock(visit.seen)))

    def _clock(self, frame_time: float) -> float:
        return round(frame_time + (time.time() - time.monotonic() if self._live else 0), 3)

    def _tolerating(self, now: float, work: Callable[[], None]) -> bool:
        """A live camera outlasts any trouble with the server but a refused key. A file would give wrong results."""
        try:
            work()
        except FaceQuorumError as error:
            if isinstance(error, AuthError) or not self._live:
                raise
            if error.code != self._complaint:
                log.warning("%s: %s Nobody is named until it answers.", self._camera.name, error)
            self._quiet_until, self._complaint = now + RETRY_SECONDS, error.code
            return False
        return True
