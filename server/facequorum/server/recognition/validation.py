"""Checks on the names, ids and rates that callers give."""

import unicodedata

from facequorum.common.errors import Code

from ..errors import ServiceError

MAX_NAME = 200
MAX_ID = 64
MIN_RATE, MAX_RATE = 1e-9, 0.5


def clean_name(text: str, what: str = "name", may_be_empty: bool = False) -> str:
    """Composed, so that a name typed and the same name read from a Mac's folder are equal."""
    name = unicodedata.normalize("NFC", text).strip() if len(text) <= 10 * MAX_NAME else text
    if len(name) > MAX_NAME or not (name or may_be_empty):
        raise ServiceError(Code.INVALID_REQUEST, f"A {what} must have 1 to {MAX_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise ServiceError(
            Code.INVALID_REQUEST, f"A {what} may not hold control characters, line breaks or invalid bytes."
        )
    return name


def check_rate(rate: float) -> float:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise ServiceError(
            Code.INVALID_REQUEST, f"A false-alarm rate must lie between {MIN_RATE} and {MAX_RATE}, not {rate}."
        )
    return rate


def check_id(text: str) -> str:
    if len(text) > MAX_ID or not text.isprintable():
        raise ServiceError(Code.INVALID_REQUEST, f"An id must be at most {MAX_ID} printable characters.")
    return text
