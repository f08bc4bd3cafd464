"""Batches all clients' requests, because a call to the experts costs much the same for one face as for eight."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from statistics import median

from facequorum.common.errors import Code

from .. import metrics
from ..errors import ServiceError
from ..recognition.requests import RecognitionRequest, RecognitionResult

MAX_WAITING = 512
BATCH_FACES = 64
MAX_LANES = 256
DEFAULT_DEADLINE = 30.0
"""In seconds, for a call that has none."""
_READING_SECONDS = 0.25
_WAIT_SHARE, _TOO_LATE_SHARE = 0.5, 0.75
"""A request is admitted if its estimated wait is within the first share of its deadline. If it is still queued after
the second share, it is refused as OVERLOADED, so that the caller gets an error in place of a timeout."""

Result = tuple[RecognitionRequest, RecognitionResult]


@dataclass
class _Job:
    read: Callable[[], RecognitionRequest]
    device: str
    cost: int
    give_up: float
    done: asyncio.Future[Result]


@dataclass
class _Queue:
    jobs: deque[_Job] = field(default_factory=deque)
    cost: int = 0
    credit: int = 0


class Batcher:
    """Nothing waits for a batch to fill: a batch is whatever arrived while the lanes were busy.

    A lane is a thread that decodes a batch and has it voted on. All else runs on the event loop.
    Each device has its own queue, and each queue gets an equal number of faces, so a busy device delays only itself.
    """

    def __init__(
        self,
        vote: Callable[[Sequence[RecognitionRequest]], Sequence[RecognitionResult | ServiceError]],
        lanes: Callable[[], int],
    ) -> None:
        self._vote, self._lanes = vote, lanes
        self._threads = ThreadPoolExecutor(MAX_LANES, "votes")
        self._queues: dict[str, _Queue] = {}  # in round-robin order
        self._waiting = self._cost = self._running = 0
        self._paces = deque([0.005] * 4, maxlen=9)
        self._pace = median(self._paces)
        """The seconds that a lane takes for each face. It is a median, so that one long pause does not distort it."""
        self._weights: dict[str, float] = {}
        metrics.WAITING.set_function(lambda: self._waiting)

    async def ask(
        self, read: Callable[[], RecognitionRequest], device: str, cost: int, seconds: float | None = None
    ) -> Result:
        """`cost` is the work, counted in faces. `seconds` is what is left of the caller's deadline."""
        seconds = min(seconds or DEFAULT_DEADLINE, 10 * DEFAULT_DEADLINE)
        queue, devices = self._queues.get(device) or _Queue(), len(self._queues) + (device not in self._queues)
        if self._queues:
            ahead = min(self._cost + cost, (queue.cost + cost) * devices)
            wait = (ahead / self._lanes() + min(self._cost, BATCH_FACES)) * self._pace
            if wait > _WAIT_SHARE * seconds or len(queue.jobs) * devices >= MAX_WAITING:
                raise _overloaded()
        done = asyncio.get_running_loop().create_future()
        queue.jobs.append(job := _Job(read, device, cost, time.monotonic() + _TOO_LATE_SHARE * seconds, done))
        self._queues[device] = queue
        self._count(queue, job, +1)
        done.get_loop().call_soon(self._dispatch)  # so that requests that arrived together share a batch
        return await job.done

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _dispatch(self) -> None:
        while self._queues and self._running < self._lanes():
            if batch := self._gather():
                self._running += 1
                running = asyncio.get_running_loop().run_in_executor(self._threads, self._run, batch)
                running.add_done_callback(partial(self._finish, batch, time.monotonic()))

    def _gather(self) -> list[_Job]:
        """Deficit round robin: each visit credits a queue with one face, and a job goes when its cost is covered."""
        batch, room, now = [], BATCH_FACES, time.monotonic()
        while self._queues and room > 0:
            queue = self._queues.pop(device := next(iter(self._queues)))
            job = queue.jobs[0]
            queue.credit += 1 if self._queues else job.cost
            if queue.credit >= job.cost or job.done.cancelled():
                queue.credit = 0
                self._count(queue, queue.jobs.popleft(), -1)
                if now > job.give_up and not job.done.cancelled():
                    job.done.set_exception(_overloaded())
                elif not job.done.cancelled():
                    batch.append(job)
                    room -= job.cost
            if queue.jobs:
                self._queues[device] = queue
        return batch

    def _count(self, queue: _Queue, job: _Job, sign: int) -> None:
        queue.cost += sign * job.cost
        self._cost, self._waiting = self._cost + sign * job.cost, self._waiting + sign

    def _run(self, batch: Sequence[_Job]) -> list[Result | Exception]:
        """A photo's cost is an estimate. If the first jobs already fill a batch, the rest go back to their queues."""
        results: dict[int, Result | Exception] = {}
        requests: dict[int, RecognitionRequest] = {}
        faces, enough = 0, time.monotonic() + _READING_SECONDS
        for index, job in enumerate(batch):
            try:
                requests[index] = job.read()
                faces += len(requests[index].probes)
            except Exception as error:
                results[index] = error.with_traceback(None) if hasattr(error, "code") else error  # frees the pixels
            if faces >= BATCH_FACES or time.monotonic() > enough:
                break
        answers = self._vote(list(requests.values())) if requests else ()
        for (index, request), answer in zip(requests.items(), answers, strict=True):
            results[index] = answer if isinstance(answer, ServiceError) else (request, answer)
        return [results[index] for index in range(len(results))]

    def _finish(self, batch: list[_Job], started: float, running: asyncio.Future[list[Result | Exception]]) -> None:
        self._running -= 1
        error = running.exception()
        results: list[Result | Exception] = [error] * len(batch) if isinstance(error, Exception) else running.result()
        served, left = batch[: len(results)], batch[len(results) :]
        for job, result in zip(served, results, strict=True):
            if job.done.cancelled():
                continue
            if isinstance(result, Exception):
                job.done.set_exception(result)
            else:
                job.done.set_result(result)
        if left:
            self._put_back(left, served)
        if answers := [result[1] for result in results if not isinstance(result, Exception)]:
            self._paces.append((time.monotonic() - started) / sum(job.cost for job in served))
            self._pace = median(self._paces)
            self._measure(answers)
        self._dispatch()

    def _put_back(self, left: Sequence[_Job], served: Sequence[_Job]) -> None:
        for job in reversed(left):
            (queue := self._queues.setdefault(job.device, _Queue())).jobs.appendleft(job)
            self._count(queue, job, +1)
        for device in {job.device for job in served} & self._queues.keys():  # move those served to the back
            self._queues[device] = self._queues.pop(device)

    def _measure(self, answers: Sequence[RecognitionResult]) -> None:
        """Update the metrics. The experts' weights are a moving average over one decision from each batch."""
        metrics.FACES.inc(sum(len(answer.decisions) for answer in answers))
        if answers[0].decisions and (shares := {vote.expert: vote.weight for vote in answers[0].decisions[0].votes}):
            for expert in shares.keys() - self._weights.keys():
                self._weights[expert] = shares[expert]
                metrics.EXPERT_WEIGHT.labels(expert).set_function(partial(self._weights.__getitem__, expert))
            for expert, weight in self._weights.items():
                self._weights[expert] = weight + 0.05 * (shares.get(expert, 0) - weight)


def _overloaded() -> ServiceError:
    return ServiceError(
        Code.OVERLOADED, "The server could not answer this device's request in time: try again shortly."
    )
