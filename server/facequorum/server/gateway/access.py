"""Who is calling, and what they may do. All of it runs on the event loop."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from facequorum.common.errors import Code
from facequorum.v1.keys_pb2 import ROLE_ADMIN, ROLE_DEVICE, ROLE_ENROLLER

from ..errors import ServiceError
from ..store import Key, KeyStore
from .limits import Limits

_MIN_ROLE = dict.fromkeys(
    [
        *("Vote", "StreamVotes", "BatchVote", "Decide", "Report", "Feedback"),
        *("GetGate", "GetDetector", "GetLiveness", "StartChallenge", "GetStatus"),
    ],
    ROLE_DEVICE,
) | dict.fromkeys(["Enroll", "BatchEnroll"], ROLE_ENROLLER)
"""Any other RPC needs an admin."""
CODE_LIFE, SESSION_LIFE = 3600.0, 7 * 86400.0
MAX_SESSIONS = 1000
FOLLOW_SECONDS = 0.5


@dataclass(frozen=True)
class Caller:
    key: Key
    revoked: asyncio.Event = field(default_factory=asyncio.Event)
    session_digest: bytes = b""
    """The digest of the sign-in code or session that stands in for the key, if one does."""

    @property
    def is_admin(self) -> bool:
        return self.key.role == ROLE_ADMIN

    @property
    def confined_to(self) -> str | None:
        """Whose decisions the caller may touch; None for anyone's."""
        return None if self.is_admin else self.key.id

    @contextmanager
    def stream(self) -> Iterator[None]:
        """Ends the running task's block with a refusal as soon as the key is revoked."""
        task = asyncio.current_task()
        assert task is not None
        watcher = asyncio.create_task(self.revoked.wait())
        watcher.add_done_callback(lambda done: done.cancelled() or task.cancel())
        try:
            yield
        except asyncio.CancelledError:
            if not self.revoked.is_set():
                raise
            task.uncancel()
            raise ServiceError(Code.UNAUTHENTICATED, "This key has been revoked.") from None
        finally:
            watcher.cancel()


@dataclass(frozen=True)
class _Session:
    """A sign-in code or session that acts as an admin's key. It is never stored, and ends if that key is revoked."""

    caller: Caller
    ends: float
    is_code: bool

    @property
    def is_live(self) -> bool:
        return time.time() < self.ends and not self.caller.revoked.is_set()


class Access:
    def __init__(self, admin_tokens: Iterable[str], store: KeyStore, limits: Limits | None = None) -> None:
        self._store, self._changing, self.limits = store, asyncio.Lock(), limits or Limits()
        self.owner, self._owner_digests = Caller(Key("", "", ROLE_ADMIN, 0, b"")), set(map(_digest, admin_tokens))
        self._callers = {key.digest: Caller(key) for key in store.all()}
        self._sessions: dict[bytes, _Session] = {}

    def authorise(self, authorization: str, rpc: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise ServiceError(Code.UNAUTHENTICATED, "This call needs a token, as `authorization: Bearer TOKEN`.")
        digest = _digest(token)
        if (held := self._sessions.get(digest)) and held.is_live and (rpc == "SignIn" or not held.is_code):
            return held.caller
        if not (caller := self.owner if digest in self._owner_digests else self._callers.get(digest)):
            raise ServiceError(
                Code.UNAUTHENTICATED, "The server does not accept this token: it is wrong, or was revoked."
            )
        if caller.key.role < _MIN_ROLE.get(rpc, ROLE_ADMIN):
            raise ServiceError(Code.FORBIDDEN, f'The key "{caller.key.name}" may not call {rpc}.')
        return caller

    def invite(self, admin: Caller) -> str:
        """A code that can do nothing but sign in, once: after that, a copy in a log or a history is useless."""
        return self._issue(admin, CODE_LIFE, is_code=True)

    def sign_in(self, admin: Caller) -> str:
        self.sign_out(admin)
        return self._issue(admin, SESSION_LIFE, is_code=False)

    def sign_out(self, admin: Caller) -> None:
        self._sessions.pop(admin.session_digest, None)

    def keys(self) -> list[Key]:
        return sorted((caller.key for caller in self._callers.values()), key=lambda key: key.name)

    def liveness_mode(self, caller: Caller) -> int:
        """As it is now: a stream or a session may have begun before an admin changed it."""
        return self._callers.get(caller.key.digest, caller).key.liveness_mode

    async def create(self, name: str, role: int, mode: int, request_id: str, admin: Caller) -> tuple[Key, str]:
        token = "fq_" + secrets.token_urlsafe(32)
        key_id = _digest(f"{request_id or token} {role} {name}").hex()[:24]
        key = Key(key_id, name, role, time.time(), _digest(token), mode)
        await self._change(lambda: self._store.put(key, admin.key.id))
        return key, token

    async def set_liveness_mode(self, name: str, mode: int, admin: Caller) -> None:
        await self._change(lambda: self._store.set_liveness_mode(name, mode, admin.key.id))

    async def revoke(self, name: str, admin: Caller) -> None:
        await self._change(lambda: self._store.delete(name, admin.key.id))

    async def follow(self) -> None:
        """Runs for ever, taking in the keys that another gateway, or a restore, has changed."""
        while True:
            await asyncio.sleep(FOLLOW_SECONDS if self._store.shared else 4 * FOLLOW_SECONDS)
            with suppress(ServiceError):  # the supervisor reports an unreachable database
                await self._reload()

    async def _change(self, change: Callable[[], None]) -> None:
        await asyncio.to_thread(change)
        await self._reload()
        if self._store.shared:  # so that the other gateways have seen it before the call returns
            await asyncio.sleep(3 * FOLLOW_SECONDS)

    async def _reload(self) -> None:
        async with self._changing:
            earlier, keys = self._callers, await asyncio.to_thread(self._store.all)
            self._callers = {key.digest: replace(earlier.get(key.digest) or Caller(key), key=key) for key in keys}
            for digest in earlier.keys() - self._callers.keys():
                earlier[digest].revoked.set()

    def _issue(self, admin: Caller, life: float, is_code: bool) -> str:
        token = secrets.token_urlsafe(24)
        self._sessions = dict(
            [(digest, held) for digest, held in self._sessions.items() if held.is_live][-MAX_SESSIONS:]
        )
        self._sessions[_digest(token)] = _Session(
            replace(admin, session_digest=_digest(token)), time.time() + life, is_code
        )
        return token


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
