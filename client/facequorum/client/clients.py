"""The sync and async clients: two ways to carry out the same operations."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, get_args

import grpc

from facequorum.common.errors import Code
from facequorum.vision import PictureError

from . import calibration, records
from .errors import error_for
from .local import Target
from .operations import Operations
from .steps import Run, Step, Steps
from .wire import Wire

if TYPE_CHECKING:
    import facequorum.client.watch
else:
    import facequorum  # `watch` is slow to import, and `typing.get_type_hints` reaches it through this name

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_TIMEOUT = 30.0


class _Base:
    _api: Any

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        data: str | Path | None = None,
        tls: str | Path | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        """`server` is HOST:PORT. On the server's machine, give nothing, or its `data` folder.

        `tls` is a folder from `facequorum certs`; beyond loopback, TLS is always used.
        `timeout` is each call's deadline in seconds. Nothing connects until the first call.
        """
        self.timeout = timeout
        self._wire = Wire(
            self._api, Target.find(server, token, Path(data) if data else None, Path(tls) if tls else None)
        )
        self._operations = Operations()

    def watch(
        self,
        *cameras: "facequorum.client.watch.Camera | str | Path",
        sinks: "Iterable[facequorum.client.watch.Sink]" = (),
    ) -> "facequorum.client.watch.Watcher":
        """Watch cameras or videos, each given as a `Camera` or as its source. Iterate over the result for events."""
        from .watch import Camera, Watcher
        from .watch.votes import Connection

        target = self._wire.target
        own = Client(target.address, target.token, tls=target.tls, timeout=self.timeout)
        connection = Connection(own._wire, own._operations, own._perform, own.timeout, own.close)
        return Watcher(connection, [each if isinstance(each, Camera) else Camera(each) for each in cameras], sinks)

    @contextmanager
    def _own_errors(self, timeout: float) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._wire.explain(error, timeout) from None
        except PictureError as error:
            raise error_for(error.code, error.message) from None
        except UnicodeError:
            raise error_for(
                Code.INVALID_REQUEST, "A name must be valid Unicode: this one has undecodable bytes."
            ) from None


def _blocking(operation: Callable[Concatenate[Operations, P], Steps[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._perform(operation(self._operations, *args, **kwargs), self.timeout)

    _describe(method, operation, "Client")
    return method


def _awaitable(
    operation: Callable[Concatenate[Operations, P], Steps[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._perform(operation(self._operations, *args, **kwargs), self.timeout)

    _describe(method, operation, "AsyncClient")
    return method


def _describe(method: Any, operation: Callable[..., Any], owner: str) -> None:
    """Give a method its operation's name, documentation and parameters, and the type of the steps' final result."""
    signature = inspect.signature(operation)
    first, *parameters = signature.parameters.values()
    result = get_args(signature.return_annotation)[-1]
    result = None if result is NoneType else result
    method.__name__, method.__qualname__ = operation.__name__, f"{owner}.{operation.__name__}"
    method.__doc__ = operation.__doc__
    method.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": result}
    method.__signature__ = inspect.Signature(
        [inspect.Parameter("self", first.kind), *parameters], return_annotation=result
    )


class Client(_Base):
    """Finds faces here, has the server's experts score them, and merges the ballots here. Threads may share one."""

    _api = grpc

    enroll = _blocking(Operations.enroll)
    enroll_all = _blocking(Operations.enroll_all)
    identify = _blocking(Operations.identify)
    identify_all = _blocking(Operations.identify_all)
    verify = _blocking(Operations.verify)
    feedback = _blocking(Operations.feedback)
    reset_feedback = _blocking(Operations.reset_feedback)
    people = _blocking(Operations.people)
    rename = _blocking(Operations.rename)
    set_false_alarm_rate = _blocking(Operations.set_false_alarm_rate)
    forget = _blocking(Operations.forget)
    set_consent = _blocking(records.set_consent)
    export = _blocking(records.export)
    audit = _blocking(records.audit)
    status = _blocking(Operations.status)
    calibrate = _blocking(calibration.calibrate)
    forget_calibration = _blocking(calibration.forget_calibration)
    contact_sheet = _blocking(calibration.contact_sheet)
    add_key = _blocking(Operations.add_key)
    set_key_liveness = _blocking(Operations.set_key_liveness)
    list_keys = _blocking(Operations.list_keys)
    revoke_key = _blocking(Operations.revoke_key)

    def _perform(self, steps: Steps[T], timeout: float) -> T:
        for step in (run := Run(steps, partial(self._own_errors, timeout))):
            with run.catching():
                run.result = self._take(step, timeout)
        return run.result

    def _take(self, step: Step, timeout: float) -> Any:
        if isinstance(step, float):
            return time.sleep(step)
        return step() if callable(step) else self._wire.call(step, timeout)

    def close(self) -> None:
        self._wire.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base):
    """`Client` for asyncio. Create it inside the event loop that will use it."""

    _api = grpc.aio

    enroll = _awaitable(Operations.enroll)
    enroll_all = _awaitable(Operations.enroll_all)
    identify = _awaitable(Operations.identify)
    identify_all = _awaitable(Operations.identify_all)
    verify = _awaitable(Operations.verify)
    feedback = _awaitable(Operations.feedback)
    reset_feedback = _awaitable(Operations.reset_feedback)
    people = _awaitable(Operations.people)
    rename = _awaitable(Operations.rename)
    set_false_alarm_rate = _awaitable(Operations.set_false_alarm_rate)
    forget = _awaitable(Operations.forget)
    set_consent = _awaitable(records.set_consent)
    export = _awaitable(records.export)
    audit = _awaitable(records.audit)
    status = _awaitable(Operations.status)
    calibrate = _awaitable(calibration.calibrate)
    forget_calibration = _awaitable(calibration.forget_calibration)
    contact_sheet = _awaitable(calibration.contact_sheet)
    add_key = _awaitable(Operations.add_key)
    set_key_liveness = _awaitable(Operations.set_key_liveness)
    list_keys = _awaitable(Operations.list_keys)
    revoke_key = _awaitable(Operations.revoke_key)

    async def _perform(self, steps: Steps[T], timeout: float) -> T:
        for step in (run := Run(steps, partial(self._own_errors, timeout))):
            with run.catching():
                run.result = await self._take(step, timeout)
        return run.result

    def _take(self, step: Step, timeout: float) -> Awaitable[Any]:
        if isinstance(step, float):
            return asyncio.sleep(step)
        return asyncio.to_thread(step) if callable(step) else self._wire.call(step, timeout)

    async def close(self) -> None:
        await self._wire.channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
