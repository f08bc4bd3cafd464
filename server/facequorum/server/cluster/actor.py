"""What runs in each of Ray's workers. It sees slots and pixels, and never a name."""

import copy
import gc
import os
import time
from contextlib import nullcontext
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from facequorum.experts import ExpertSpec
from facequorum.experts.matching.matcher import Matcher
from facequorum.experts.population import Population

BACKGROUND = "background"
"""The actor's second thread, as a Ray concurrency group. Each thread runs its calls in the order they were sent."""


class ExpertActor:
    def start(self, spec: ExpertSpec, population: Population) -> int:
        """Build the expert, and give the process id.

        Ray's object store holds a large argument for as long as any array points into it, and a constructor's for the
        actor's whole life. So this is no constructor, and it works on a copy.
        """
        cv2.setNumThreads(1)
        threadpool_limits(1)
        self._matcher = Matcher(copy.deepcopy(spec).build(), population, spec.key)
        gc.freeze()  # or every full collection would walk through all that was imported
        return self.pid()

    def call(self, method: str, background: bool, *arguments: Any) -> tuple[Any, float]:
        """The result of one of the matcher's methods, and the seconds that it took. Only `background` work yields."""
        started = time.perf_counter()
        with nullcontext() if background else self._matcher.lock:
            return getattr(self._matcher, method)(*arguments), time.perf_counter() - started

    def pid(self) -> int:
        return os.getpid()
