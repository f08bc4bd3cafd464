"""The server's log. Messages are written to hold no name, face or secret."""

import io
import json
import logging
import re
import sys
import traceback
from datetime import UTC, datetime
from typing import Any


class _Text(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """The traceback and the error's type, without its message, which may quote a person's name."""
        kind, _, stack = ei
        return "".join(traceback.format_tb(stack)) + f"{kind.__module__}.{kind.__qualname__}"


class _Json(_Text):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: vars(record)[name] for name in ("expert", "node", "rpc") if name in vars(record)},
        }
        return json.dumps(line | ({"stack": self.formatException(record.exc_info)} if record.exc_info else {}))


class _Printed(io.TextIOBase):
    """Turns printed text into log records, because Ray prints its warnings."""

    def write(self, text: str) -> int:
        if plain := re.sub(r"\x1b\[[0-9;]*m", "", text).strip():
            logging.getLogger("printed").warning("%s", plain)
        return len(text)


def log_as(kind: str) -> None:
    """`kind` is "text" or "json"."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if kind == "json" else _Text("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("facequorum").setLevel(logging.INFO)
    if kind == "json":
        logging.raiseExceptions = False  # the report of a line that cannot be written would come back here
        sys.stdout = sys.stderr = _Printed()
