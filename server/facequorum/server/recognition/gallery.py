"""This gateway's copy of the gallery, kept in step with the store.

Every change is first committed to the store, with an entry in the audit log. `apply_changes` then reads the log, tells
the experts, and publishes a new snapshot. It is the same for this gateway's changes, another's, and a restore.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from facequorum.common.locks import FairLock

from ..search.index import GalleryIndex
from ..store import AuditLog, Database, PeopleStore, Person
from ..store.audit import CHANGES, ENROLLED, RESTORED
from .snapshot import GallerySnapshot

LOAD_BATCH = 200
"""People's templates are sent to the experts this many at a time. One call cannot enrol more."""


class Gallery:
    """Thread-safe. Readers take a snapshot and no lock, and writers take `writer_lock`."""

    def __init__(self, database: Database, index: GalleryIndex) -> None:
        self.store, self.audit, self._database = PeopleStore(database), AuditLog(database), database
        self._publishing = FairLock()
        """Held while the next snapshot is made, which is never slow."""
        self._is_writing = False
        self.on_removed: Callable[[Sequence[str]], None] = lambda people: None
        self.on_restored: Callable[[], None] = lambda: None
        self.changed = 0.0
        """When the experts were last sent someone's templates, by `time.monotonic`."""
        snapshot, everyone = GallerySnapshot(index, self.audit.latest_change()), self.store.everyone()
        self.snapshot = replace(snapshot.with_people(everyone, ()), unloaded=tuple(person.id for person in everyone))
        """The latest that has been published here. It may lack another gateway's changes: see `read`."""
        self.load_remaining()

    def read(self) -> GallerySnapshot:
        """A snapshot with every change that any gateway has acknowledged, and without anyone who has expired."""
        # While this gateway has the writer lock, no other can have changed anything.
        if not self._is_writing and self.audit.latest_change() > self.snapshot.applied_change:
            self.apply_changes()
        return self.snapshot.at(time.time())

    @contextmanager
    def writer_lock(self) -> Iterator[None]:
        """The sole right, among all gateways, to change the gallery, which is first brought up to date. Re-entrant."""
        with self._database.writer_lock():
            if not (was_writing := self._is_writing):
                self.apply_changes()
                self.load_remaining()
            self._is_writing = True
            try:
                yield
            finally:
                self._is_writing = was_writing

    def apply_changes(self) -> None:
        """Publish the changes that the store has and the snapshot lacks."""
        with self._publishing:
            snapshot = self.snapshot
            if not (changes := [e for e in self.audit.entries(snapshot.applied_change) if e.action in CHANGES]):
                return
            is_restore = any(entry.action == RESTORED for entry in changes)
            present, gone = self._read_people(None if is_restore else {entry.subject for entry in changes})
            enrolled = {entry.subject for entry in changes if entry.action == ENROLLED}
            to_load = [p.id for p in present if is_restore or p.id in enrolled or p.id not in snapshot.by_id]
            snapshot = replace(snapshot.with_people(present, gone), applied_change=changes[-1].number)
            unloaded = (person for person in dict.fromkeys([*snapshot.unloaded, *to_load]) if person in snapshot.by_id)
            self._load_batch(replace(snapshot, index=snapshot.index.remove(gone), unloaded=tuple(unloaded)))
        if gone:
            self.on_removed(gone)
        if is_restore:
            self.on_restored()

    def load_remaining(self) -> None:
        """Send the experts the rest of a very large change, such as a restore."""
        while self.snapshot.unloaded:
            with self._publishing:
                self._load_batch(self.snapshot)

    def edit_index(self, edit: Callable[[GalleryIndex], GalleryIndex]) -> GalleryIndex:
        """Publish what `edit` makes of the latest index. It must be quick, as recognition may be waiting."""
        with self._publishing:
            self.snapshot = replace(self.snapshot, index=edit(self.snapshot.index))
            return self.snapshot.index

    def _read_people(self, among: set[str] | None) -> tuple[list[Person], list[str]]:
        """Of these people, or of everyone: those who are in the store, and those who are only in the snapshot."""
        known, present = self.snapshot.by_id, self.store.everyone(among)
        return present, list((known.keys() if among is None else among & known.keys()) - {p.id for p in present})

    def _load_batch(self, snapshot: GallerySnapshot) -> None:
        index, batch = snapshot.index, snapshot.unloaded[:LOAD_BATCH]
        if batch:
            index, self.changed = index.upsert(self.store.templates(batch, index.pool.specs)), time.monotonic()
        self.snapshot = replace(snapshot, index=index, unloaded=snapshot.unloaded[LOAD_BATCH:])
