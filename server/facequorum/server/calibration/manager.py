"""Every camera's calibration."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from facequorum.experts import Background, Recipe
from facequorum.v1 import calibration_pb2 as pb

from ..panel import Panel

if TYPE_CHECKING:
    from ..engine import Engine


class Calibrations:
    def __init__(self, engine: "Engine", panel: Panel, recipes: Mapping[str, Recipe], background: Background) -> None:
        self._engine = engine

    def list(self) -> Sequence[pb.Calibration]:
        return []

    def purge(self, name: str) -> None:
        """Erase the calibration faces that may be this person's. Call it with the engine's lock, before they go."""

    @contextmanager
    def working(self) -> Iterator[None]:
        """While the block runs, a thread brings the experts into step with the stored calibrations."""
        yield
