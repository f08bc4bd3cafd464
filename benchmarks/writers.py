"""How long `identify` takes while another client enrols, renames and forgets without pause. See `make writers`."""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path

import numpy as np

from benchmarks.meters import timed
from benchmarks.report import publish
from facequorum.server.evaluation import read_protocols
from tools.testkit.datasets import SHARED, sface_folder
from tools.testkit.processes import Postgres, Server

SECONDS = 40
SIZES = (5, 200)
BATCH = 16


def write(client, photos, stop):
    """Gives the number of changes. Every fifth enrolment is of a batch of people."""
    changes, photos = 0, cycle(photos)
    for turn in count():
        if stop.is_set():
            return changes
        names = [f"Visitor {turn} {number}" for number in range(BATCH if turn % 5 == 4 else 1)]
        results = client.enroll_all([(name, next(photos)) for name in names])
        for name in (name for name, result in zip(names, results, strict=True) if not result.error):
            client.rename(name, f"{name} renamed")
            client.forget(f"{name} renamed")
            changes += 3


def read(client, photos, seconds):
    """Gives each call's milliseconds, and the share of the enrolled people's photos that got the right name."""
    times, right, end = [], [], time.monotonic() + seconds
    for name, photo in cycle(photos):
        if time.monotonic() > end:
            return 1e3 * np.array(times), np.mean(right)
        taken, faces = timed(client.identify, photo)
        assert not any(face.missing_experts for face in faces)
        times.append(taken)
        right += [name in [face.name for face in faces]] if name else []


def measure(title, writer, reader):
    (rows,) = read_protocols(SHARED / "data/lfw-1.csv")
    stills = [(row.person, row.path) for row in rows if row.role == "enroll"]
    strangers = [row.path for row in rows if row.role == "stranger"]
    for size in SIZES:
        writer.enroll_all(stills[:size])
        known = [(row.person, row.path) for row in rows if row.role == "probe" and row.person in dict(stills[:size])]
        photos = [each for pair in zip(cycle(known), [(None, p) for p in strangers[:200]]) for each in pair]
        (quiet, _), stop = read(reader, photos, SECONDS / 4), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(write, writer, [path for _, path in stills[max(SIZES) :]], stop)
            try:
                busy, named = read(reader, photos, SECONDS)
            finally:
                stop.set()
        figures = np.median(quiet), quiet.max(), np.median(busy), np.quantile(busy, 0.99), busy.max()
        yield [title, size, *(f"{ms:.0f}" for ms in figures), len(busy), f"{named:.0%}", writing.result()]


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        with (
            Server(Path(scratch, "one"), "--models", sface_folder()) as server,
            server.client() as writer,
            server.client() as reader,
        ):
            rows += measure("SQLite", writer, reader)
        with Postgres() as postgres, ExitStack() as stack:
            options = "--models", sface_folder(), "--database", postgres.new_database()
            servers = [stack.enter_context(Server(Path(scratch, name), *options)) for name in "ab"]
            rows += measure("Two gateways", *(stack.enter_context(server.client()) for server in servers))
    quiet, busy = ["No writer: median", "Slowest"], ["With a writer: median", "99th percentile", "Slowest"]
    publish(
        "reference/performance.md", "writers", ["Store", "People", *quiet, *busy, "Calls", "Named", "Changes"], rows
    )


if __name__ == "__main__":
    main()
