"""Time the console's pages in Chromium on a small gallery and a large one, and rewrite docs/guides/console.md.

The people and decisions are copies of one real person's and one real decision's rows.
"""

import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.report import publish
from tools.testkit.browser import chromium
from tools.testkit.datasets import orl_people
from tools.testkit.processes import Server

DECISIONS_EACH = 9


def copy_rows(db, table, key, count, **changed):
    """Copies the rows whose `key` is the first row's. `changed` has SQL for some columns, in which `i` counts."""
    columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})") if row[1] != "number"]
    names, values = ", ".join(f'"{c}"' for c in columns), ", ".join(changed.get(c, f'"{c}"') for c in columns)
    db.execute(
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count - 1}) "
        f"INSERT INTO {table} ({names}) SELECT {values} FROM n, {table} "
        f"WHERE {key} = (SELECT {key} FROM {table} LIMIT 1)"
    )


def fill(server, people):
    photos = orl_people()["s5"]
    with server, server.client() as client:
        client.enroll("Person 0", photos[0])
        client.identify(photos[1], camera="camera 0", all_votes=True)
    new_id, decisions = "printf('%024x', i)", DECISIONS_EACH * people
    with closing(sqlite3.connect(server.data / "facequorum.db")) as db, db:
        copy_rows(db, "people", "id", people, id=new_id, name="'Person ' || i")
        for table in ("samples", "templates"):
            copy_rows(db, table, "person_id", people, person_id=new_id)
        copy_rows(db, "decisions", "id", decisions, id=new_id, time="time - i / 9.0", camera="'camera ' || (i % 8)")
        copy_rows(db, "explanations", "decision_id", decisions, decision_id=new_id)


def measure(people):
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        fill(server := Server(Path(scratch), "--models", scratch), people)
        with server:
            page = browser.new_page()
            page.goto(server.run("console").stdout.strip())

            def until(act, selector):
                start = time.perf_counter()
                act()
                page.locator(selector).first.evaluate("() => new Promise(requestAnimationFrame)")
                return time.perf_counter() - start

            def visit(name, selector):
                return until(lambda: page.locator(f"nav a[href='#{name}']").dispatch_event("click"), selector)

            def search():
                return until(lambda: page.fill("[type=search]", f"Person {people - 1}"), ".person:only-child")

            runs = [
                [visit("decisions", ".summary"), visit("cameras", ".cameras"), visit("people", ".person"), search()]
                for _ in range(9)
            ]
    return [f"{people:,}", *(f"{statistics.median(each) * 1e3:.0f} ms" for each in zip(*runs, strict=True))]


if __name__ == "__main__":
    sizes = map(int, sys.argv[1:] or (100, 10_000))
    headers = ["People", "Decisions page", "Cameras page", "People page", "Search"]
    publish("guides/console.md", "console", headers, [measure(size) for size in sizes])
