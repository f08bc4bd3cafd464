"""Where faces may be: rough guesses from YuNet or OpenCV's cascade, for the refiner to settle."""

import threading
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from .geometry import FIVE_POINTS, Array, Similarity, resize
from .runtime import open_session


class Guess(NamedTuple):
    to_crop: Similarity
    least_faceness: float = 0.99
    """How sure the refiner must be that this is a face. It knows few profiles, so a sure detector overrules it."""

    def after(self, first: Similarity) -> "Guess":
        """The same guess, for the picture from which `first` leads to this one."""
        return self._replace(to_crop=first.then(self.to_crop))


class Detector(Protocol):
    smallest: float
    """The narrowest face that it finds reliably, in pixels."""

    def detect(self, picture: Array) -> list[Guess]:
        """Guesses at the picture's own scale, the likeliest first."""

    def views(self, longest: int) -> Iterator[list["View"]]:
        """Ways to look at a photo, in rounds. The search ends with the first round that finds a face."""

    def video_views(self, longest: int) -> list["View"]:
        """Ways to look at part of a frame, within an edge device's memory."""


class View(NamedTuple):
    """A picture shrunk to `longest`, with a border of `padding` times that, and turned by `roll` radians."""

    longest: int
    padding: float = 0.0
    roll: float = 0.0
    tile: int | None = None
    """Search in overlapping pieces of at most this side. A smaller view must then find the large faces."""

    def search(self, detector: Detector, picture: Array) -> list[Guess]:
        scale = self.longest / max(picture.shape[:2])
        if min(picture.shape[:2]) * scale < 8:
            return []
        seen, to_seen = resize(picture, scale)
        if self.padding or self.roll:
            size = np.array(seen.shape[1::-1])
            padded = size + 2 * round(self.padding * self.longest)
            turn = complex(np.exp(1j * self.roll))
            shift = complex(*padded) / 2 - turn * complex(*size) / 2
            matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
            seen = cv2.warpAffine(seen, matrix, padded.tolist(), borderMode=cv2.BORDER_REPLICATE)
            to_seen = to_seen.then(Similarity(turn, shift))
        return [
            guess.after(to_seen.then(Similarity(1, -complex(columns.start, rows.start))))
            for rows in _pieces(seen.shape[0], self.tile)
            for columns in _pieces(seen.shape[1], self.tile)
            for guess in detector.detect(seen[rows, columns])
        ]


def _pieces(length: int, most: int | None, overlap: int = 64) -> list[slice]:
    count = max(-((overlap - length) // (most - overlap)), 1) if most else 1
    starts = np.linspace(0, length - overlap, count + 1).round().astype(int).tolist()
    return [slice(start, end + overlap) for start, end in pairwise(starts)]


class YuNet:
    """YuNet on ONNX Runtime. The model's height and width must be symbolic."""

    smallest = 14.0
    STRIDES = (8, 16, 32)
    TILE = 384
    PLAUSIBLE, CERTAIN = 0.5, 0.85

    def __init__(self, model: bytes) -> None:
        self._session = open_session(model)
        self._outputs = [f"{part}_{stride}" for stride in self.STRIDES for part in ("cls", "obj", "bbox", "kps")]

    def views(self, longest: int) -> Iterator[list[View]]:
        # YuNet was trained on faces of 10 to 300 pixels, so large ones need a smaller view.
        yield [View(min(max(longest, 128), 1280)), *([View(256)] if longest > 480 else [])]
        yield [View(96, padding=0.33), View(256, padding=0.12)]

    def video_views(self, longest: int) -> list[View]:
        whole = next(self.views(longest))[0]
        return [whole._replace(tile=self.TILE), View(256)] if whole.longest > self.TILE else [whole]

    def detect(self, picture: Array) -> list[Guess]:
        height, width = picture.shape[:2]
        padded = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        padded[0, :, :height, :width] = picture.transpose(2, 0, 1)[::-1]  # YuNet takes BGR
        outputs = self._session.run(self._outputs, {"input": padded})
        boxes, scores, points = [], [], []
        for level, stride in enumerate(self.STRIDES):
            classes, objects, box, keys = (output[0] for output in outputs[4 * level : 4 * level + 4])
            score = np.sqrt((classes * objects)[:, 0].clip(0, 1))
            (cells,) = np.nonzero(score > self.PLAUSIBLE)
            corner = np.column_stack(np.divmod(cells, padded.shape[3] // stride)[::-1])
            size = np.exp(box[cells, 2:]) * stride
            boxes += np.hstack([(corner + box[cells, :2]) * stride - size / 2, size]).tolist()
            scores += score[cells].tolist()
            points += list((keys[cells].reshape(-1, 5, 2) + corner[:, None]) @ np.array([1, 1j]) * stride)
        kept = cv2.dnn.NMSBoxes(boxes, scores, self.PLAUSIBLE, 0.3)
        return [Guess(Similarity.fit(points[i], FIVE_POINTS), 0 if scores[i] > self.CERTAIN else 0.9) for i in kept]


class Cascade(threading.local):
    """The Haar cascade that ships with OpenCV. A classifier is not thread-safe, so each thread has its own."""

    smallest = 20.0

    def __init__(self) -> None:
        path = Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_alt2.xml"
        self._classifier = cv2.CascadeClassifier(str(path))

    def views(self, longest: int) -> Iterator[list[View]]:
        yield [View(min(max(longest, 128), 960))]
        yield [View(min(max(longest, 128), 240), padding=0.15, roll=roll) for roll in (0, -0.4, 0.4)]

    def video_views(self, longest: int) -> list[View]:
        return next(self.views(longest))

    def detect(self, picture: Array) -> list[Guess]:
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        boxes, votes = self._classifier.detectMultiScale2(grey, scaleFactor=1.15, minNeighbors=1, minSize=(24, 24))
        ranked = sorted(zip(votes, map(tuple, boxes), strict=True), reverse=True)
        return [Guess(Similarity.around(complex(x + w / 2, y + 0.53 * h), 0.76 * w)) for _, (x, y, w, h) in ranked]


def open_detector(model: bytes) -> Detector:
    """YuNet from its model, or the cascade if there is none."""
    return YuNet(model) if model else Cascade()
