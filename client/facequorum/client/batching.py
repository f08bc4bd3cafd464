"""Dividing an import into calls."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import TypeVar

from more_itertools import chunked, constrained_batches

Name = TypeVar("Name")
Picture = TypeVar("Picture")

ENROL_BATCH = 32


def enrolment_batches(pictures: Iterable[tuple[Name, Picture]]) -> Iterator[list[tuple[Name, Picture]]]:
    """A run of one person's pictures stays in one call if it fits, so that the server can check them together."""
    runs = (run for _, own in groupby(pictures, itemgetter(0)) for run in chunked(own, ENROL_BATCH))
    return (list(chain(*batch)) for batch in constrained_batches(runs, ENROL_BATCH))
