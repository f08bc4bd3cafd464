"""Groups of people in training and test data, as their folders name them. Recognition never uses one."""

import re
from collections.abc import Callable

from facequorum.common.errors import Code

from ..errors import ServiceError


def group_finder(expression: str) -> Callable[..., str]:
    """Gives a function of some texts: what the expression, or its first bracket, matches in the first that it can."""
    try:
        pattern = re.compile(expression)
    except re.error as error:
        raise ServiceError(Code.INVALID_REQUEST, f"The group's regular expression is not valid: {error}.") from None

    def find(*texts: str) -> str:
        match = next(filter(None, map(pattern.search, texts)), None)
        return (match and match[min(pattern.groups, 1)]) or ""

    return find
