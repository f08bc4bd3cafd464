"""Questions from all clients, put to the experts together: a round costs much the same for one face as for eight."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from ..engine import Engine
from ..errors import Refusal
from ..inputs import Question
from ..polling import Answer

MAX_WAITING = 512
BATCH_FACES = 32


class Batcher:
    """Nothing waits for a batch to fill: a batch is whatever arrived while the last one ran."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._queue = asyncio.Queue[tuple[Question, asyncio.Future[Answer]]](MAX_WAITING)

    async def ask(self, question: Question) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        try:
            self._queue.put_nowait((question, answer))
        except asyncio.QueueFull:
            raise Refusal("OVERLOADED", "The server has too many questions waiting: try again shortly.") from None
        return await answer

    async def run(self) -> None:
        with ThreadPoolExecutor(1, "votes") as thread:
            while True:
                batch = [await self._queue.get()]
                while not self._queue.empty() and sum(len(question.probes) for question, _ in batch) < BATCH_FACES:
                    batch.append(self._queue.get_nowait())
                batch = [(question, future) for question, future in batch if not future.cancelled()]
                results: list[Answer | Exception]
                try:
                    results = [*await asyncio.wrap_future(thread.submit(self._engine.vote, [q for q, _ in batch]))]
                except Exception as error:
                    results = [error] * len(batch)
                for (_, future), result in zip(batch, results, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
