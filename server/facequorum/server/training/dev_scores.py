"""Mock galleries of people whom the experts were not fitted on, which give the gate its training data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from facequorum.experts import Background, ExpertSpec
from facequorum.vision import Array, Portrait, assess, degrade
from facequorum.vision.head import Head

from ..recognition.templates import make_templates
from ..search.cascade import has_pretrained, without_pretrained
from ..search.index import Experts, GalleryIndex
from ..search.pool import LocalPool
from ..search.scores import ScoreTable
from ..search.search import Search, conditions_of
from .cache import CachedExpert
from .corpus import Subject, turn

PROBES_A_PERSON = 6
_HARDSHIPS = (degrade.shrink, degrade.shrink, degrade.relight, degrade.tighten, degrade.cover_eyes, degrade.cover_mouth)


@dataclass(frozen=True)
class DevScores:
    kind: str
    experts: Experts
    table: ScoreTable
    truth: Array
    """For each face, its person's id, or "" for a stranger."""


def _enrolled(pool: LocalPool, background: Background, gallery: Mapping[str, Sequence[Portrait]]) -> GalleryIndex:
    templates = make_templates(pool, background, list(gallery.values()), pool.specs)
    index = GalleryIndex.empty(pool, len(background.synthetic_faces())).upsert(
        dict(zip(gallery, templates, strict=True))
    )
    pool.add_to_cohort({index.entries[person]: gallery[person][0] for person in index.first_people})
    return index


def score_mock_galleries(
    specs: Mapping[str, ExpertSpec], background: Background, subjects: Sequence[Subject]
) -> Iterator[DevScores]:
    """Galleries large and small, of one photo and of several, with the pretrained expert and without."""
    rng, head = np.random.default_rng(0), Head(background.head)
    cached = {name: CachedExpert(spec.build()) for name, spec in specs.items()}
    people = {str(number): subject.faces for number, subject in enumerate(subjects)}
    tight = [str(number) for number, subject in enumerate(subjects) if subject.cropped]
    known = [person for person, faces in people.items() if len(faces) > 1 and person not in tight]
    known = known[: (len(people) - len(tight)) * 5 // 6]
    singles = [person for person in people if person not in known + tight]
    strangers = [("", people[person][0]) for person in singles]
    richest = sorted(known, key=lambda person: -len(people[person]))[:60]

    def later(persons: Sequence[str], enrolled: int, most: int = PROBES_A_PERSON) -> list[tuple[str, Portrait]]:
        return [(p, face) for p in persons for face in people[p][min(enrolled, len(people[p]) - 1) :][:most]]

    def harder(probes: list[tuple[str, Portrait]]) -> list[tuple[str, Portrait]]:
        return [(person, _degraded(face, rng)) for person, face in probes]

    def turned(probes: list[tuple[str, Portrait]]) -> list[tuple[str, Portrait]]:
        sizes = np.exp(rng.uniform(np.log(24), np.log(84), len(probes)))
        crops = (
            degrade.shrink(turn(head, face, rng, 70), rng, size) for (_, face), size in zip(probes, sizes, strict=True)
        )
        return [(person, assess(crop, size)) for (person, _), crop, size in zip(probes, crops, sizes, strict=True)]

    few = later(richest, 4) + strangers[:150]
    plans = [
        (known, 1, {"plain": later(known, 1) + strangers, "hard": harder(later(known, 1) * 2 + strangers[:300])}),
        (richest, 4, {"several photos": few + harder(few), "turned": turned(later(richest, 4, 4) + strangers[:60])}),
        (tight + richest[:20], 1, {"one camera": later(tight, 1, 64) + later(richest[:20], 1) + strangers[:100]}),
        # The people and the strangers change places, which gives more strangers' scores.
        (singles[: len(known)], 1, {"plain": [("", face) for person in known for face in people[person][:3]]}),
    ]
    if lights := [light for person in tight for light in _lights(people[person])]:
        # `convnet` was trained on simulated shadows, and would look too good under those, so measured ones are used.
        lit = known[:120]
        again = [(person, people[person][0]) for person in lit] * 4 + later(lit, 1, 2) + strangers[:120]
        people |= {f"{p} tight": [assess(_tight(people[p][0].crop, rng))] for p in lit}
        shown = [(p and f"{p} tight", _under(face, lights[rng.integers(len(lights))], rng)) for p, face in again]
        plans.append(([f"{p} tight" for p in lit], 1, {"hard light": shown}))
    for enrolled, photos, probes in (plan for plan in plans if plan[0]):
        pool = LocalPool(specs, background.synthetic_faces(), lambda spec: cached[spec.kind.name])
        index = _enrolled(pool, background, {p: people[p][:-1][:photos] or people[p] for p in enrolled})
        committees = [without_pretrained(index.experts), index.experts][: 1 + has_pretrained(index.experts)]
        for kind, asked in ((kind, asked) for kind, asked in probes.items() if asked):
            faces, truth = [face for _, face in asked], np.array([person for person, _ in asked], object)
            search = Search(index, faces, conditions_of(faces))
            for experts in committees:
                yield DevScores(kind, experts, search.run(sorted(experts)), truth)


def _lights(faces: Sequence[Portrait]) -> list[Array]:
    """How each of one person's pictures is lit, as a factor on their mean picture."""
    greys = [cv2.GaussianBlur(face.crop.mean(2, dtype=np.float32), (0, 0), 1.5) + 1 for face in faces]
    usual = np.mean(greys, 0)
    return [grey / usual * min(usual.mean() / 110, 1) for grey in greys]


def _tight(crop: Array, rng: np.random.Generator) -> Array:
    return degrade.tighten(degrade.drain(crop, rng), rng)


def _under(face: Portrait, light: Array, rng: np.random.Generator) -> Portrait:
    lit = face.crop * light[..., None] + rng.normal(0, 1.5, (*light.shape, 1))
    return assess(_tight(lit.clip(0, 255).astype(np.uint8), rng))


def _degraded(face: Portrait, rng: np.random.Generator) -> Portrait:
    crop = degrade.drain(face.crop, rng) if rng.random() < 0.3 else face.crop
    change = _HARDSHIPS[rng.integers(len(_HARDSHIPS))]
    if change is degrade.shrink:
        size = rng.uniform(20, 55)
        return assess(degrade.shrink(crop, rng, size), size)
    return assess(change(crop, rng))
