"""The experts' benches, wherever they run."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from facequorum.experts import Expert, Matcher
from facequorum.vision import Portrait


class ExpertPool(Protocol):
    scans: Mapping[str, bool]
    """Every expert, and whether it can score a whole gallery."""

    def ask(self, method: str, arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        """Call a `Matcher` method on each expert named, with its own arguments. Gives the answers that came."""

    def up(self) -> frozenset[str]:
        """The experts that can be asked now."""


class LocalPool:
    """Benches in this process, for training and evaluation."""

    def __init__(self, experts: Mapping[str, Expert], synthetic: Sequence[Portrait]) -> None:
        self.scans: Mapping[str, bool] = {name: expert.scans for name, expert in experts.items()}
        self._benches = {name: Matcher(expert, synthetic) for name, expert in experts.items()}

    def up(self) -> frozenset[str]:
        return frozenset(self.scans)

    def ask(self, method: str, arguments: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
        return {name: getattr(self._benches[name], method)(*values) for name, values in arguments.items()}
