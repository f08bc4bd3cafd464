"""A key's liveness mode, which no earlier key has, and the challenges' tables."""

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.add_column("keys", sa.Column("liveness_mode", sa.Integer, nullable=False, server_default="0"))
    op.create_table(
        "challenges",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("key_id", sa.String, nullable=False),
        sa.Column("turns", sa.JSON, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "challenge_photos",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False, index=True),
    )
