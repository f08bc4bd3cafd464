"""Tracks faces through a video. To save work, it searches only where something moved, or where a face just was."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import cv2
import numpy as np

from .crops import Conditions, assess
from .detectors import Detection, Detector
from .faces import Face, refine_detections
from .geometry import FACE_CENTRE, Array, Similarity
from .timing import Cadence
from .video import Frame

FRAME_SECONDS = 0.09
"""A frame that follows the last processed one by less than this is skipped."""
SEARCH_SECONDS, FULL_SEARCH_SECONDS = 0.25, 5.0
"""The time between searches for new faces: in the part of the frame that moved, and in the whole frame."""
LOST_SECONDS = 1.5
"""How long a face may be hidden and keep its track."""
PAUSE_SECONDS = 10.0
"""A gap between frames that is longer than this, and than three of the camera's usual gaps, is a pause in recording."""
SAME_APPEARANCE = 0.7
"""The dot product of `Sighting.appearance` stays below this for different people in front of one camera."""
SMALLEST_FACE = 20
CROWDED = 1.3
"""Two faces within this many face widths of each other may overlap, or have their tracks swapped."""
MOVED = 10
"""The change in a thumbnail's grey level that counts as motion."""

Zone = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the upright frame."""
EVERYWHERE: Zone = (0, 0, 1, 1)


@dataclass(frozen=True)
class Sighting:
    """One face in one frame."""

    track: int
    face: Face
    appearance: Array
    """A thumbnail of unit length. Its dot products show only whether two faces look nearly the same."""
    breaks: int = 0
    """How often the track was hidden or passed close to another. Each time, it may have moved to another person."""
    crowded: bool = False

    @cached_property
    def quality(self) -> float:
        """From 0 to 1, from the capture conditions alone. It runs the refiner, so it is worked out only if needed."""
        return _quality(assess(self.face.crop, self.face.size).conditions) * (0.4 if self.crowded else 1)


@dataclass(frozen=True)
class Pace:
    """How the latest frame follows those before it."""

    interval: float = 0.0
    """The typical number of seconds between the frames that are looked at."""
    after_pause: bool = False


@dataclass
class _Track:
    last: Sighting
    time: float
    velocity: complex = 0j

    def expected(self, time: float) -> Similarity:
        return Similarity(1, -self.velocity * min(time - self.time, 0.5)).then(self.last.face.to_crop)


@dataclass
class Tracker:
    detector: Detector
    zone: Zone = EVERYWHERE
    smallest_face: float = SMALLEST_FACE
    _tracks: dict[int, _Track] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.pace = Pace()
        self._numbers, self._cadence = count(1), Cadence()
        self._last_thumbnail: Array = np.empty(0)
        self._time = self._searched = self._searched_everywhere = -np.inf

    def update(self, frame: Frame) -> list[Sighting] | None:
        """The faces in a frame, or None if the frame is skipped because it follows the last one too closely."""
        if (gap := frame.time - self._time) < FRAME_SECONDS:
            return None
        previous, self._time, usual = self._time, frame.time, self._cadence.longest
        self._cadence.add(gap)
        self.pace = Pace(self._cadence.typical, usual > 0 and gap > max(PAUSE_SECONDS, 3 * usual))
        # The time between two frames does not show that a face was hidden. Only a frame without the face does.
        self._tracks = {
            number: track
            for number, track in self._tracks.items()
            if track.time == previous or frame.time - track.time <= LOST_SECONDS
        }
        guesses = [Detection(track.expected(frame.time)) for track in self._tracks.values() if track.time == previous]
        guesses += self._search(frame)
        faces = (
            [face for face in refine_detections(frame.picture(), guesses) if self._is_wanted(face, frame)]
            if guesses
            else []
        )
        return self._assign(faces, previous)

    def _search(self, frame: Frame) -> list[Detection]:
        if frame.time - self._searched < SEARCH_SECONDS:
            return []
        thumbnail = cv2.blur(frame.thumbnail(), (3, 3))
        region = self._moved(self._last_thumbnail, thumbnail)
        if frame.time - self._searched_everywhere >= FULL_SEARCH_SECONDS:
            self._searched_everywhere, region = frame.time, _widened(self.zone)
        if region is None:
            return []
        self._searched, self._last_thumbnail = frame.time, thumbnail
        left, top, right, bottom = (np.array(region) * np.tile(frame.size, 2)).round().astype(int).tolist()
        part = frame.picture().pixels[top:bottom, left:right]
        if not part.size:
            return []
        longest = round(max(part.shape[:2]) * min(self.detector.smallest / self.smallest_face, 1))
        views = self.detector.video_views(longest)
        inward = Similarity(1, -complex(left, top))
        return [guess.after(inward) for view in views for guess in view.search(self.detector, part)]

    def _moved(self, before: Array, thumbnail: Array) -> Zone | None:
        """A box around everything that changed within the zone, or None if nothing did."""
        if before.shape != thumbnail.shape:
            return _widened(self.zone)
        height, width = thumbnail.shape
        left, top, right, bottom = (np.array(self.zone) * [width, height, width, height]).round().astype(int)
        rows, columns = np.nonzero(cv2.absdiff(thumbnail, before)[top:bottom, left:right] > MOVED)
        if len(rows) < 3:
            return None
        x, y = (left + columns) / width, (top + rows) / height
        return _widened((x.min(), y.min(), x.max(), y.max()))

    def _is_wanted(self, face: Face, frame: Frame) -> bool:
        (left, top, right, bottom), (width, height), centre = self.zone, frame.size, face.box.centre
        return (
            face.size >= self.smallest_face
            and left <= centre.real / width <= right
            and top <= centre.imag / height <= bottom
        )

    def _assign(self, faces: list[Face], previous: float) -> list[Sighting]:
        """Match faces to tracks greedily, by position, size and appearance. An unmatched face starts a track."""
        seen = [Sighting(0, face, _appearance(face.crop)) for face in faces]
        fits = [
            (cost, index, number)
            for index, sighting in enumerate(seen)
            for number, track in self._tracks.items()
            if (cost := self._cost(sighting, track)) is not None
        ]
        owners: dict[int, int] = {}
        for _, index, number in sorted(fits):
            if index not in owners and number not in owners.values():
                owners[index] = number
        for index, sighting in enumerate(seen):
            reach = CROWDED * sighting.face.size
            crowded = any(other is not sighting and abs(_centre(other) - _centre(sighting)) < reach for other in seen)
            sighting = replace(sighting, crowded=crowded)
            if index in owners:
                track = self._tracks[owners[index]]
                breaks = track.last.breaks + (crowded or track.time != previous or self.pace.after_pause)
                step = (_centre(sighting) - _centre(track.last)) / max(self._time - track.time, 1e-3)
                track = _Track(
                    replace(sighting, track=track.last.track, breaks=breaks), self._time, (track.velocity + step) / 2
                )
            else:
                track = _Track(replace(sighting, track=next(self._numbers)), self._time)
            self._tracks[track.last.track] = track
        return [track.last for track in self._tracks.values() if track.time == self._time]

    def _cost(self, sighting: Sighting, track: _Track) -> float | None:
        """How badly a face fits a track, or None if it cannot belong to it."""
        elapsed, likeness = self._time - track.time, float(sighting.appearance @ track.last.appearance)
        apart = abs(track.expected(self._time).inverse()(FACE_CENTRE) - _centre(sighting)) / track.last.face.size
        growth = abs(np.log(sighting.face.size / track.last.face.size))
        is_near = apart < 1 + 2 * min(elapsed, LOST_SECONDS) and growth < 0.6 and not self.pace.after_pause
        # Between a slow camera's frames, someone can move anywhere.
        return (
            apart + growth - 3 * likeness
            if is_near or (elapsed > LOST_SECONDS and likeness > SAME_APPEARANCE)
            else None
        )


def _centre(sighting: Sighting) -> complex:
    return sighting.face.to_crop.inverse()(FACE_CENTRE)


def _widened(region: Zone, margin: float = 0.12) -> Zone:
    left, top, right, bottom = np.clip(np.add(region, [-margin, -margin, margin, margin]), 0, 1).tolist()
    return left, top, right, bottom


def _quality(conditions: Conditions) -> float:
    penalties = [
        conditions.smallness - 0.3,
        conditions.blur - 0.4,
        conditions.yaw - 0.5,
        abs(conditions.pitch) - 1.2,
        conditions.darkness - 1,
        conditions.misalignment + 0.3,
        conditions.eyes_covered,
        conditions.mouth_covered / 2,
    ]
    return float(np.exp(-np.clip(penalties, 0, None).sum()))


def _appearance(crop: Array) -> Array:
    """A band-pass filtered thumbnail of the inner face, which changes little with the light."""
    grey = cv2.resize(cv2.cvtColor(crop[32:120, 24:104], cv2.COLOR_RGB2GRAY), (40, 44), interpolation=cv2.INTER_AREA)
    lifted = np.log(grey.astype(np.float32) + 8)
    band = (cv2.GaussianBlur(lifted, (0, 0), 0.7) - cv2.GaussianBlur(lifted, (0, 0), 2)).ravel()
    band = np.tanh(band / (band.std() + 1e-3))
    return band / (np.linalg.norm(band) + 1e-9)
