"""The contract of a liveness check, and how several checks give one answer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import StrEnum
from importlib.metadata import entry_points
from statistics import fmean

from ..faces import Face
from ..pictures import Picture

GROUP = "facequorum.liveness"


class Liveness(StrEnum):
    NOT_CHECKED = "not_checked"
    LIVE = "live"
    SPOOF = "spoof"
    UNSURE = "unsure"


class LivenessCheck(ABC):
    """To add one, name a subclass in the entry-point group `facequorum.liveness`. It is built with no arguments."""

    name: str

    @abstractmethod
    def score(self, picture: Picture, face: Face) -> float | None:
        """1 or more for a live face, -1 or less for a spoof, and in between if unsure. None leaves it to the others.

        Several threads may call it at once.
        """


class LivenessChecker:
    """All the checks that a process has. The lowest score counts, so any one check can refuse a face."""

    def __init__(self, checks: Sequence[LivenessCheck] = ()) -> None:
        self._checks = checks
        self.names = [check.name for check in checks]

    def score(self, picture: Picture, face: Face) -> float:
        """0 if no check can judge the face."""
        scores = (check.score(picture, face) for check in self._checks)
        return min((score for score in scores if score is not None and not math.isnan(score)), default=0.0)

    def judge(self, picture: Picture, face: Face) -> Liveness:
        return answer_for([self.score(picture, face)]) if self._checks else Liveness.NOT_CHECKED


def answer_for(scores: Sequence[float]) -> Liveness:
    """For one face's scores in one or more frames."""
    mean = fmean(min(max(score, -100), 100) for score in scores)
    return Liveness.LIVE if mean >= 1 else Liveness.SPOOF if mean <= -1 else Liveness.UNSURE


def installed_checks() -> list[LivenessCheck]:
    checks = []
    for point in entry_points(group=GROUP):
        kind = point.load()
        if not (isinstance(kind, type) and issubclass(kind, LivenessCheck)):
            raise ValueError(f"The entry point {point.value} is not a subclass of {__package__}.LivenessCheck.")
        checks.append(kind())
    return checks
