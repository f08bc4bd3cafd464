"""Measure liveness, and rewrite the tables of docs/reference/liveness.md. Arguments pick the parts."""

import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.cameras import decision_delays
from benchmarks.report import publish
from facequorum import vision
from facequorum.client.watch import Camera
from facequorum.experts import Background, specs
from facequorum.server import evaluation
from facequorum.server.engine import Engine
from facequorum.server.errors import ServiceError
from facequorum.server.evaluation import Row, read_protocols
from facequorum.server.evaluation.metrics import with_count
from facequorum.server.models.manifest import read_folder
from facequorum.server.recognition.challenge import check_answer
from facequorum.server.recognition.requests import Policy
from facequorum.server.search.pool import LocalPool
from facequorum.v1.liveness_pb2 import TURN_LEFT, TURN_RIGHT
from facequorum.vision.liveness import TrackLiveness
from tools.testkit.datasets import SHARED, sface_folder
from tools.testkit.embedders import SFACE, models_of
from tools.testkit.prints import held_up, london_turns, random_bend
from tools.testkit.processes import Server

DATA, PAGE = SHARED / "data", "reference/liveness.md"


def protocols():
    (prints,), (signers,) = (read_protocols(DATA / f"{name}.csv") for name in ("prints", "signers-video"))
    return prints, signers, [Row("live", "", path) for path in sorted((DATA / "clips").iterdir())]


def rates(_folder):
    """As `facequorum evaluate` reports them."""
    prints, signers, clips = protocols()
    fitted = sorted({row.person for row in prints})[::2]
    sets = {
        "Webcam clips, the 3 people fitted on": [row for row in prints if row.person in fitted],
        "Webcam clips, the 3 others": [row for row in prints if row.person not in fitted],
        "Signers' clips": [row if row.role == "enroll" else replace(row, role="live") for row in signers],
        "Intel's clips": clips,
        "FRMDB's photos": [Row("live", path.parent.name, path) for path in sorted(DATA.glob("frmdb/*/*.jpg"))],
    }
    models, table = read_folder(sface_folder(liveness=True)), []
    for name, rows in sets.items():
        run = evaluation.run([rows], models, Background.load(), Policy(), compared=False)
        modes = evaluation.summarise(run)["liveness"]["modes"]
        table.append([name, *(with_count(modes[m], key) for m in ("refuse", "require") for key in ("apcer", "bpcer"))])
    publish(PAGE, "rates", ["", "APCER, `refuse`", "BPCER, `refuse`", "APCER, `require`", "BPCER, `require`"], table)


@contextmanager
def serving(folder, rows):
    with Server(folder, "--models", sface_folder(liveness=True)) as server, server.client() as client:
        client.enroll_all((row.person, row.path) for row in rows if row.role == "enroll")
        yield client


def visits(folder):
    """Through `watch` at its defaults. The CPU time is that of the checks, and of deciding when to run them."""
    prints, signers, clips = protocols()
    sets = {
        "Prints": [row for row in prints if row.role == "print"],
        "Live webcam clips": [row for row in prints if row.role == "live"],
        "Signers' clips": [row for row in signers if row.role == "probe"],
        "Intel's clips": clips,
    }
    spent, observe, table = Counter(), TrackLiveness.observe, []

    def timed(track, *arguments, **options):
        start = time.thread_time()
        observe(track, *arguments, **options)
        spent[track] += time.thread_time() - start

    with serving(folder, prints + signers) as client, patch.object(TrackLiveness, "observe", timed):
        for name, rows in sets.items():
            named, unchecked, spoofs, costs = 0, 0, 0, []
            for row in rows:
                unchecked += any(event.name for event in client.watch(Camera(row.path, liveness="off")))
                spent.clear()
                events = [event for event in client.watch(row.path) if event.event != "left"]
                named += any(event.name for event in events)
                spoofs += any(event.reason == "spoof" for event in events)
                costs.append(1000 * spent.total() / max(len(events), 1))
            table.append([name, len(rows), unchecked, named, spoofs, f"{np.mean(costs):.0f}, {max(costs):.0f}"])
    headers = ["", "Clips", "Named, `off`", "Named, `refuse`", "With a `spoof`", "ms of CPU a visit: mean, most"]
    publish(PAGE, "visits", headers, table)


def delay(folder):
    """On an MJPEG camera that shows a clip's first frame."""
    prints, table = protocols()[0], []
    with serving(folder, prints) as client:
        for role, who in (("live", "A live face"), ("print", "A print")):
            delays = decision_delays(client, next(row.path for row in prints if row.role == role))
            table.append([who, f"{np.median(delays):.2f} s, {max(delays):.2f} s"])
    publish(PAGE, "delay", ["", "From appearing to its event: median and worst of 10"], table)


def challenge(folder):
    """On the London set, with other bends than those fitted on, and with the challenge's own checks alone."""
    people, background, columns = sorted(DATA.glob("london/*/")), Background.load(), []
    for kind in (SFACE, None):
        models = models_of(kind)
        pool = LocalPool(specs(background, models.embedder), background.population)
        with closing(Engine(folder / f"{kind}.db", pool, background, Policy())) as engine:
            passed = Counter()
            for case, faces in _answers(people, vision.open_detector(models.detector)):
                passed[case] += all(faces) and _passes(faces, engine, bool(kind))
        columns.append(passed)
    table = [[case, *(f"{passed[case]} of {len(people)}" for passed in columns)] for case in columns[0]]
    publish(PAGE, "challenge", ["Passed", "With YuNet and SFace", "With no download"], table)


def _answers(people, detector):
    def portrait(source):
        faces = vision.find_faces(vision.load(source), detector)
        return vision.assess(faces[0].crop, faces[0].size) if faces else None

    rng, heads = np.random.default_rng(2), [list(map(portrait, london_turns(person))) for person in people]
    for number, person in enumerate(people):
        (frontal, left, right), photo = heads[number], vision.load(london_turns(person)[0]).pixels
        yield "Real turns", [frontal, left, right]
        yield "Real turns, the wrong way", [frontal, right, left]
        yield "Someone else turns", [frontal, *heads[number - 1][1:]]
        for case, shape in (("A photo, tilted", {}), ("A photo, bent or folded, and tilted", random_bend(rng))):
            yaw = rng.uniform(25, 60)
            yield case, [frontal, *(portrait(held_up(photo, sign * yaw, **shape)) for sign in (1, -1))]


def _passes(faces, engine, has_embedder):
    try:
        check_answer([TURN_LEFT, TURN_RIGHT], faces, engine.cross_scores, has_embedder)
    except ServiceError:
        return False
    return True


PARTS = {part.__name__: part for part in (rates, visits, challenge, delay)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch))
