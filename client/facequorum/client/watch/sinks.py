"""Where events go. Each sink has a thread and a queue of its own, so a slow one holds up nothing else."""

import base64
import hmac
import json
import logging
import os
import queue
import re
import secrets
import ssl
import threading
import time
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict
from http.client import HTTPException
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import urlsplit

from facequorum.common.errors import Code
from facequorum.common.trust import client_context

from ..errors import error_for
from .events import Event

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_WAITING = 10_000
DELIVERY_SECONDS = 60.0
"""An event not delivered within this time is dropped: it would set off an automation for someone long gone."""


class Sink(ABC):
    def open(self, cameras: Mapping[str, bool]) -> None:  # noqa: B027
        """Called before any event. `cameras` says by name whether each is connected, and stays up to date."""

    @abstractmethod
    def send(self, event: Event, deadline: float) -> None:
        """Deliver an event, giving up at `deadline` on the clock of `time.monotonic`."""

    def close(self) -> None:  # noqa: B027
        pass


class Outbox(Generic[T]):
    """Hands items to a function on a thread of its own. When too many wait, new ones are dropped."""

    def __init__(self, name: str, deliver: Callable[[T], None], capacity: int = MAX_WAITING) -> None:
        self._name, self._deliver, self._capacity = name, deliver, capacity
        self._queue, self._overflowed = queue.SimpleQueue[T | None](), False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def put(self, item: T) -> None:
        if self._queue.qsize() < self._capacity:
            self._queue.put(item)
        elif not self._overflowed:
            self._overflowed = True
            log.warning("%s cannot keep up, so some of its input is dropped", self._name)

    def finish(self, timeout: float | None) -> None:
        self._queue.put(None)
        self._thread.join(timeout)
        if self._thread.is_alive():
            log.warning("%s did not finish delivering", self._name)

    def _run(self) -> None:
        while (item := self._queue.get()) is not None:
            try:
                self._deliver(item)
            except Exception as error:
                log.warning("%s failed: %s", self._name, error)


def tls_context(ca: str) -> ssl.SSLContext:
    """For a sink whose `ca` setting names a private authority's file, or is empty."""
    try:
        return client_context(ca)
    except ValueError as error:
        raise error_for(Code.INVALID_REQUEST, str(error)) from None


def certificate_refused(error: ssl.SSLCertVerificationError, option: str) -> str:
    return f"its certificate was refused ({error.verify_message}). A private authority goes in `ca` ({option})"


class JsonLines(Sink):
    """Appends to a file that only its owner can read."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)

    def open(self, cameras: Mapping[str, bool]) -> None:
        self._append("")

    def send(self, event: Event, deadline: float) -> None:
        self._append(json.dumps(asdict(event)) + "\n")

    def _append(self, text: str) -> None:
        # Opened each time, so that the file can be rotated.
        with open(self._path, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(text)


class Webhook(Sink):
    """POSTs each event as JSON, signed as the Standard Webhooks specification says. It follows no redirect."""

    TIMEOUT = 10.0

    def __init__(self, url: str, secret: str, ca: str = "") -> None:
        """`secret` is whsec_ and then base64. `ca` is the file of a private authority, for https://."""
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        except ValueError:
            usable = False
        if not (usable and url.isascii() and url.isprintable() and " " not in url):
            message = "A webhook needs an http:// or https:// address with no spaces, user or password."
            raise error_for(Code.INVALID_REQUEST, message)
        self._url, self._host, self._key = url, parts.hostname, _signing_key(secret)
        self._opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.HTTPHandler(), urllib.request.HTTPSHandler(context=tls_context(ca))):
            self._opener.add_handler(handler)

    def send(self, event: Event, deadline: float) -> None:
        body, message_id = json.dumps(asdict(event)).encode(), "msg_" + secrets.token_hex(12)
        pause, problem = 0.5, "it was still busy with earlier events"
        while time.monotonic() < deadline:
            try:
                status = self._post(message_id, body)
                if 200 <= status < 300:
                    return
                problem = f"it answered {status}"
                if status < 500 and status not in (408, 429):
                    break
            except (OSError, HTTPException) as error:
                if isinstance(cause := getattr(error, "reason", None), ssl.SSLCertVerificationError):
                    problem = certificate_refused(cause, "--webhook-ca")
                    break
                problem = str(error)
            time.sleep(pause)
            pause = min(2 * pause, 8)
        raise OSError(f"an event did not reach {self._host}: {problem}")  # the rest of the address may be a secret

    def _post(self, message_id: str, body: bytes) -> int:
        now = str(int(time.time()))
        signature = base64.b64encode(hmac.digest(self._key, f"{message_id}.{now}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": message_id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        request = urllib.request.Request(self._url, body, headers | {"content-type": "application/json"})
        with self._opener.open(request, timeout=self.TIMEOUT) as response:
            return response.status


def _signing_key(secret: str) -> bytes:
    """Receivers' libraries read any secret as base64, so plain text would give signatures that they reject."""
    found = re.fullmatch(r"whsec_([A-Za-z0-9+/]+)={0,2}", secret)
    if not found or len(found[1]) % 4 == 1:
        message = "A webhook's secret must be whsec_ and then base64. Make one: echo whsec_$(openssl rand -base64 32)"
        raise error_for(Code.INVALID_REQUEST, message)
    return base64.b64decode(found[1] + "==")
