"""Liveness along a track: which of its frames to check, and what they add up to."""

import math

import cv2
import numpy as np

from ..geometry import Array
from ..pictures import Picture
from ..tracks import SAME_APPEARANCE, Sighting
from .checks import Liveness, LivenessChecker, answer_for
from .minifasnet import surroundings

FRAMES = 3
"""A check takes the mean of so many frames, unless its first is live or confirms the last answer."""
MIN_GAP, FIRST_GAP, MAX_GAP = 1.0, 4.0, 30.0
"""Seconds between checks: at least, and where nothing changes, at first and at most."""
SAME_SETTING = 0.79
"""The correlation of a face's surroundings falls below this when a print takes the place of the person.
`tools/fit_liveness.py` prints it."""


class TrackLiveness:
    """A track is checked at its start, when the face or its surroundings change, and less and less often otherwise.

    Only `live` ends a `spoof`. Otherwise a print could be moved about until one check was unsure. A track that is
    `suspected` starts as if it had been called a spoof.
    """

    def __init__(self, suspected: bool = False) -> None:
        self.answer = Liveness.NOT_CHECKED
        """From the frames so far, while a check is under way."""
        self._settled = Liveness.SPOOF if suspected else Liveness.NOT_CHECKED
        self._scores: list[float] = []
        self._started, self._checked = math.inf, -math.inf
        self._last: tuple[Sighting, Array] | None = None

    @property
    def is_settled(self) -> bool:
        return not self._scores

    def observe(
        self,
        checker: LivenessChecker,
        time: float,
        picture: Picture,
        sighting: Sighting,
        *,
        to_be_named: bool = False,
        needs_live: bool = False,
        is_slow: bool = False,
    ) -> None:
        """Check this frame if it is due.

        A face that is `to_be_named` is checked at once unless it looks like the one last checked. With `needs_live`, an
        unsure face is tried again soon. On a camera that `is_slow`, one frame is a whole check.
        """
        if not checker.names:
            self.answer, self._scores, self._last = Liveness.NOT_CHECKED, [], None
            return
        if not self._is_due(time, picture, sighting, to_be_named, needs_live):
            return
        self._started, self._checked = min(self._started, time), time
        self._last = sighting, setting(picture, sighting)
        self._scores.append(checker.score(picture, sighting.face))
        found, was_spoof = answer_for(self._scores), self._settled == Liveness.SPOOF
        self.answer = Liveness.SPOOF if was_spoof and found != Liveness.LIVE else found
        is_plain = self.answer == self._settled or (found == Liveness.LIVE and not was_spoof)
        if is_slow or len(self._scores) >= FRAMES or (is_plain and len(self._scores) == 1):
            self._settled, self._scores = self.answer, []

    def _is_due(self, time: float, picture: Picture, sighting: Sighting, to_be_named: bool, needs_live: bool) -> bool:
        if self._last is None or self._scores:
            return True
        (last, last_setting), waited = self._last, time - self._checked
        if waited < MIN_GAP and not to_be_named:
            return False
        usual_gap = min(max(self._checked - self._started, FIRST_GAP), MAX_GAP)
        return bool(
            waited >= (MIN_GAP if needs_live and self.answer == Liveness.UNSURE else usual_gap)
            or sighting.breaks != last.breaks
            or (to_be_named and sighting.appearance @ last.appearance < SAME_APPEARANCE)
            or setting(picture, sighting) @ last_setting < SAME_SETTING
        )


def setting(picture: Picture, sighting: Sighting) -> Array:
    """A thumbnail of the head and what is around it, with no mean and of unit length."""
    small = cv2.resize(surroundings(picture, sighting.face, 2.0, 48), (12, 12), interpolation=cv2.INTER_AREA)
    centred = (small - small.mean()).ravel()
    return centred / (np.linalg.norm(centred) + 1e-9)
