"""The parts of speed.py that have no rival: many clients, many people, enrolment, calibration and the footprint."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc
import numpy as np

from benchmarks.meters import cpu_seconds, family, timed
from benchmarks.report import publish
from facequorum.server.evaluation import read_protocols
from facequorum.v1 import face_pb2, recognition_pb2, recognition_pb2_grpc
from tools.testkit.datasets import SHARED

CLIENTS = 16


def enrol(server, gallery, home):
    """In two goes, the first of a hundred people, to show that the time is linear."""
    rows = [["`--help`", f"{timed(server.run, '--help')[0]:.2f} s"]]
    for people in (list(gallery)[:100], list(gallery)[100:]):
        for person in people:
            (own := home / people[0] / person).mkdir(parents=True)
            (own / "still.jpg").symlink_to(gallery[person])
        rate = len(people) / timed(server.run, "enroll", home / people[0])[0]
        rows.append([f"`enroll`, a folder of {len(people)} more people", f"{rate:.0f} photos a second"])
    return rows


def many_clients(server, photos):
    """Each has its own connection, and sends one photo at a time."""

    def ask(some):
        with server.client() as client:
            for photo in some:
                client.identify(photo)

    def decide(photo):
        query = recognition_pb2.Query(photo=face_pb2.Photo(data=Path(photo).read_bytes()))
        stub.Decide(recognition_pb2.DecideRequest(query=query), metadata=[("authorization", f"Bearer {server.token}")])

    with grpc.insecure_channel(server.address) as channel:
        stub = recognition_pb2_grpc.RecognitionServiceStub(channel)
        raw = 1e3 * np.quantile([timed(decide, photo)[0] for photo in photos[:200]], [0.5, 0.99])
    alone = 200 / timed(ask, photos[:200])[0]
    before = cpu_seconds(server)
    with ThreadPoolExecutor(CLIENTS) as pool:
        seconds, _ = timed(list, pool.map(ask, [photos[at::CLIENTS] for at in range(CLIENTS)]))
    busy = sum((cpu_seconds(server) - before).values()) / seconds
    together = len(photos) / seconds
    return [
        ["gRPC `Decide` on a 640 x 480 photo: median, 99th percentile", f"{raw[0]:.0f} ms, {raw[1]:.0f} ms"],
        ["One SDK client, 640 x 480", f"{alone:.0f} photos a second"],
        [f"{CLIENTS} at once", f"{together:.0f} a second: {together / alone:.1f} times, with {busy:.1f} cores busy"],
    ]


def where_time_goes(server, folder, count):
    before = cpu_seconds(server)
    server.run("identify", folder, "--json")
    spent = cpu_seconds(server) - before
    parts = {part: spent.pop(part, 0) for part in ("client", "gateway", "Ray", "convnet", "embedding")}
    parts |= {"the other experts": sum(spent.values())}
    cells = [f"{1e3 * seconds / count:.2f}" for seconds in (*parts.values(), sum(parts.values()))]
    publish("reference/performance.md", "face", [*parts, "all"], [cells])


def calibration(server, home):
    rows = read_protocols(SHARED / "data/lfw-far.csv")[0]
    (footage := home / "footage").mkdir()
    for index, row in enumerate([r for role in ("calibrate", "stranger") for r in rows if r.role == role][:300]):
        (footage / f"{index}{row.path.suffix}").symlink_to(row.path)
    seconds, done = timed(server.run, "calibrate", footage, "--camera", "far")
    assert done.returncode == 0, done.stderr
    server.run("calibrate", "--undo", "--camera", "far")
    return [["`calibrate`, 100 people on 300 faces", f"{seconds:.0f} s"]]


def growth(server, photos, newcomers):
    """The stopped server's gallery is filled up with copies of its last person, and then cut to a hundred."""
    rows, newcomers = [], iter(newcomers)
    for people in (1000, 10_000, 100):
        _resize(server, people)
        ready, _ = timed(server.start)
        try:
            with server.client() as client:
                asking = np.median([timed(client.identify, photo)[0] for photo in photos])
                enrolling = np.median([timed(client.enroll, f"{people} {n}", next(newcomers))[0] for n in range(9)])
            time.sleep(4)
            before = cpu_seconds(server)
            time.sleep(8)
            idle = sum(spent for part, spent in (cpu_seconds(server) - before).items() if part != "client") / 8
            memory = sum(process.memory_full_info().pss for process in family(server)) / 1e9
            rows += calibration(server, server.data.parent) if people == 100 else []
        finally:
            server.stop()
        figures = f"ready in {ready:.0f} s, {memory:.1f} GB, {idle:.0%} of a core when idle; "
        figures += f"identifying {1e3 * asking:.1f} ms, enrolling one more {1e3 * enrolling:.0f} ms"
        rows.append([f"{people:,} people", figures])
    return [rows[-1], *rows[:-1]]


def _resize(server, people):
    with closing(sqlite3.connect(server.data / "facequorum.db")) as db, db:
        db.execute("PRAGMA foreign_keys = ON")
        ids = [row[0] for row in db.execute("SELECT id FROM people ORDER BY number")]
        db.executemany("DELETE FROM people WHERE id = ?", [(each,) for each in ids[people:]])
        copies = [{"new": f"{number:024x}", "old": ids[-1]} for number in range(len(ids), people)]
        for statement in (
            "people (id, name, false_alarm_rate) VALUES (:new, :new, 0)",
            "samples (person_id, digest, size, time, image) SELECT :new, digest, size, time, image FROM samples",
            "templates SELECT :new, expert, key, data FROM templates",
        ):
            db.executemany(f"INSERT INTO {statement}" + " WHERE person_id = :old" * ("SELECT" in statement), copies)
