"""PostgreSQL behind PgBouncer."""

from contextlib import closing

import sqlalchemy as sa

from facequorum.server.store import Database, Key, KeyStore
from tools.testkit.processes import Postgres


def test_the_store_works_through_pgbouncer_in_session_mode(needs):
    needs("pgbouncer", *([] if Postgres.programs else ["initdb"]))
    key = Key("id", "door", 1, 0.0, b"digest")
    with Postgres() as postgres, postgres.pooler() as pooler:
        direct = postgres.new_database()
        pooled = sa.make_url(direct).set(port=pooler.port).render_as_string(hide_password=False)
        with closing(Database(pooled)) as database:
            KeyStore(database).put(key)
        for url in (pooled, direct):
            with closing(Database(url)) as database:
                assert KeyStore(database).all() == [key]
                assert database.number("SELECT current_setting('tcp_keepalives_idle')::int") == 10
