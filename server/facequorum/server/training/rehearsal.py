"""Mock galleries of people whom the experts were not fitted on, which give the gate its training data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facequorum.experts import Embedding, Expert
from facequorum.vision import Array, Portrait, degrade, study
from facequorum.vision.geometry import FACE_WIDTH

from ..assembly import Assembly, Sheet
from ..panel import LocalPanel, Remembering
from .corpus import Sitter

PROBES_A_PERSON = 6
_HARDSHIPS = (degrade.shrink, degrade.shrink, degrade.relight, degrade.tighten, degrade.cover_eyes, degrade.cover_mouth)


@dataclass(frozen=True)
class Rehearsal:
    kind: str
    sheet: Sheet
    truth: Array
    """For each face, its person's id, or "" for a stranger."""


def assemble(
    experts: Mapping[str, Expert], synthetic: Sequence[Portrait], gallery: Mapping[str, Sequence[Portrait]]
) -> Assembly:
    assembly = Assembly(LocalPanel(experts, synthetic), len(synthetic), lambda person: gallery[person][0])
    assembly.seat(dict(zip(gallery, assembly.make_templates(list(gallery.values()), experts), strict=True)))
    return assembly


def rehearse(
    experts: Sequence[Expert], synthetic: Sequence[Portrait], sitters: Sequence[Sitter]
) -> Iterator[Rehearsal]:
    """Galleries large and small, of one photo and of several, with the embedding expert and without."""
    rng = np.random.default_rng(0)
    everyone: dict[str, Expert] = {expert.name: Remembering(expert) for expert in experts}
    classical = {name: expert for name, expert in everyone.items() if name != Embedding.name}
    people = {str(number): sitter.faces for number, sitter in enumerate(sitters)}
    tight = [str(number) for number, sitter in enumerate(sitters) if sitter.cropped]
    known = [person for person, faces in people.items() if len(faces) > 1 and person not in tight]
    known = known[: len(known) * 5 // 6]
    strangers = [("", f) for person, faces in people.items() if person not in known + tight for f in faces[:3]]
    richest = sorted(known, key=lambda person: -len(people[person]))[:60]
    hard: dict[int, Portrait] = {}

    def later(persons: Sequence[str], enrolled: int, most: int = PROBES_A_PERSON) -> list[tuple[str, Portrait]]:
        return [(p, face) for p in persons for face in people[p][min(enrolled, len(people[p]) - 1) :][:most]]

    def harder(probes: list[tuple[str, Portrait]]) -> list[tuple[str, Portrait]]:
        return [(p, hard.get(id(face)) or hard.setdefault(id(face), _degraded(face, rng))) for p, face in probes]

    few = later(richest, 4) + strangers[:200]
    plans = [
        ("plain", known, 1, later(known, 1) + strangers),
        ("hard", known, 1, harder(later(known, 1) + strangers[:300])),
        ("several photos", richest, 4, few + harder(few)),
        ("one camera", tight + richest[:20], 1, later(tight, 1, 64) + later(richest[:20], 1) + strangers[:100]),
    ]
    for kind, enrolled, photos, probes in plans:
        gallery = {person: people[person][:-1][:photos] or people[person] for person in enrolled}
        for panel in [classical, everyone][: 1 + (Embedding.name in everyone)]:
            sheet = assemble(panel, synthetic, gallery).poll([face for _, face in probes])
            yield Rehearsal(kind, sheet, np.array([person for person, _ in probes]))


def _degraded(face: Portrait, rng: np.random.Generator) -> Portrait:
    crop = degrade.drain(face.crop, rng) if rng.random() < 0.3 else face.crop
    change = _HARDSHIPS[rng.integers(len(_HARDSHIPS))]
    if change is degrade.shrink:
        size = rng.uniform(20, 55)
        return study(degrade.shrink(crop, rng, size), size)
    return study(change(crop, rng), FACE_WIDTH)
