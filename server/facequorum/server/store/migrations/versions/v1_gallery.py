"""People with their samples and templates; decisions and what feedback taught; keys."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    def required(**kinds: type[sa.types.TypeEngine]) -> list[sa.Column]:  # type: ignore[type-arg]
        return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]

    def owner() -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="CASCADE")

    text, real, blob = sa.String, sa.Double, sa.LargeBinary
    op.create_table(
        "people",
        *required(number=sa.Integer, id=text, name=text, false_alarm_rate=real),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "samples",
        *required(number=sa.Integer, person_id=text, digest=blob, size=real, time=real, image=blob),
        sa.PrimaryKeyConstraint("number"),
        owner(),
    )
    op.create_table(
        "templates",
        *required(person_id=text, expert=text, key=text, data=blob),
        sa.PrimaryKeyConstraint("person_id", "expert"),
        owner(),
    )
    op.create_table(
        "receipts", *required(request_id=text, person_id=text, time=real), sa.PrimaryKeyConstraint("request_id")
    )
    op.create_table(
        "decisions",
        *required(
            id=text, time=real, camera=text, caller=text, people=text, accepted=text, named=sa.Boolean, poll=blob
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "lessons",
        *required(decision_id=text, camera=text, time=real, successes=sa.JSON, skills=sa.JSON, false_alarm=sa.Boolean),
        sa.PrimaryKeyConstraint("decision_id"),
    )
    op.create_table(
        "keys",
        *required(id=text, name=text, role=sa.Integer, created=real, digest=blob),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    for table, column in [("samples", "person_id"), ("decisions", "time"), ("lessons", "camera")]:
        op.create_index(f"ix_{table}_{column}", table, [column])
