"""Idempotency records, by which a retried request is not carried out twice."""

import hashlib
import hmac
import json
import time
from typing import Any, NamedTuple

import sqlalchemy as sa

from facequorum.common.errors import Code

from ..errors import ServiceError
from .schema import receipts

LIFE = 86400.0


class Receipt(NamedTuple):
    """A receipt outlives a forgotten person, so it must not let anyone test a guess at their name.

    The request is hashed with the request id as the key, and only a hash of that id is kept.
    """

    id_hash: str
    request_hash: str

    @classmethod
    def of(cls, request_id: str, *request: Any) -> "Receipt | None":
        if not request_id:
            return None
        key, content = request_id.encode(), json.dumps(request, sort_keys=True).encode()
        return cls(hashlib.sha256(key).hexdigest(), hmac.new(key, content, "sha256").hexdigest())


def find_receipt(db: sa.Connection, receipt: Receipt) -> str | None:
    """The person's id that was kept with it, if it was. Refuses a request id that was used for another request."""
    is_live = receipts.c.request_id == receipt.id_hash, receipts.c.time >= time.time() - LIFE
    if not (row := db.execute(receipts.select().where(*is_live)).first()):
        return None
    if row.request_hash not in (receipt.request_hash, None):  # None is from before schema 5
        raise ServiceError(Code.INVALID_REQUEST, "This request_id was used for another change: each must be unique.")
    return row.person_id


def keep_receipt(db: sa.Connection, receipt: Receipt | None, person_id: str) -> None:
    db.execute(receipts.delete().where(receipts.c.time < time.time() - LIFE))
    if receipt:
        row = {"request_id": receipt.id_hash, "request_hash": receipt.request_hash, "person_id": person_id}
        db.execute(receipts.insert().values(time=time.time(), **row))
