"""The reference population: blended faces of every kind, against which each probe and each template is judged."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from facequorum.vision import Array, Conditions, Portrait, decode_crop

from .base import Arrays

CLEAR = 192
"""The first this many are clear and frontal. Where few faces will do, these are used."""
_JPEG_QUALITY = 80


class Population:
    """Each face is a blend of several people who look alike, so none shows a real person.

    A few have a twin: a blend of other photos of the same people. Twins show how well an expert knows a face again.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @classmethod
    def of(cls, faces: Sequence[Portrait], members: Array, twins: Sequence[tuple[int, Portrait]]) -> "Population":
        """`members` has a row for each face, of numbers for its people. Each twin comes with its face's index."""
        everyone = [*faces, *(twin for _, twin in twins)]
        quality = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        files = [cv2.imencode(".jpg", face.crop[..., ::-1], quality)[1] for face in everyone]
        landmarks = np.array([face.landmarks for face in everyone], np.complex64)
        return cls(
            {
                "files": np.concatenate(files, axis=None),
                "ends": np.cumsum([file.size for file in files]),
                "landmarks": landmarks.view(np.float32).astype(np.float16),
                "conditions": np.array([face.conditions.vector() for face in everyone], np.float16),
                "members": members.astype(np.int32),
                "twinned": np.array([index for index, _ in twins], int),
            }
        )

    def __len__(self) -> int:
        return len(self.arrays["members"])

    def __reduce__(self) -> tuple[type["Population"], tuple[Arrays]]:
        return Population, (self.arrays,)  # without the decoded faces, which are ten times the size

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.arrays["files"].tobytes()).hexdigest()

    @cached_property
    def clear_faces(self) -> list[Portrait]:
        return self.faces(0, CLEAR)

    def first(self, count: int) -> "Population":
        """A smaller population, with no twins."""
        return Population({**self.arrays, "members": self.arrays["members"][:count], "twinned": np.empty(0, int)})

    def faces(self, start: int, stop: int) -> list[Portrait]:
        return [self._face(index) for index in range(start, min(stop, len(self)))]

    def twins(self) -> tuple[Array, list[Portrait]]:
        """The indices of the faces that have a twin, and those twins."""
        twinned = self.arrays["twinned"]
        return twinned, [self._face(len(self) + number) for number in range(len(twinned))]

    def includes(self, people: int = 0) -> Array:
        """People x faces: whether the person is blended into the face. It has rows for at least so many `people`."""
        members = self.arrays["members"]
        found = np.zeros((max(members.max() + 1, people), len(members)), bool)
        np.put_along_axis(found, members.T, True, 0)
        return found

    def related(self) -> Array:
        """Faces x faces: whether they have a person in common. Such a pair is no pair of strangers."""
        return np.asarray(self.includes()[self.arrays["members"]].any(1))

    def _face(self, index: int) -> Portrait:
        files, ends, landmarks, conditions = (self.arrays[k] for k in ("files", "ends", "landmarks", "conditions"))
        crop = decode_crop(files[ends[index - 1] if index else 0 : ends[index]].tobytes())
        points = landmarks[index].astype(float).view(complex)
        return Portrait(crop, points, Conditions(*conditions[index].tolist()), faceness=1.0)
