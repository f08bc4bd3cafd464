"""Keeping the impostor scores, from which thresholds are set, up to date with the gallery.

Recognition never measures them. It uses the last that were published, with a correction if the gallery has grown since.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence

from more_itertools import sliced

from facequorum.common.errors import Code

from ..errors import ServiceError
from ..search.cascade import without_pretrained
from ..search.fusion import FusionModel
from ..search.index import GalleryIndex
from ..search.pool import Failure
from ..search.scores import ImpostorScores, ScoreTable
from ..search.search import Search, conditions_of
from .gallery import Gallery
from .snapshot import CohortScores
from .templates import portraits

SMALL_GALLERY = 16
"""Up to this size, one person more or less moves the threshold noticeably, and measuring it again is quick."""
QUIET_SECONDS, MAX_STALE_SECONDS = 1.0, 30.0
"""A larger gallery is measured once it has not changed for the first time, or has been out of date for the second."""
_COHORT_BATCH, _PROBE_BATCH = 16, 64


class ThresholdRefresher:
    """Thread-safe."""

    def __init__(self, gallery: Gallery, fusion: FusionModel) -> None:
        self._gallery, self._fusion, self._refreshing = gallery, fusion, threading.Lock()
        self._last_fresh = time.monotonic()

    def refresh_if_urgent(self) -> None:
        """A writer calls this before it acknowledges a change, so that a new gallery works properly at once."""
        if self._is_urgent():
            self.refresh()

    def refresh_if_due(self) -> None:
        """Call it several times a second, from a thread that may be kept for some seconds."""
        now = time.monotonic()
        if not self._is_stale():
            self._last_fresh = now
            return
        is_due = now - self._gallery.changed > QUIET_SECONDS or now - self._last_fresh > MAX_STALE_SECONDS
        if (is_due or self._is_urgent()) and not self.refresh():
            raise ServiceError(Code.UNAVAILABLE, "Some experts did not answer when thresholds were being measured.")

    def refresh(self) -> bool:
        """If they are out of date, measure the impostor scores and publish them. False if an expert failed."""
        with self._refreshing:
            if not self._is_stale():
                return True
            start = self._gallery.snapshot.index
            self._fill_cohort(start.first_people)
            failures = set[Failure]()
            if scores := self._measure(start, failures):
                self._gallery.publish_impostors(scores)
            self._last_fresh = time.monotonic()
            return Failure.RAISED not in failures and bool(start.available())

    def _is_stale(self) -> bool:
        snapshot = self._gallery.snapshot
        index, scores = snapshot.index, snapshot.impostors
        is_current = scores.cohort_version == index.cohort_version
        return not (is_current and scores.full.fits(len(index.entries), index.available()))

    def _is_urgent(self) -> bool:
        """Whether the gallery is small, or the published scores cover under half of its cohort."""
        snapshot = self._gallery.snapshot
        cohort = len(snapshot.index.first_people)
        return cohort <= SMALL_GALLERY or 2 * snapshot.impostors.full.gallery_size < cohort

    def _fill_cohort(self, people: Sequence[str]) -> None:
        gallery = self._gallery
        for batch in sliced(
            [person for person in people if person not in gallery.snapshot.index.cohort], _COHORT_BATCH
        ):
            faces = {person: face for person in batch for face in portraits(gallery.store.samples(person, limit=1))}
            index = gallery.edit_index(lambda index, faces=faces: index.with_cohort(faces))  # type: ignore[misc]
            if joined := {index.entries[person]: face for person, face in faces.items() if person in index.cohort}:
                index.pool.add_to_cohort(joined)

    def _measure(self, start: GalleryIndex, failures: set[Failure]) -> CohortScores | None:
        """Score each cohort member's face as a stranger to everyone else. None if the experts did not answer."""
        size, everyone = len(start.entries), tuple(e for e in start.experts if e in start.available())
        if size < 2:
            return CohortScores(start.cohort_version, ImpostorScores(gallery_size=size))
        tables = defaultdict[tuple[str, ...], list[ScoreTable]](list)
        for batch in sliced(start.first_people, _PROBE_BATCH):
            index = self._gallery.snapshot.index  # the latest, so that changes cannot keep this from ever finishing
            members = [person for person in batch if person in index.cohort]
            faces, entries = [index.cohort[person] for person in members], [index.entries[person] for person in members]
            search = Search(index, entries, conditions_of(faces), in_cohort=True, background=True)
            found = {experts: search.run(experts) for experts in (everyone, *self._early_stages(start, everyone))}
            failures.update(search.failures.values())
            if Failure.OUTDATED not in search.failures.values():
                for experts, table in found.items():
                    tables[experts].append(table)
        scores = {experts: ImpostorScores(ScoreTable.join(own), size) for experts, own in tables.items()}
        if not ((full := scores.get(everyone)) and full.table.experts):
            return None
        return CohortScores(start.cohort_version, full, {e: own for e, own in scores.items() if own.table.experts == e})

    def _early_stages(self, index: GalleryIndex, available: Sequence[str]) -> set[tuple[str, ...]]:
        """The experts of each stage that only scans, in the cascades with and without a pretrained expert."""
        cascades = map(self._fusion.cascade, (index.experts, without_pretrained(index.experts)))
        stages = {stage.experts for cascade in cascades for stage in cascade}
        return {experts for experts in stages if all(e in available and index.experts[e].scans for e in experts)}
