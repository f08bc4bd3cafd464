"""Cameras' calibrations: their faces, what was fitted on those, and each person's templates for them."""

import io
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import sqlalchemy as sa

from facequorum.experts import Arrays

from .database import Database
from .schema import calibration_faces as faces
from .schema import calibration_models as models
from .schema import calibration_templates as templates
from .schema import calibrations

DOMAINS, IMPOSTORS = "domains", "trial"
"""The stored names of a calibration's parts."""
ADAPTATION, COHORT = "adaptation", "furniture"
"""Each expert has these two, as EXPERT/PART."""


@dataclass(frozen=True)
class Summary:
    camera: str
    revision: str
    key: str
    created: float
    failure: str
    faces: int


@dataclass(frozen=True)
class StoredFace:
    number: int
    stranger: int
    """Faces with the same number are thought to be of one person."""
    size: float
    image: bytes
    resembles: str | None = None
    """An enrolled person whom it may possibly show. Nothing is fitted on such a face, and it is erased with them."""


@dataclass(frozen=True)
class CameraData:
    """What one camera's calibration holds about one person."""

    camera: str
    templates: Arrays
    faces: list[StoredFace]
    """Faces in the footage that resemble them."""


class CalibrationStore:
    """Write with the writer lock held."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> dict[str, Summary]:
        count = sa.select(sa.func.count()).where(faces.c.camera == calibrations.c.camera).scalar_subquery()
        with self._database.snapshot() as db:
            return {row.camera: Summary(*row) for row in db.execute(sa.select(calibrations, count).order_by("camera"))}

    def revision(self, camera: str) -> str | None:
        with self._database.snapshot() as db:
            return db.scalar(sa.select(calibrations.c.revision).where(calibrations.c.camera == camera))

    def about(self, person_id: str) -> list[CameraData]:
        with self._database.snapshot() as db:
            rows = db.execute(templates.select().where(templates.c.person_id == person_id))
            own = {row.camera: dict(_unpack(row.data)) for row in rows}
            alike = db.execute(faces.select().where(faces.c.resembles == person_id).order_by(faces.c.number)).all()
        return [
            CameraData(camera, own.get(camera, {}), [StoredFace(*row[1:]) for row in alike if row.camera == camera])
            for camera in sorted({*own, *(row.camera for row in alike)})
        ]

    def put(self, camera: str, kept: Sequence[StoredFace], created: float = 0, failure: str = "") -> None:
        """Replace the camera's calibration with a new revision that has only these faces."""
        row = {"revision": secrets.token_hex(8), "key": "", "created": created or time.time(), "failure": failure}
        with self._database.transaction() as db:
            db.execute(calibrations.delete().where(calibrations.c.camera == camera))
            db.execute(calibrations.insert().values(camera=camera, **row))
            if kept:
                db.execute(faces.insert().values(camera=camera), [asdict(face) for face in kept])

    def delete(self, camera: str) -> bool:
        with self._database.transaction() as db:
            return bool(db.execute(calibrations.delete().where(calibrations.c.camera == camera)).rowcount)

    def faces(self, camera: str) -> list[StoredFace]:
        with self._database.snapshot() as db:
            rows = db.execute(faces.select().where(faces.c.camera == camera).order_by(faces.c.number))
            return [StoredFace(*row[1:]) for row in rows]

    def put_model(self, camera: str, key: str, parts: Mapping[str, Arrays]) -> None:
        rows = [{"camera": camera, "part": part, "data": _pack(arrays)} for part, arrays in parts.items()]
        with self._database.transaction() as db:
            db.execute(models.insert(), rows)
            db.execute(calibrations.update().where(calibrations.c.camera == camera).values(key=key))

    def put_part(self, camera: str, part: str, arrays: Arrays) -> None:
        with self._database.transaction() as db:
            db.execute(models.delete().where(models.c.camera == camera, models.c.part == part))
            db.execute(models.insert().values(camera=camera, part=part, data=_pack(arrays)))

    def model(self, camera: str, part: str) -> Arrays:
        """One stored part, or no arrays if there is none."""
        with self._database.snapshot() as db:
            data = db.scalar(sa.select(models.c.data).where(models.c.camera == camera, models.c.part == part))
        return dict(_unpack(data)) if data else {}

    def templated(self, camera: str) -> dict[str, int]:
        """By person, how many samples their templates were made from."""
        query = sa.select(templates.c.person_id, templates.c.samples).where(templates.c.camera == camera)
        with self._database.snapshot() as db:
            return {row.person_id: row.samples for row in db.execute(query)}

    def put_templates(self, camera: str, made: Mapping[str, tuple[int, Arrays]]) -> None:
        rows = [{"person_id": person, "samples": count, "data": _pack(own)} for person, (count, own) in made.items()]
        with self._database.transaction() as db:
            db.execute(templates.delete().where(templates.c.camera == camera, templates.c.person_id.in_(made)))
            if rows:
                db.execute(templates.insert().values(camera=camera), rows)

    def templates(self, camera: str, revision: str, samples: Mapping[str, int]) -> dict[str, Arrays]:
        """By person, the templates of that revision which were made from as many samples as they have now."""
        query = (
            sa.select(templates)
            .join(calibrations)
            .where(
                templates.c.camera == camera, calibrations.c.revision == revision, templates.c.person_id.in_(samples)
            )
        )
        with self._database.snapshot() as db:
            return {
                row.person_id: _unpack(row.data) for row in db.execute(query) if row.samples == samples[row.person_id]
            }


def _pack(arrays: Arrays) -> bytes:
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def _unpack(data: bytes) -> Arrays:
    return np.load(io.BytesIO(data), allow_pickle=False)
