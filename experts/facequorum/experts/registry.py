"""Which experts are installed, ours and users' alike, and what each is built from."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points

import numpy as np

from facequorum.vision import refiner

from .background.model import Background
from .base import Arrays, Expert
from .methods.embedding import Embedder, Embedding

GROUP = "facequorum.experts"
PRETRAINED_EXPERTS = (Embedding.name,)
"""Those that `specs` gives only when it is given their networks."""


def installed_experts() -> list[type[Expert]]:
    """The entry-point group's experts, sorted by name. The embedding expert is not one, as it needs a network."""
    found: dict[str, type[Expert]] = {Embedding.name: Embedding}
    for point in entry_points(group=GROUP):
        kind = point.load()
        if not (isinstance(kind, type) and issubclass(kind, Expert)):
            raise ValueError(f"The entry point {point.value} is not a subclass of facequorum.experts.Expert.")
        if found.setdefault(kind.name, kind) is not kind:
            raise ValueError(f"Two experts are named {kind.name!r}: rename {point.value}.")
    return [kind for _, kind in sorted(found.items()) if kind is not Embedding]


@dataclass(frozen=True)
class ExpertSpec:
    """All that is needed to build one expert, in any process."""

    kind: type[Expert]
    model: Arrays
    enrolment: tuple[Arrays, ...] = ()
    """The arrays by which photos are weighted, and from which its synthetic faces are made if it enrols any."""

    def build(self) -> Expert:
        return self.kind(self.model)

    @cached_property
    def key(self) -> str:
        """A hash of everything that a template depends on. A template stored under another key is rebuilt."""
        digest = hashlib.sha256(f"{self.kind.name} {self.kind.version}".encode() + refiner.MODEL.read_bytes())
        parts = {**self.model, **self.kind.fingerprint()}, *self.enrolment
        for name, array in (item for part in parts for item in sorted(part.items())):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()


def specs(background: Background, embedder: Embedder | None = None) -> dict[str, ExpertSpec]:
    """Every installed expert by name, and last the embedding expert if there is an `embedder`."""
    sections = background.sections
    synthesis = background.head, sections.get("domains", {}), {"population": np.array(background.population.digest)}

    def spec(kind: type[Expert], model: Arrays) -> ExpertSpec:
        return ExpertSpec(kind, model, (sections["quality"], *synthesis * kind.synthetic))

    found = {kind.name: spec(kind, sections.get(kind.name, {})) for kind in installed_experts()}
    return found | ({Embedding.name: spec(Embedding, embedder.arrays())} if embedder else {})
