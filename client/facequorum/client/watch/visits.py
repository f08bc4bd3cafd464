"""Turns tracks into visits: asks the server whose face each track shows, and reports arrivals and departures."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

from facequorum.committee.liveness import on_the_wire
from facequorum.committee.merge import decide_one, withhold
from facequorum.committee.track import CLEAR, PATIENCE, SLOW_INTERVAL, TrackFusion
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import Array
from facequorum.vision.liveness import Liveness, TrackLiveness
from facequorum.vision.tracks import LOST_SECONDS, SAME_APPEARANCE, Pace, Sighting
from facequorum.vision.video import Frame

from ..errors import AuthError, FaceQuorumError
from ..liveness import OFF
from .cameras import Camera
from .events import Event
from .votes import VoteStream

log = logging.getLogger(__name__)

STALE_SECONDS = 2.0
"""Ballots on a live frame older than this are thrown away."""
RETRY_SECONDS = 0.5
RECHECK_SECONDS = 1.0
MIN_VISIT_SECONDS = 0.5
"""An undecided track shorter than this is not reported, because it may be a false detection."""


@dataclass(eq=False)
class _Visit:
    event: Event
    person_id: str
    seen: float
    repeats: int = 0
    appearances: deque[Array] = field(default_factory=lambda: deque(maxlen=64))

    @property
    def is_spoof(self) -> bool:
        """A spoof's visit is never a live person's, whatever their names."""
        return self.event.liveness == Liveness.SPOOF

    def next_repeat(self) -> int:
        """Count one more check of a stranger, and give the count. For a named person it is always 0."""
        self.repeats += not self.person_id
        return self.repeats

    def resembles(self, appearance: Array) -> bool:
        return any(appearance @ known > SAME_APPEARANCE for known in self.appearances)


@dataclass
class _TrackState:
    """A track, with its visit once it is decided, and its `fusion` while it is being decided or checked again."""

    first_seen: float
    seen: float
    sighting: Sighting
    fusion: TrackFusion | None
    liveness: TrackLiveness
    visit: _Visit | None = None
    confirmed: float = 0
    """When the visit's person was last seen, before the check that is now under way."""
    decided: float = 0
    breaks: int = 0
    """The time, and the track's count of breaks, when it was last decided."""
    was_refused: bool = False
    """Whether its liveness kept it from a name then."""
    refusal: pb.Decision | None = None
    """While its liveness keeps it from a name, the server's one decision that says so."""

    @property
    def is_spoof(self) -> bool:
        return self.liveness.answer == Liveness.SPOOF

    def fits(self, visit: _Visit | None, person_id: str) -> bool:
        return visit is not None and (visit.person_id, visit.is_spoof) == (person_id, self.is_spoof)


class VisitTracker:
    """One camera's visits. Only `label` may be called from another thread."""

    def __init__(self, camera: Camera, stream: VoteStream, emit: Callable[[Event], None]) -> None:
        self._camera, self._stream, self._emit, self._live = camera, stream, emit, camera.video.is_live
        self._tracks: dict[int, _TrackState] = {}
        self._visits: list[_Visit] = []
        self._numbers = count(1)
        self._retry_at, self._logged_error = -float("inf"), ""
        self._interval, self._policy = 0.0, OFF

    @property
    def _is_slow(self) -> bool:
        return self._interval >= SLOW_INTERVAL

    def label(self, track: int) -> tuple[str, bool]:
        """A track's caption, and whether that is a name."""
        visit = followed.visit if (followed := self._tracks.get(track)) else None
        if visit is None:
            return "...", False
        return visit.event.name or ("spoof" if visit.is_spoof else "unknown"), bool(visit.event.name)

    def step(self, now: float, sightings: Sequence[Sighting], pace: Pace, frame: Frame | None) -> None:
        """`now` is the frame's time."""
        self._interval = pace.interval
        if pace.after_pause:  # end the visits of those who left in the pause, so that no newcomer continues one
            in_view = {sighting.track for sighting in sightings}
            self._conclude(now, lambda each: each.sighting.track not in in_view)
            self._end_visits(now)
        present = [self._follow(sighting, now) for sighting in sightings]
        if frame and present and now >= self._retry_at:
            self._attempt(now, lambda: self._look(present, frame, now))
        self._conclude(now, lambda each: now - each.seen > LOST_SECONDS)
        self._end_visits(now)

    def close(self, now: float) -> None:
        self._conclude(now, lambda _: True)
        for visit in list(self._visits):
            self._leave(visit)

    def _end_visits(self, now: float) -> None:
        followed = [each.visit for each in self._tracks.values()]
        # A slow camera needs seconds to decide who a face is, and it may be someone who came back within the cooldown.
        undecided = [each.first_seen for each in self._tracks.values() if self._is_slow and each.visit is None]
        for visit in list(self._visits):
            if min(undecided, default=now) - visit.seen > self._camera.cooldown and visit not in followed:
                self._leave(visit)

    def _follow(self, sighting: Sighting, now: float) -> _TrackState:
        rate = self._camera.false_alarm_rate
        if sighting.track not in self._tracks:
            # A stranger who steps out of view and back is not given the full false-alarm rate a second time.
            alike = [visit for visit in self._visits if visit.resembles(sighting.appearance)]
            earlier = next((visit for visit in alike if not visit.person_id and not visit.is_spoof), None)
            fusion = TrackFusion(rate, repeat=earlier.next_repeat() if earlier else 0)
            liveness = TrackLiveness(suspected=any(visit.is_spoof for visit in alike))
            self._tracks[sighting.track] = _TrackState(now, now, sighting, fusion, liveness)
        each = self._tracks[sighting.track]
        seen_before, each.seen, each.sighting = each.seen, now, sighting
        if visit := each.visit:
            visit.seen = now
            may_ask = each.fusion is None and now - each.decided >= RECHECK_SECONDS
            in_doubt = may_ask and (sighting.breaks != each.breaks or not visit.resembles(sighting.appearance))
            if in_doubt and sighting.quality >= CLEAR:
                each.fusion = TrackFusion(rate, visit.person_id, visit.next_repeat())
                each.first_seen, each.confirmed = now, seen_before
        return each

    def _look(self, present: Sequence[_TrackState], frame: Frame, now: float) -> None:
        """Check the liveness of the faces that are due for it, and then ask about those that need a vote."""
        self._policy = self._stream.liveness(self._camera.liveness)
        for each in present:
            is_refused = self._veto(each) != pb.REASON_UNSPECIFIED
            each.liveness.observe(
                self._policy.checker,
                now,
                frame.picture(),
                each.sighting,
                to_be_named=not is_refused and self._wants_vote(each, now),
                needs_live=is_refused,
                is_slow=self._is_slow,
            )
            if each.visit and each.liveness.is_settled and not each.fusion:
                is_cleared = each.was_refused and not self._veto(each)
                if is_cleared or each.is_spoof != each.visit.is_spoof:
                    each.fusion, each.first_seen, each.confirmed = TrackFusion(self._camera.false_alarm_rate), now, now
        if asked := [each for each in present if self._wants_vote(each, now)]:
            self._ask(asked, now)

    def _veto(self, each: _TrackState) -> pb.Reason:
        return self._policy.veto(each.liveness.answer)

    def _wants_vote(self, each: _TrackState, now: float) -> bool:
        if each.fusion and self._veto(each):
            return each.refusal is None or each.refusal.liveness != on_the_wire(each.liveness.answer)
        return each.fusion is not None and each.fusion.wants(now, each.sighting.quality)

    def _ask(self, asked: Sequence[_TrackState], now: float) -> None:
        rate = min(each.fusion.rate for each in asked if each.fusion)
        faces = [(each.sighting.face, each.liveness.answer) for each in asked]
        votes, network = self._stream.vote(faces, rate, self._policy.mode)
        if self._live and time.monotonic() - now > STALE_SECONDS:
            raise FaceQuorumError(Code.TIMEOUT, "The server is answering too late to act on.")
        if votes.polls[0].veto == pb.REASON_NO_QUORUM:
            raise FaceQuorumError(Code.UNAVAILABLE, "Too few of the server's experts are answering.")
        for each, poll in zip(asked, votes.polls, strict=True):
            if self._veto(each):
                each.refusal = decide_one(poll, votes.terms, network)[0]
            elif each.fusion:
                each.fusion.add(poll, votes.terms, network, now, each.sighting.quality)
        if self._logged_error:
            log.info("%s: the server is answering again", self._camera.name)
            self._logged_error = ""

    def _conclude(self, now: float, has_ended: Callable[[_TrackState], bool]) -> None:
        for track, each in list(self._tracks.items()):
            ended = has_ended(each)
            one_frame_counts = self._is_slow and each.fusion and (each.fusion.has_looks or each.refusal)
            if ended and each.seen - each.first_seen < MIN_VISIT_SECONDS and not one_frame_counts:
                del self._tracks[track]
                continue
            if decision := self._verdict(each, now, ended):
                applied = self._attempt(now, partial(self._apply_verdict, each, decision, now))
                if not applied:  # by the time the server is back, this verdict will be stale
                    each.fusion, each.refusal = None if each.visit else TrackFusion(self._camera.false_alarm_rate), None
            if ended:
                if each.visit is None:
                    self._arrive(each, "", each.seen, name=None, decision_id=None, reason="unavailable", score=None)
                del self._tracks[track]

    def _verdict(self, each: _TrackState, now: float, ended: bool) -> pb.Decision | None:
        """It waits for the liveness check that is under way. A face that must be live is given time to come closer."""
        is_last_chance = ended and each.visit is None
        if not (each.fusion and (each.liveness.is_settled or is_last_chance)):
            return None
        if not self._veto(each):
            return each.fusion.verdict(now, ended, self._interval)
        is_final = each.is_spoof or is_last_chance or now - each.first_seen > PATIENCE
        return each.refusal if is_final and not self._wants_vote(each, now) else None

    def _apply_verdict(self, each: _TrackState, decision: pb.Decision, now: float) -> None:
        """Act on a track's verdict: the same visit goes on, an earlier one resumes, or a new one begins."""
        others = [other for other in self._tracks.values() if other is not each]
        claimed = decision.person.person_id
        if holder := next((o for o in others if claimed and each.fits(o.visit, claimed)), None):
            if holder.seen < each.seen or holder.breaks != holder.sighting.breaks:
                # Another track has this name, but is out of sight or may have been swapped with this one. Exchange
                # their visits, and have the other track checked again.
                each.visit, holder.visit = holder.visit, each.visit
                holder.fusion, holder.breaks = None if holder.visit else TrackFusion(self._camera.false_alarm_rate), -1
                holder.first_seen = holder.seen
            else:
                withhold(decision, pb.REASON_NAME_TAKEN)
        if not each.fits(each.visit, decision.person.person_id):
            result = self._stream.report(decision)
            earlier, person_id = each.visit, decision.person.person_id
            free = (v for v in self._visits if each.fits(v, person_id) and all(o.visit is not v for o in others))
            each.visit = next(
                (v for v in free if person_id or v is earlier or v.resembles(each.sighting.appearance)), None
            )
            if earlier and earlier is not each.visit:
                earlier.seen = each.confirmed
            if each.visit is None:
                facts = {"decision_id": result.decision_id, "reason": result.reason, "score": result.score}
                self._arrive(each, person_id, min(now, each.seen), name=result.name, **facts)
        assert each.visit is not None
        each.visit.seen = each.seen
        each.visit.appearances.append(each.sighting.appearance)
        each.fusion, each.decided, each.breaks = None, now, each.sighting.breaks
        each.refusal, each.was_refused = None, bool(self._veto(each))

    def _arrive(self, each: _TrackState, person_id: str, when: float, **facts: Any) -> None:
        kind: Any = "identified" if person_id else "unknown"
        event = Event(
            kind,
            self._camera.name,
            next(self._numbers),
            self._clock(when),
            arrived=self._clock(each.first_seen),
            liveness=each.liveness.answer.value,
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

    def _attempt(self, now: float, work: Callable[[], None]) -> bool:
        """Do `work`, and give whether it succeeded.

        A live camera carries on through any server error but a refused key. For a file every error is raised, since
        carrying on would leave visits out of its results.
        """
        try:
            work()
        except FaceQuorumError as error:
            if isinstance(error, AuthError) or not self._live:
                raise
            if error.code != self._logged_error:
                log.warning("%s: %s Nobody is named until it answers.", self._camera.name, error)
            self._retry_at, self._logged_error = now + RETRY_SECONDS, error.code
            return False
        return True
