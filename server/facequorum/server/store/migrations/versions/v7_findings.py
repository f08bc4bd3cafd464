"""What the review of the gallery has found, and a way to look a sample up. Everyone enrolled so far is unreviewed."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.add_column("people", sa.Column("reviewed", sa.String, nullable=False, server_default=""))
    op.add_column("samples", sa.Column("image_digest", sa.LargeBinary))
    db, samples = op.get_bind(), sa.table("samples", *map(sa.column, ("number", "image", "image_digest")))
    for number in db.scalars(sa.select(samples.c.number)).all():
        image = db.execute(sa.select(samples.c.image).where(samples.c.number == number)).scalar_one()
        db.execute(
            samples.update().where(samples.c.number == number).values(image_digest=hashlib.sha256(image).digest())
        )
    op.create_table(
        "findings",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("person_id", sa.String, sa.ForeignKey("people.id", ondelete="CASCADE"), nullable=False),
        sa.Column("other_id", sa.String, sa.ForeignKey("people.id", ondelete="CASCADE")),
        sa.Column("photos", sa.JSON, nullable=False),
    )
    for table, columns in {"samples": ("digest", "image_digest"), "findings": ("person_id", "other_id")}.items():
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column])
