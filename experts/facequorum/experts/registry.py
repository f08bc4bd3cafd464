"""Which experts are installed, ours and users' alike, and what each is built from."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points

from facequorum.vision import refiner

from .background.model import Background
from .base import Arrays, Expert
from .methods.embedding import Embedder, Embedding

GROUP = "facequorum.experts"


def installed_experts() -> list[type[Expert]]:
    """Those of the entry-point group, by name. The embedding expert is apart, as it needs a network."""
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
    synthesis: tuple[Arrays, ...] = ()
    """What the faces that are synthesised for it depend on."""

    def build(self) -> Expert:
        return self.kind(self.model)

    @cached_property
    def key(self) -> str:
        """Changes with anything that a template depends on."""
        digest = hashlib.sha256(f"{self.kind.name} {self.kind.version}".encode() + refiner.MODEL.read_bytes())
        for name, array in (item for part in (self.model, *self.synthesis) for item in sorted(part.items())):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()


def specs(background: Background, embedder: Embedder | None = None) -> dict[str, ExpertSpec]:
    sections, synthesis = background.sections, (background.head, background.sections.get("domains", {}))
    kinds = [kind for kind in installed_experts() if kind.name in sections or not kind.needs_model]
    found = {kind.name: ExpertSpec(kind, sections.get(kind.name, {}), synthesis * kind.synthetic) for kind in kinds}
    return found | ({Embedding.name: ExpertSpec(Embedding, embedder.arrays())} if embedder else {})
