"""Checks on the names, ids and rates that callers give."""

import re
import unicodedata

from facequorum.common.errors import Code

from ..errors import ServiceError

MAX_NAME = 200
MAX_ID = 64
MIN_RATE, MAX_RATE = 1e-9, 0.5
_SHAPING = re.compile("[\u200c\u200d\u180b-\u180f\ufe00-\ufe0f\U000e0020-\U000e007f\U000e0100-\U000e01ef]")
"""Joiners, variation selectors and flags' tags. They are unseen, but shape Persian, Indic scripts, CJK and emoji."""
_FIRST_SHAPED = "\u0590"
"""Before this come Latin, Greek, Cyrillic and Armenian, whose names need no shaping character."""
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u2065\u2800\u3164\uffa0\ufff0-\ufffc\U0001d159\U000e0000-\U000e0fff]"
)
"""Characters that are drawn as nothing, although Unicode does not class all of them as format characters."""


def clean_name(text: str, what: str = "name", may_be_empty: bool = False) -> str:
    """A name to look up, in Unicode's composed form, so that it is equal whether typed or read from a Mac's folder."""
    name = unicodedata.normalize("NFC", text).strip() if len(text) <= 10 * MAX_NAME else text
    if len(name) > MAX_NAME or not (name or may_be_empty):
        raise ServiceError(Code.INVALID_REQUEST, f"A {what} must have 1 to {MAX_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise ServiceError(
            Code.INVALID_REQUEST, f"A {what} may not hold control characters, line breaks or invalid bytes."
        )
    return name


def new_name(text: str, what: str = "name") -> str:
    """A name to store, which must hold nothing invisible. Looking up is less strict, so that any stored name works."""
    name, shown = clean_name(text, what), " "
    for character in name:
        if _SHAPING.match(character):
            is_invisible = shown < _FIRST_SHAPED or shown.isspace()
        else:
            is_invisible, shown = unicodedata.category(character) == "Cf" or bool(_BLANK.match(character)), character
        if is_invisible:
            message = f"A {what} may not hold the invisible character U+{ord(character):04X}: type it without."
            raise ServiceError(Code.INVALID_REQUEST, message)
    if all(unicodedata.category(character)[0] in "MZ" or _SHAPING.match(character) for character in name):
        raise ServiceError(Code.INVALID_REQUEST, f"A {what} must have a letter, a digit or a symbol.")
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
