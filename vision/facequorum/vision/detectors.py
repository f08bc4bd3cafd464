"""Face detectors, YuNet and our own spotter. The refiner then checks and aligns each of their rough detections."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from .geometry import FIVE_POINTS, Array, Similarity, resize, turn
from .runtime import open_session
from .spotter import WIDTHS, spot

VIDEO_EXTRA_ODDS = 3.0
"""Video asks for surer faces: one that is missed may be found in the next frame, but a false one starts a track."""


class Detection(NamedTuple):
    to_crop: Similarity
    least_odds: float = 4.6
    """How sure the refiner must be that this is a face, in log-odds. The surer the detector, the less."""

    @property
    def is_certain(self) -> bool:
        """Whether the detector is so sure that it needs no confirmation."""
        return self.least_odds == -np.inf

    def after(self, first: Similarity) -> "Detection":
        """The same detection in an earlier picture, where `first` maps that picture to the one searched."""
        return self._replace(to_crop=first.then(self.to_crop))


class Detector(Protocol):
    smallest: float
    """The narrowest face that it finds reliably, in pixels."""

    def detect(self, picture: Array) -> list[Detection]:
        """Detections in the picture as it is, with no resizing, the likeliest first."""

    def views(self, longest: int, scale: float = 1.0) -> Iterator[list["View"]]:
        """Groups of views to search in a photo decoded at `scale`. The next is tried only if one finds no face."""

    def video_views(self, longest: int) -> list["View"]:
        """The views to search in part of a video frame, small enough for an edge device's memory."""


class View(NamedTuple):
    """A picture shrunk to `longest`, with a border of `padding` times that."""

    longest: int
    padding: float = 0.0
    tile: int | None = None
    """Search in overlapping pieces of at most this side. A smaller view must then find the large faces."""
    extra_odds: float = 0.0
    """Added to each detection's `least_odds`."""
    by: Detector | None = None
    """Another detector, which is to search this view."""
    overlap: int = 64
    """Between tiles, and so the widest face that is sure to lie wholly in one."""
    quarter_turns: int = 0
    """Clockwise, before the search. Detections are still given for the picture as it is."""

    def search(self, detector: Detector, picture: Array) -> list[Detection]:
        scale = self.longest / max(picture.shape[:2])
        if min(picture.shape[:2]) * scale < 8:
            return []
        seen, to_seen = resize(picture, scale)
        seen, to_turned = turn(seen, self.quarter_turns)
        to_seen = to_seen.then(to_turned)
        if border := round(self.padding * self.longest):
            seen = cv2.copyMakeBorder(seen, border, border, border, border, cv2.BORDER_REPLICATE)
            to_seen = to_seen.then(Similarity(1, border * (1 + 1j)))
        return [
            Detection(
                to_seen.then(Similarity(1, -complex(columns.start, rows.start))).then(guess.to_crop),
                guess.least_odds + self.extra_odds,
            )
            for rows in _pieces(seen.shape[0], self.tile, self.overlap)
            for columns in _pieces(seen.shape[1], self.tile, self.overlap)
            for guess in (self.by or detector).detect(seen[rows, columns])
        ]


def _pieces(length: int, most: int | None, overlap: int) -> list[slice]:
    count = max(-((overlap - length) // (most - overlap)), 1) if most else 1
    starts = np.linspace(0, length - overlap, count + 1).round().astype(int).tolist()
    return [slice(start, end + overlap) for start, end in pairwise(starts)]


class YuNet:
    """YuNet on ONNX Runtime. The model's height and width must be symbolic."""

    smallest = 14.0
    STRIDES = (8, 16, 32)
    TILE = 384
    ENOUGH = 0.7
    """At this scale it still finds every face that is wide enough to be given a name."""
    PLAUSIBLE, CERTAIN = 0.5, 0.85

    def __init__(self, model: bytes) -> None:
        self._session = open_session(model)
        self._outputs = [f"{part}_{stride}" for stride in self.STRIDES for part in ("cls", "obj", "bbox", "kps")]

    def views(self, longest: int, scale: float = 1.0) -> Iterator[list[View]]:
        first = min(max(round(longest * min(self.ENOUGH / scale, 1)), 128), 1280)
        # YuNet was trained on faces of 10 to 300 pixels, so larger ones need a smaller view. It goes first, so
        # that a whole face is found before any false face within it.
        yield [*([View(256)] if first > 480 else []), View(first)]
        yield [View(96, padding=0.33), View(256, padding=0.12), *([View(min(2 * first, 1280))] if first < 900 else [])]
        yield [View(min(max(longest, 128), 960), by=Spotter())]  # YuNet misses half of small faces seen from above

    def video_views(self, longest: int) -> list[View]:
        whole = View(min(max(longest, 128), 1280), extra_odds=VIDEO_EXTRA_ODDS)
        return [whole._replace(tile=self.TILE), whole._replace(longest=256)] if whole.longest > self.TILE else [whole]

    def detect(self, picture: Array) -> list[Detection]:
        height, width = picture.shape[:2]
        padded = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        padded[0, :, :height, :width] = cv2.split(picture)[::-1]  # YuNet takes BGR
        outputs = self._session.run(self._outputs, {"input": padded})
        boxes, scores, points = [], [], []
        for level, stride in enumerate(self.STRIDES):
            classes, objects, box, keys = (output[0] for output in outputs[4 * level : 4 * level + 4])
            squared = (classes * objects).ravel()
            if not len(cells := np.flatnonzero(squared > self.PLAUSIBLE**2)):
                continue
            corner = np.column_stack(np.divmod(cells, padded.shape[3] // stride)[::-1])
            size = np.exp(box[cells, 2:]) * stride
            boxes += np.hstack([(corner + box[cells, :2]) * stride - size / 2, size]).tolist()
            scores += np.sqrt(squared[cells]).tolist()
            points += list((keys[cells].reshape(-1, 5, 2) + corner[:, None]) @ np.array([1, 1j]) * stride)
        kept = cv2.dnn.NMSBoxes(boxes, scores, self.PLAUSIBLE, 0.3)
        return [
            Detection(Similarity.fit(points[i], FIVE_POINTS), -np.inf if scores[i] > self.CERTAIN else 4.0)
            for i in kept
        ]


class Spotter:
    """Our own detector. A face counts if twice its log-odds, plus the refiner's, reach `ENOUGH`."""

    smallest = WIDTHS[0]
    PLAUSIBLE, ENOUGH = -1.5, 10.0

    def views(self, longest: int, scale: float = 1.0) -> Iterator[list[View]]:
        yield [View(first := min(max(longest, 128), 1280))]
        yield [View(128, padding=0.25), *([View(3 * first // 2)] if first < 850 else [])]

    def video_views(self, longest: int) -> list[View]:
        return [View(min(max(longest, 128), 1280), extra_odds=VIDEO_EXTRA_ODDS)]

    def detect(self, picture: Array) -> list[Detection]:
        found = spot(picture, self.PLAUSIBLE)
        return [Detection(to_crop, max(self.ENOUGH - 2 * odds, 2)) for odds, to_crop in found]


def open_detector(model: bytes) -> Detector:
    """YuNet from its model, or the spotter if there is none."""
    return YuNet(model) if model else Spotter()
