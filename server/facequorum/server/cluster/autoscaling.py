"""How many replicas each expert should have, and on which nodes. This module only decides, and does not call Ray."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from facequorum.common.errors import Code

from ..errors import ServiceError

MAX_REPLICAS = 256
BUSY, QUEUED, IDLE = 0.7, 1.1, 0.4
"""An expert grows when each replica works more than BUSY of the time with more than QUEUED calls pending. It shrinks
when, with one fewer, each would work less than IDLE of the time."""


@dataclass(frozen=True)
class Scaling:
    bounds: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The least and most replicas, by expert. "" stands for every other."""
    shrink_after: float = 60.0

    @classmethod
    def parse(cls, text: str, experts: Collection[str], shrink_after: float = 60.0) -> "Scaling":
        """Reads `--replicas`, such as "2", "1:3" or "1:2,embedding=2:8"."""
        bounds = {}
        for part in filter(None, map(str.strip, text.split(","))):
            found = re.fullmatch(r"(?:(.+)=)?([0-9]{1,4})(?::([0-9]{1,4}))?", part)
            if not found or not 1 <= int(found[2]) <= int(found[3] or found[2]) <= MAX_REPLICAS:
                raise ServiceError(
                    Code.INVALID_REQUEST,
                    f"Give replicas as [EXPERT=]LEAST[:MOST], from 1 to {MAX_REPLICAS}, not {part!r}.",
                )
            if found[1] and found[1] not in experts:
                raise ServiceError(
                    Code.INVALID_REQUEST, f"There is no expert {found[1]!r}. There are {', '.join(experts)}."
                )
            bounds[found[1] or ""] = int(found[2]), int(found[3] or found[2])
        return cls(bounds, shrink_after)

    def limits(self, expert: str, cores: float) -> tuple[int, int]:
        return self.bounds.get(expert) or self.bounds.get("") or (1, max(1, int(cores) // 2))


class Scaler:
    def __init__(self, scaling: Scaling, experts: Collection[str]) -> None:
        self._scaling = scaling
        self.wanted = {expert: scaling.limits(expert, 1)[0] for expert in experts}
        self._needed_at = dict.fromkeys(experts, 0.0)

    def review(
        self, now: float, cores: float, up: Mapping[str, int], busy: Mapping[str, float], queued: Mapping[str, float]
    ) -> None:
        """`busy` is how many of an expert's replicas were working lately, on average, and `queued` their calls."""
        spare_core = sum(busy.values()) < cores - 1.5  # the gateway needs some too
        for expert in up:
            wanted = self.wanted[expert]
            least, most = self._scaling.limits(expert, cores)
            may_grow = spare_core or not self._scaling.bounds.keys().isdisjoint([expert, ""])
            if up[expert] < wanted or busy[expert] >= IDLE * (wanted - 1):
                self._needed_at[expert] = now
            if up[expert] >= wanted and may_grow and busy[expert] > BUSY * wanted and queued[expert] > QUEUED * wanted:
                wanted += 1
            elif now - self._needed_at[expert] > self._scaling.shrink_after:
                wanted, self._needed_at[expert] = wanted - 1, now
            self.wanted[expert] = min(max(wanted, least), most)


Placement = tuple[str, str]
"""An expert and a node."""


def best_node(expert: str, placements: Sequence[Placement], cores: Mapping[str, float]) -> str:
    """The node with the fewest replicas of this expert and, among those, the fewest replicas per core."""
    together, totals = Counter(placements), Counter(node for _, node in placements)
    return min(cores, key=lambda node: (together[expert, node], (totals[node] + 1) / cores[node]))


def worth_moving(placements: Sequence[Placement], cores: Mapping[str, float]) -> int | None:
    """The index of a replica that would be better off on another node. Repeated moves come to an end."""
    for index, (expert, node) in enumerate(placements):
        # Its own node comes first, to win a tie.
        choices = {node: cores[node]} | dict(cores) if node in cores else cores
        if best_node(expert, [*placements[:index], *placements[index + 1 :]], choices) != node:
            return index
    return None
