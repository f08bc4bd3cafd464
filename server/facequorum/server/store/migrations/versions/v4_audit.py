"""People's consent and expiry; the audit log; the conditions in which feedback was given."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    # Not in batch mode: that would drop and remake the table, and the drop would cascade to the samples.
    op.add_column("people", sa.Column("consent", sa.String, nullable=False, server_default=""))
    op.add_column("people", sa.Column("expires", sa.Double, nullable=False, server_default="0"))
    op.add_column("lessons", sa.Column("conditions", sa.JSON))
    op.create_table(
        "audit",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("actor", sa.String, nullable=False),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False, index=True),
    )
    if op.get_bind().dialect.name == "postgresql":  # its planner would keep some values, and outlast `forget`
        for column in ("people.name", "people.consent", "samples.digest", "samples.image", "templates.data"):
            op.execute("ALTER TABLE {} ALTER {} SET STATISTICS 0".format(*column.split(".")))
