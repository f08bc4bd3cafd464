"""Feedback says which device's key gave it. Earlier feedback does not, so it goes on counting for every key."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.add_column("lessons", sa.Column("key_id", sa.String, nullable=False, server_default=""))
