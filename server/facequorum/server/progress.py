"""How long work reports to whoever shows it."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Sequence[T], description: str, /) -> Iterable[T]: ...


def silent(items: Sequence[T], description: str, /) -> Iterable[T]:
    return items
