"""What the gateway knows of one of an expert's Ray actors."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any


class State(Enum):
    STARTING = auto()
    EMPTY = auto()
    """It has started, and has yet to be sent the gallery."""
    SYNCING = auto()
    """It is sent every change, and no request, until it has finished its pending calls."""
    UP = auto()
    ENDED = auto()


@dataclass(eq=False)
class Replica:
    expert: str
    handle: Any
    node: str
    pid: int = 0
    state: State = State.STARTING
    leaving: bool = False
    """Whether it is to be stopped, once the replicas that stay are up."""
    calls: int = 0
    """Those for which someone is waiting."""
    items: int = 0
    background_items: int = 0
    """The faces and templates in those calls, on each of its two threads."""
    failures: int = 0
    """How many requests in a row have raised an error."""
    pending: list[Any] = field(default_factory=list)
    """Calls for which nobody is waiting. If the first has not finished by `due`, the replica is taken to have hung."""
    due: float = 0.0

    @property
    def labels(self) -> dict[str, str]:
        return {"expert": self.expert, "node": self.node}
