"""How much one key may ask for. All of it runs on the event loop."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from facequorum.common.errors import Code

from ..errors import ServiceError

RATE = 5000.0
"""Calls and streamed messages a second, for each key. It may save up two seconds' worth."""
MAX_CALLS = 2048
MAX_BYTES, MAX_BYTES_IN_ALL = 256 * 2**20, 1024 * 2**20
"""The total size of the requests in progress, for one key and for all keys."""
MAX_STREAMS = 1024
MAX_CONCURRENT_READS = 16
MAX_FIELDS = 20_000


@dataclass
class Account:
    credit: float
    checked: float
    calls: int = 0
    size: int = 0
    streams: int = 0
    reading: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_CONCURRENT_READS))
    """A request's size is not known until it has arrived, so this limits how many are being received at once."""


class Limits:
    def __init__(self, rate: float = RATE) -> None:
        self._rate, self._size, self.calls = rate, 0, 0
        self.closed = False
        self.accounts = defaultdict[str, Account](lambda: Account(2 * rate, time.monotonic()))
        """By key."""

    def admit(self, key: str, size: int) -> None:
        """If this returns, call `release` when the request has been answered."""
        if self.closed:
            raise ServiceError(Code.UNAVAILABLE, "The server is stopping.")
        account, now = self.accounts[key], time.monotonic()
        account.credit, account.checked = (
            min(account.credit + (now - account.checked) * self._rate, 2 * self._rate),
            now,
        )
        if account.credit < 1:
            raise ServiceError(Code.OVERLOADED, f"A key may make {self._rate:g} requests a second: slow down.")
        crowded = account.calls and self._size + size > MAX_BYTES_IN_ALL
        if crowded or account.calls >= MAX_CALLS or account.size + size > MAX_BYTES:
            raise ServiceError(
                Code.OVERLOADED, "This key has too many requests, or too large ones, waiting for an answer."
            )
        account.credit, account.calls, account.size = account.credit - 1, account.calls + 1, account.size + size
        self._size, self.calls = self._size + size, self.calls + 1

    @contextmanager
    def stream(self, key: str) -> Iterator[None]:
        if (account := self.accounts[key]).streams >= MAX_STREAMS:
            raise ServiceError(Code.OVERLOADED, f"A key may have {MAX_STREAMS} streams open.")
        account.streams += 1
        try:
            yield
        finally:
            account.streams -= 1

    def release(self, key: str, size: int) -> None:
        account = self.accounts[key]
        account.calls, account.size = account.calls - 1, account.size - size
        self._size, self.calls = self._size - size, self.calls - 1


def check_binary(data: bytes | bytearray, descriptor: Any) -> None:
    """Limit the number of fields before parsing, as an empty message takes 2 bytes to send but about 60 in memory."""
    if len(data) <= 2 * MAX_FIELDS:
        return
    spans, count = [(0, len(data), descriptor)], 0
    while spans:
        at, end, kind = spans.pop()
        while at < end:
            if (count := count + 1) > MAX_FIELDS:
                raise _too_many_fields()
            tag, at = _varint(data, at)
            if tag & 7 in (0, 2):
                value, at = _varint(data, at)
            if tag & 7 == 2:
                if (known := kind.fields_by_number.get(tag >> 3)) and known.message_type:
                    spans.append((at, min(at + value, end), known.message_type))
                at += value
            at += {1: 8, 5: 4}.get(tag & 7, 0)


def check_json(data: bytes | bytearray) -> None:
    if data.count(b",") + data.count(b"{") + data.count(b"[") > MAX_FIELDS:
        raise _too_many_fields()


def _varint(data: bytes | bytearray, at: int) -> tuple[int, int]:
    """Gives the value and the next offset. A malformed one ends the scan, and the parser then refuses it."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    return 0, len(data)


def _too_many_fields() -> ServiceError:
    return ServiceError(Code.INVALID_REQUEST, f"A request may have at most {MAX_FIELDS} fields.")
