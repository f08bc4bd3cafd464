"""Cameras and sinks, running together."""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Self

from facequorum.common.errors import Code

from ..errors import error_for
from .cameras import Camera
from .events import Event
from .loop import CameraLoop
from .sinks import DELIVERY_SECONDS, MAX_WAITING, Outbox, Sink
from .votes import Connection

DRAIN_SECONDS = 3.0
"""How long each sink may take to deliver its last events after `stop`."""


class Watcher:
    """Iterate over it, with `for` or `async for`, for every camera's events. Sinks get them however slowly you do.

    It ends when all its files have, or after `stop`, and each visit still open then gets its `left`. If a camera fails
    for good, the error is raised once the others have ended; a refused key ends them all.
    """

    def __init__(self, connection: Connection, cameras: Sequence[Camera], sinks: Iterable[Sink] = ()) -> None:
        self.online = {camera.name: False for camera in cameras}
        """Whether each camera is connected."""
        if not cameras or len(self.online) < len(cameras):
            raise error_for(Code.INVALID_REQUEST, "Give one or more cameras, each with a name of its own.")
        self.loops = {camera.name: CameraLoop(connection, camera, self._emit) for camera in cameras}
        self._events, self._errors = queue.Queue[Event](MAX_WAITING), list[Exception]()
        self._stop, self._outboxes = threading.Event(), list[Outbox[tuple[Event, float]]]()
        with ExitStack() as stack:
            stack.callback(connection.close)
            for sink in sinks:
                sink.open(self.online)
                stack.callback(sink.close)
                self._outboxes.append(Outbox(f"The {type(sink).__name__} sink", partial(_deliver, sink)))
                stack.callback(self._drain, self._outboxes[-1])
            self._thread = threading.Thread(target=self._run, args=[stack.pop_all()], name="watch", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Ask it to end. Safe in a signal handler."""
        self._stop.set()

    def __iter__(self) -> Iterator[Event]:
        try:
            while event := self._next():
                yield event
        finally:
            self.stop()

    async def __aiter__(self) -> AsyncIterator[Event]:
        try:
            while event := await asyncio.to_thread(self._next):
                yield event
        finally:
            self.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()
        await asyncio.to_thread(self._thread.join)

    def _next(self) -> Event | None:
        while self._thread.is_alive() or not self._events.empty():
            with suppress(queue.Empty):
                return self._events.get(timeout=0.1)
        if self._errors:
            raise self._errors[0]
        return None

    def _emit(self, event: Event) -> None:
        for outbox in self._outboxes:
            outbox.put((event, time.monotonic() + DELIVERY_SECONDS))
        with suppress(queue.Full):  # nobody is iterating
            self._events.put_nowait(event)

    def _run(self, resources: ExitStack) -> None:
        with resources:
            threads = [threading.Thread(target=self._watch, args=[name], name=name, daemon=True) for name in self.loops]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()

    def _watch(self, name: str) -> None:
        try:
            self.loops[name].run(self._stop, self.online)
        except Exception as error:
            self._errors.append(error)
            if getattr(error, "code", "") != Code.UNREADABLE_VIDEO:
                self.stop()
        finally:
            self.online[name] = False

    def _drain(self, outbox: Outbox[tuple[Event, float]]) -> None:
        outbox.finish(DRAIN_SECONDS if self._stop.is_set() else 5 * DRAIN_SECONDS)


def _deliver(sink: Sink, item: tuple[Event, float]) -> None:
    sink.send(*item)
