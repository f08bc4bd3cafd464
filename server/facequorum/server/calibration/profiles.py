"""Putting stored calibrations into the experts, and taking them out again."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from more_itertools import sliced

from facequorum.experts.adaptation.domains import unpack_domains
from facequorum.experts.matching.cameras import CameraModel

from ..errors import ServiceError
from ..recognition.gallery import Gallery
from ..search.index import CameraProfile, GalleryIndex
from ..search.pool import ExpertPool
from ..search.scores import ImpostorScores
from ..store import CalibrationStore, Database
from ..store.calibrations import ADAPTATION, COHORT, DOMAINS, IMPOSTORS, StoredFace, Summary
from .screening import MIN_FACES, too_few_faces

_LOAD_BATCH = 50


class Profiles:
    """Call the methods that change the store with the gallery's writer lock held."""

    def __init__(self, database: Database, gallery: Gallery) -> None:
        self._database, self._gallery, self.store = database, gallery, CalibrationStore(database)

    def get(self, camera: str) -> CameraProfile | None:
        """The profile that the experts have open, whether or not it is in force."""
        return self._gallery.snapshot.index.profiles.get(camera)

    def open(self, summary: Summary) -> None:
        """Open a fitted calibration, with nobody in it yet. Call it with the writer lock held."""
        if self.get(camera := summary.camera):
            return
        domains, stored = unpack_domains(self.store.model(camera, DOMAINS)), self.store.model(camera, IMPOSTORS)
        profile = CameraProfile(
            summary.revision, domains, frozenset(), ImpostorScores.unpack(stored) if stored else None
        )
        # It is listed first, so that a replica which starts meanwhile opens it too, but is not in force until loaded.
        pool = self._gallery.edit_index(lambda index: index.with_profile(camera, replace(profile, impostors=None))).pool
        self._open_in(pool, camera, profile)
        self._gallery.edit_index(
            lambda index: index.with_profile(camera, replace(profile, missing=frozenset(index.entries)))
        )

    def load(self, camera: str, people: Collection[str], pool: ExpertPool | None = None) -> None:
        """Send these people's templates for the camera to the experts, or only to `pool`, if they are up to date."""

        def send(batch: Sequence[str], index: GalleryIndex) -> GalleryIndex:
            if not (profile := index.profiles.get(camera)):
                return index
            known, target = self._gallery.snapshot.by_id, pool or index.pool
            samples = {person: known[person].samples for person in batch if person in index.entries}
            templates = self.store.templates(camera, profile.key, samples)
            target.upsert(index.by_entry(templates, target.specs), profile.key)
            return (
                index
                if pool
                else index.with_profile(camera, replace(profile, missing=profile.missing - set(templates)))
            )

        for batch in sliced(list(people), _LOAD_BATCH):
            self._gallery.edit_index(partial(send, batch))

    def load_replica(self, replica: ExpertPool) -> None:
        for camera, profile in self._gallery.snapshot.index.profiles.items():
            if self._open_in(replica, camera, profile):
                self.load(camera, self._gallery.snapshot.index.entries, replica)
            else:
                self.close(camera, profile.key)
            if not ((now := self.get(camera)) and now.key == profile.key):  # it was closed before the replica opened it
                replica.close_profile(profile.key)

    def set_impostors(self, camera: str, impostors: ImpostorScores) -> None:
        self.store.put_part(camera, IMPOSTORS, impostors.pack())
        self._gallery.edit_index(
            lambda index: index.with_profile(
                camera, (own := index.profiles.get(camera)) and replace(own, impostors=impostors)
            )
        )

    def close(self, camera: str, key: str | None = None) -> None:
        """With a `key`, only if the open profile is that one. Searches that are using it fall back to the general."""
        if (profile := self.get(camera)) and key in (None, profile.key):
            self._gallery.edit_index(lambda index: index.with_profile(camera, None)).pool.close_profile(profile.key)

    def restart(self, camera: str, faces: Sequence[StoredFace], created: float = 0) -> None:
        """Store these faces as the camera's footage, and discard all that was fitted before."""
        faces = [face for face in faces if not face.resembles or face.resembles in self._gallery.snapshot.by_id]
        if (count := sum(not face.resembles for face in faces)) < MIN_FACES:
            self.store.put(camera, [], created, too_few_faces(f"only {count} left"))
        else:
            self.store.put(camera, faces, created)
        self.close(camera)
        with suppress(ServiceError):  # the engine's `flush` tries again
            self._database.empty_journal()

    def _open_in(self, pool: ExpertPool, camera: str, profile: CameraProfile) -> bool:
        """False if the store no longer has this calibration for every expert, as after another gateway's change."""
        for expert in pool.specs:
            adaptation, cohort = (self.store.model(camera, f"{expert}/{part}") for part in (ADAPTATION, COHORT))
            if not cohort or self.store.revision(camera) != profile.key:
                return False
            pool.open_profile(expert, profile.key, CameraModel(profile.domains, adaptation, cohort))
        return True
