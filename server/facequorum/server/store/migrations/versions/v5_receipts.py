"""A receipt says which request it is for, and holds only a hash of its request id."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("receipts", sa.Column("request_hash", sa.String))
    db, receipts = op.get_bind(), sa.table("receipts", sa.column("request_id"))
    for request_id in db.scalars(sa.select(receipts.c.request_id)).all():
        hashed = hashlib.sha256(request_id.encode()).hexdigest()
        db.execute(receipts.update().where(receipts.c.request_id == request_id).values(request_id=hashed))
