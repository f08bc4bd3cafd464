"""Fetching one file from the hub, with time limits and progress.

The hub client's own download has no overall time limit and cannot be cancelled. This uses only its HTTP session, which
follows the user's settings for a mirror, a token, a proxy and offline mode.
"""

import logging
import threading
import time

import huggingface_hub
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from facequorum.common.errors import Code

from ..errors import ServiceError

log = logging.getLogger(__name__)

ANSWER_SECONDS = 10.0
"""How long the hub may take to begin sending, the name look-up included."""
STALL_SECONDS, STALL_BYTES = 30.0, 500_000
"""A download has stalled when this many seconds pass without this many more bytes."""
DEADLINE_SECONDS = 900.0
REPORT_SECONDS = 5.0
MAX_BYTES = 200_000_000


class _Transfer(threading.Thread):
    """The request runs on a thread of its own, so that the caller can stop waiting wherever it blocks."""

    def __init__(self, url: str) -> None:
        super().__init__(name="download", daemon=True)
        self._url, self.content = url, bytearray()
        self.size: int | None = None
        """None until the hub answers, and 0 if it does not say."""
        self.failure = ""
        self.cancelled = False

    def run(self) -> None:
        try:
            with huggingface_hub.get_session().stream(
                "GET", self._url, headers=build_hf_headers(), follow_redirects=True, timeout=STALL_SECONDS
            ) as response:
                if not response.is_success:
                    self.failure = f"HTTP status {response.status_code}"
                    return
                self.size = int(response.headers.get("Content-Length", 0))
                for chunk in response.iter_bytes():
                    self.content += chunk
                    if self.cancelled or len(self.content) > MAX_BYTES:
                        self.failure = self.failure or "the file is too large"
                        return
        except Exception as error:  # the hub's client raises its own types, its HTTP library's and OSError
            self.failure = type(error).__name__


def download(repository: str, name: str) -> bytes:
    (transfer := _Transfer(huggingface_hub.hf_hub_url(repository, name))).start()
    try:
        failure = _wait(transfer, name)
    finally:
        transfer.cancelled = True
    if failure:
        raise ServiceError(Code.UNAVAILABLE, f"The hub did not supply {repository} ({failure}).")
    log.info("Downloaded %s", name)
    return bytes(transfer.content)


def _wait(transfer: _Transfer, name: str) -> str:
    """Logs progress until the transfer ends or breaks a time limit. Returns why it failed, or "" if it succeeded."""
    started = advanced = time.monotonic()
    counted = 0
    while True:
        transfer.join(REPORT_SECONDS)
        if not transfer.is_alive():
            return transfer.failure
        now, received = time.monotonic(), len(transfer.content)
        if received >= counted + STALL_BYTES:
            advanced, counted = now, received
        if transfer.size is None and now - started >= ANSWER_SECONDS:
            return f"no answer in {ANSWER_SECONDS:g} s"
        if now - advanced >= STALL_SECONDS:
            return "the download stalled"
        if now - started >= DEADLINE_SECONDS:
            return f"not finished in {DEADLINE_SECONDS:g} s"
        total = f" of {transfer.size / 1e6:.1f}" if transfer.size else ""
        log.info("Downloading %s: %.1f%s MB", name, received / 1e6, total)
