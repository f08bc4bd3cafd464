"""Finding people who seem to be one, and photos that seem not to belong, where enrolment did not check."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from statistics import mode

import numpy as np

from facequorum.vision import Array, Portrait

from ..store import Finding, FindingStore
from .comparison import compare, largest_group
from .gallery import Gallery
from .recogniser import Recogniser
from .screening import DUPLICATE_SCORE, a_few, is_complete
from .snapshot import GallerySnapshot
from .templates import portraits


class Reviewer:
    """A person's review is one comparison of their photos, and one search for a few of them."""

    def __init__(self, store: FindingStore, gallery: Gallery, recogniser: Recogniser) -> None:
        self.store, self._gallery, self._recogniser = store, gallery, recogniser
        self._done: tuple[str, int] | None = None
        """The experts' key and the gallery's latest change, when nobody was left to review."""

    def waiting(self) -> int:
        return self.store.count_unreviewed(self._gallery.snapshot.index.committee_key)

    def catch_up(self, stop: threading.Event | None = None) -> None:
        """Given `stop`, it rests for as long as it works. It leaves off while any expert is away."""
        snapshot = self._gallery.snapshot
        if (state := (key := snapshot.index.committee_key, snapshot.applied_change)) == self._done:
            return
        for person_id in self.store.unreviewed(key):
            started = time.monotonic()
            if not self._review(person_id, key) or (stop and stop.wait(time.monotonic() - started)):
                return
        self._done = state

    def _review(self, person_id: str, key: str) -> bool:
        """Gives whether the experts were able to."""
        gallery, snapshot = self._gallery, self._gallery.read()
        if snapshot.unloaded or not is_complete(snapshot.index) or snapshot.index.committee_key != key:
            return False
        if not (faces := portraits(gallery.store.samples(person_id))):
            return True
        found = list(self._examine(snapshot, person_id, faces))
        if not is_complete(gallery.snapshot.index):
            return False
        with gallery.writer_lock():  # whoever was forgotten or given a photo meanwhile is left for the next round
            known = gallery.snapshot.by_id
            is_current = person_id in known and known[person_id].samples == len(faces)
            if is_current and all(finding.other_id in known for finding in found if finding.other_id):
                self.store.put(person_id, key, found)
        return True

    def _examine(self, snapshot: GallerySnapshot, person_id: str, faces: Sequence[Portrait]) -> Iterator[Finding]:
        belongs = largest_group(self._groups(snapshot, faces))
        if not belongs.all():
            yield Finding(person_id, photos=tuple((np.flatnonzero(~belongs) + 1).tolist()))
        if other := self._same_as(snapshot, person_id, a_few(list(compress(faces, belongs)))):
            yield Finding(person_id, other)

    def _same_as(self, snapshot: GallerySnapshot, person_id: str, faces: Sequence[Portrait]) -> str | None:
        """The other person whom most of these faces clearly show."""
        without = replace(snapshot, expired=snapshot.expired | {person_id})  # a search passes over the expired
        matches = self._recogniser.top_matches(without, faces, rate=10**-DUPLICATE_SCORE)
        named = [best.person_id for best in matches if best and best.score >= DUPLICATE_SCORE]
        if not named or 2 * named.count(other := mode(named)) < len(faces):
            return None
        # One stray photo of this person among the other's is enough for a high score, and is a different finding.
        theirs = portraits(a_few(self._gallery.store.samples(other)))
        groups = self._groups(snapshot, [*faces, *theirs])
        return other if 2 * np.sum(groups[len(faces) :] == mode(groups[: len(faces)])) > len(theirs) else None

    def _groups(self, snapshot: GallerySnapshot, faces: Sequence[Portrait]) -> Array:
        if len(faces) == 1:
            return np.zeros(1, int)
        return compare(snapshot.index, self._recogniser.fusion, faces).groups(range(len(faces)))
