"""Cameras' calibrations."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    def required(**kinds: type[sa.types.TypeEngine]) -> list[sa.Column]:  # type: ignore[type-arg]
        return [sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in kinds.items()]

    def owner(column: str, target: str) -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint([column], [target], ondelete="CASCADE")

    text, real, blob = sa.String, sa.Double, sa.LargeBinary
    op.create_table(
        "calibrations",
        *required(camera=text, revision=text, key=text, created=real, failure=text),
        sa.PrimaryKeyConstraint("camera"),
    )
    op.create_table(
        "calibration_faces",
        *required(camera=text, number=sa.Integer, stranger=sa.Integer, size=real, image=blob),
        sa.Column("resembles", text),
        sa.PrimaryKeyConstraint("camera", "number"),
        owner("camera", "calibrations.camera"),
        owner("resembles", "people.id"),
    )
    op.create_table(
        "calibration_models",
        *required(camera=text, part=text, data=blob),
        sa.PrimaryKeyConstraint("camera", "part"),
        owner("camera", "calibrations.camera"),
    )
    op.create_table(
        "calibration_templates",
        *required(camera=text, person_id=text, samples=sa.Integer, data=blob),
        sa.PrimaryKeyConstraint("camera", "person_id"),
        owner("camera", "calibrations.camera"),
        owner("person_id", "people.id"),
    )
    for table, column in [("calibration_faces", "resembles"), ("calibration_templates", "person_id")]:
        op.create_index(f"ix_{table}_{column}", table, [column])
