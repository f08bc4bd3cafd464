"""Why each recent decision went as it did, and what feedback said of it."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "explanations",
        sa.Column("decision_id", sa.String, sa.ForeignKey("decisions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("decision", sa.LargeBinary, nullable=False),
        sa.Column("verification", sa.Boolean, nullable=False),
        sa.Column("reviewed", sa.Boolean, nullable=False),
        sa.Column("truth", sa.String, sa.ForeignKey("people.id", ondelete="SET NULL")),
    )
    op.create_index("ix_explanations_truth", "explanations", ["truth"])
    op.create_index("ix_decisions_camera", "decisions", ["camera", "time"])
