"""Making people's templates, and making up for those that an expert or a new replica lacks."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Protocol

import numpy as np
from more_itertools import sliced

from facequorum.common.errors import Code
from facequorum.experts import Background
from facequorum.vision import Portrait, assess, decode_crop

from ..errors import ServiceError
from ..search.conditions import enrolled_conditions
from ..search.index import GalleryIndex, Templates
from ..search.pool import ExpertPool, Failure
from ..search.quality import weighted
from .gallery import LOAD_BATCH, Gallery

log = logging.getLogger(__name__)

_REBUILD_BATCH = 16


class StoredCrop(Protocol):
    @property
    def image(self) -> bytes: ...

    @property
    def size(self) -> float: ...


def portraits(crops: Sequence[StoredCrop]) -> list[Portrait]:
    return [assess(decode_crop(crop.image), crop.size) for crop in crops]


def make_templates(
    pool: ExpertPool, background: Background, people: Sequence[Sequence[Portrait]], experts: Collection[str]
) -> list[Templates]:
    """Each person's templates, by those of `experts` that answer. The index notes the others as missing."""
    people = [weighted(faces, background) for faces in people]
    conditions = [enrolled_conditions(faces) for faces in people]
    if any(pool.specs[expert].kind.synthetic for expert in experts):
        people = [[*faces, *background.synthesiser.synthesise(faces)] for faces in people]
    replies = pool.make_templates(experts if people else (), people)
    made = {expert: reply for expert, reply in replies.items() if not isinstance(reply, Failure)}
    return [{e: np.append(own[at], conditions[at]) for e, own in made.items()} for at in range(len(people))]


def backfill(gallery: Gallery, background: Background, stop: threading.Event | None = None) -> None:
    """Make the missing templates of every expert that is up, from the stored samples. Recognition goes on meanwhile."""
    index = gallery.snapshot.index
    missing = {expert: people for expert, people in index.missing.items() if expert in index.pool.up()}
    if not (people := sorted(frozenset[str]().union(*missing.values()))):
        return
    log.info("Rebuilding the templates of %d people from their samples", len(people))
    failed = set[str]()
    for batch in sliced(people, _REBUILD_BATCH):
        if stop and stop.is_set():
            return
        if experts := [e for e, lacked in missing.items() if e not in failed and not lacked.isdisjoint(batch)]:
            failed |= _rebuild(gallery, background, batch, experts)
    if failed:
        message = (
            f"These experts failed to make templates, and are left out until they do: {', '.join(sorted(failed))}."
        )
        raise ServiceError(Code.UNAVAILABLE, message)


def load_replica(gallery: Gallery, replica: ExpertPool) -> None:
    """Send the whole gallery to a new replica, which must already be receiving every change."""

    def load(batch: Sequence[str], index: GalleryIndex) -> GalleryIndex:
        stored = gallery.store.templates([person for person in batch if person in index.entries], replica.specs)
        return index.send(stored, replica.specs, replica)

    latest = gallery.edit_index(lambda index: index)  # this waits for any change that the replica has just missed
    for batch in sliced(list(latest.entries), LOAD_BATCH):
        gallery.edit_index(partial(load, batch))


def _rebuild(gallery: Gallery, background: Background, people: Sequence[str], experts: Sequence[str]) -> set[str]:
    """Gives the experts that failed."""
    pool = gallery.snapshot.index.pool
    stills = {person: faces for person in people if (faces := portraits(gallery.store.samples(person)))}
    made = dict(zip(stills, make_templates(pool, background, list(stills.values()), experts), strict=True))
    succeeded = [expert for expert in experts if all(expert in own for own in made.values())]
    if succeeded:
        with gallery.writer_lock():  # someone may have been forgotten, or given another picture, meanwhile
            known = gallery.snapshot.by_id
            current = {p: own for p, own in made.items() if p in known and known[p].samples == len(stills[p])}
            _save(gallery, current)
            gallery.edit_index(lambda index: index.send(current, succeeded))
    return set(experts) - set(succeeded)


def _save(gallery: Gallery, templates: Mapping[str, Templates]) -> None:
    try:
        gallery.store.put_templates(templates, gallery.snapshot.index.pool.specs)
    except ServiceError as error:  # a full disk need not keep an expert out of use
        log.warning("Rebuilt templates are not being saved. %s", error)
