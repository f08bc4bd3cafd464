"""Measure `watch` on loopback cameras, and rewrite the tables of docs/guides/cameras.md. Arguments pick the parts."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.report import publish
from facequorum.client import Client
from facequorum.client.watch import Camera
from facequorum.server.evaluation import read_protocols
from facequorum.vision.video import Source
from tools.testkit.cameras import film, mjpeg_camera, publisher, rtsp_server
from tools.testkit.datasets import SHARED, orl_people, sface_folder
from tools.testkit.processes import COMMAND, Server
from tools.testkit.relay import Relay

SOAK_MINUTES = 20
ORL = orl_people()
KNOWN, STRANGER = ORL["s5"][4], ORL["s40"][0]


def serving(folder, with_models=True):
    return Server(folder, "--models", sface_folder() if with_models else folder)


def enrol_orl(client):
    for name in list(ORL)[:10]:
        client.enroll(name, ORL[name][:3])


def passers_by(folder, size=(640, 480)):
    """Someone known and a stranger in turn, each for 3 s of every 10."""
    return film(
        folder / "passers.mp4",
        20,
        lambda t: [((KNOWN, STRANGER)[t >= 10], 50 + 100 * (t % 10), 150)] * (t % 10 < 3),
        size,
    )


def signers(folder):
    (rows,) = read_protocols(SHARED / "data/signers-video.csv")
    stills, clips = ([row for row in rows if row.role == role] for role in ("enroll", "probe"))
    table = []
    for with_models in (True, False):
        with serving(Path(tempfile.mkdtemp(dir=folder)), with_models) as server, server.client() as client:
            relay = Relay(server.address)
            with Client(relay.address, server.token) as device:
                decisions = partial(_decisions, device, relay)
                for still in stills:
                    client.enroll(still.person, still.path)
                found, sent = zip(*map(decisions, clips), strict=True)
                left_out = []
                for still in stills:
                    client.forget(still.person)
                    left_out += [decisions(clip)[0] for clip in clips if clip.person == still.person]
                    client.enroll(still.person, still.path)
        right = sum(names == [clip.person] for names, clip in zip(found, clips, strict=True))
        wrong = sum(bool(set(names) - {None, clip.person}) for names, clip in zip(found, clips, strict=True))
        counts = [right, wrong, sum(len(names) == 1 for names in found), left_out.count([None])]
        table.append(
            [
                "With models" if with_models else "No models",
                *counts,
                f"{np.median(sent) / 1e3:.0f}, {max(sent) / 1e3:.0f}",
            ]
        )
    headers = [
        "Of 15 clips",
        "Right name",
        "Wrong name",
        "Exactly one decision",
        "Unknown when left out",
        "KB sent: median, most",
    ]
    publish("guides/cameras.md", "signers", headers, table)


def _decisions(device, relay, clip):
    """The names decided, and the bytes sent."""
    before = relay.sent
    names = [event.name for event in device.watch(clip.path) if event.event != "left"]
    return names, relay.sent - before


def speed(folder):
    rows = []
    with serving(folder) as server, server.client() as client:
        enrol_orl(client)
        for who, photo in (("a known face", KNOWN), ("a stranger", STRANGER)):
            delays = decision_delays(client, film(folder / "one.mp4", 0.2, lambda t, p=photo: [(p, 250, 150)]))
            rows.append(
                [
                    f"From {who} appearing to its event, median and worst of 10",
                    f"{np.median(delays):.2f} s, {max(delays):.2f} s",
                ]
            )
        rows.append(_slow_server(server, client, folder))
        for size in ((640, 480), (1920, 1080)):
            for scene, video in (
                ("An empty scene", film(folder / "empty.mp4", 60, lambda t: [], size, noise=2)),
                ("Passers-by", passers_by(folder, size)),
            ):
                decoding = _cpu(lambda v=video: sum(1 for _ in Source(str(v)).frames()))
                watching = _cpu(lambda v=video: list(client.watch(v)))
                seconds = 60 if scene.startswith("An") else 20
                rows.append(
                    [
                        f"{scene} at {size[0]} x {size[1]}: share of a core, and decoding alone",
                        f"{watching / seconds:.1%}, {decoding / seconds:.1%}",
                    ]
                )
    publish("guides/cameras.md", "speed", ["What", "Measured"], rows)


def _cpu(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def decision_delays(client, video):
    delays, rng = [], np.random.default_rng(0)
    with mjpeg_camera(video) as (url, in_view), client.watch(Camera(url, cooldown=0)) as watcher:
        events = iter(watcher)
        for _ in range(10):
            time.sleep(1 + rng.random())
            start = time.monotonic()
            in_view.set()
            next(events)
            delays.append(time.monotonic() - start)
            in_view.clear()
            next(events)
    return delays


def _slow_server(server, client, folder):
    start = time.monotonic()
    for _ in range(20):
        client.identify(KNOWN)
    relay, ages = Relay(server.address), []
    relay.delay = 10 * (time.monotonic() - start) / 20
    with (
        rtsp_server(folder) as rtsp,
        publisher(passers_by(folder), rtsp.url),
        Client(relay.address, server.token) as slow,
        slow.watch(Camera(rtsp.url, "door")) as watcher,
    ):
        for _ in range(600):
            time.sleep(0.05)
            ages.append(watcher.loops["door"].frame_age)
    return [
        f"A frame's age when tracked, worst in 30 s of RTSP, with each answer {relay.delay:.2f} s late (ten times)",
        f"{max(ages):.2f} s",
    ]


def memory(folder):
    with serving(folder) as server, server.client() as client, rtsp_server(folder) as rtsp:
        enrol_orl(client)
        with publisher(passers_by(folder, (1920, 1080)), rtsp.url), (folder / "events").open("w") as events:
            watcher = psutil.Popen(
                [*COMMAND, "watch", rtsp.url, "--json"], env=server.env, stdout=events, stderr=subprocess.DEVNULL
            )
            try:
                resident = [time.sleep(60) or watcher.memory_info().rss / 1e6 for _ in range(SOAK_MINUTES)]
            finally:
                watcher.terminate()
                watcher.wait()
    minutes, visits = (1, 5, 10, 15, SOAK_MINUTES), (folder / "events").read_text().count('"left"')
    publish(
        "guides/cameras.md",
        "memory",
        ["Minute", *minutes],
        [[f"MB resident, over {visits} visits at 1080p", *(round(resident[m - 1]) for m in minutes)]],
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    parts = {part.__name__: part for part in (signers, speed, memory)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
