"""The measurements behind the accuracy page. Each is one job for one core."""

import csv
import json
import re
import subprocess
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.rivals import peers
from facequorum import vision
from facequorum.experts import Background, specs
from facequorum.server import evaluation
from facequorum.server.engine import Engine
from facequorum.server.evaluation import Row
from facequorum.server.evaluation.metrics import Outcomes, by_group
from facequorum.server.evaluation.scorers import GATES, ProbeResult, SystemResult
from facequorum.server.recognition.requests import NewSample, Policy, Probe, RecognitionRequest
from facequorum.server.search.pool import LocalPool
from facequorum.server.training.cache import CachedExpert
from tools.testkit.datasets import SHARED, sface_folder
from tools.testkit.embedders import SFACE, models_of

DATA = SHARED / "data"
BFW = ("bfw-family-*", "bfw-home-*", "bfw-mixed")
COVERS = {"eyes": (0.26, 0.48), "mouth": (0.6, 1.0)}
"""From and to, down a face's box."""
BLUR = 0.03
"""The standard deviation, as a share of the face's width."""
ORL_BACKGROUND = (1, 2, 5, 6, 10, 11, 12, 14, 16, 17, 20, 21, 24, 26, 27, 29, 33, 34, 36, 39)
FEEDBACK_STEPS = (0, 10, 25, 50, 100, 200)
_RUNS = {}


def protocol(name):
    """A stranger's folder says who they are, which intervals need. BFW's folders are named GROUP-ID."""
    (rows,) = evaluation.read_protocols(DATA / f"{name}.csv", group=r"(\w+)-n\d+" if name.startswith("bfw") else "")
    return [replace(row, person=row.person or row.path.parent.name) if row.role == "stranger" else row for row in rows]


def measure(protocols, kind, cropped=False, compared=True):
    run = evaluation.run(protocols, models_of(kind), Background.load(), Policy(), cropped, compared=compared)
    return evaluation.summarise(run)


@lru_cache(maxsize=1)
def _evaluator(kind, cropped):
    return evaluation.Evaluator(models_of(kind), Background.load(), Policy(), cropped)


def run_of(pattern, kind, compared=False):
    """The pooled protocols whose names match. A process runs them once, and a `compared` run serves for a plain one."""
    if not (run := _RUNS.get((pattern, kind, True)) or _RUNS.get((pattern, kind, compared))):
        if not (protocols := [protocol(file.stem) for file in sorted(DATA.glob(f"{pattern}.csv"))]):
            raise FileNotFoundError(DATA / f"{pattern}.csv")
        run = _evaluator(kind, pattern.startswith("yaleb")).run(protocols, compared=compared)
        _RUNS[pattern, kind, compared] = run
    return run


def ours(pattern, kind, compared=False):
    run = run_of(pattern, kind, compared)
    return evaluation.summarise(run) if compared else Outcomes(run.cases, "committee").figures()


def groups(kind):
    return by_group([case for pattern in BFW for case in run_of(pattern, kind).cases])


def homes():
    return [protocol(file.stem) for file in sorted(DATA.glob("bfw-home-*.csv"))]


def look_alike_claims(kind, flaw=None):
    """Everyone in a bfw-home protocol, enrolled or not, is of one group. So is every false claim there.

    With a `flaw`, every photo has it, the enrolled ones too.
    """
    if flaw:
        with tempfile.TemporaryDirectory() as scratch:
            run = _evaluator(kind, False).run([[_flawed(row, flaw, scratch) for row in rows] for rows in homes()])
    else:
        run = run_of("bfw-home-*", kind, compared=True)
    outcomes = Outcomes(run.cases, "committee")
    return outcomes.verification(run.policy.verify_rate) | outcomes.false_accepts(run.policy.verify_rate)


def with_mistakes(kind):
    """How often a home's other people are named, when a mistake about its first one is forced in."""

    def named(mistake):
        protocols = []
        for rows in homes():
            first = rows[0].person
            own = next(row for row in rows if row.role == "probe" and row.person == first)
            others = [row for row in rows if row.role == "enroll" or (row.role == "probe" and row.person != first)]
            protocols.append(others + mistake(own, next(row for row in rows if row.role == "stranger")))
        return Outcomes(_evaluator(kind, False).run(protocols, compared=False).cases, "committee").figures()

    return {
        "None": named(lambda own, stranger: []),
        "Enrolled under two names": named(lambda own, stranger: [replace(own, role="enroll", person="again")]),
        "Given a stranger's photo": named(lambda own, stranger: [replace(stranger, role="enroll", person=own.person)]),
    }


def live_clips(kind):
    """The live clips of prints.csv, each decided as `watch` would decide it, with one still of each person."""
    roles = {"enroll": "enroll", "live": "probe"}
    records = csv.DictReader((DATA / "prints.csv").read_text().splitlines())
    rows = [Row(roles[each["role"]], each["person"], DATA / each["path"]) for each in records if each["role"] in roles]
    run = _evaluator(kind, False).run([rows], compared=False, frames=False)
    return Outcomes(run.tracks, "committee").figures()


def small_galleries(size, kind):
    """Galleries of `size` ORL people with one photo each. Three photos of everyone else are strangers."""
    rows = protocol("orl-1")
    people = list(dict.fromkeys(row.person for row in rows))
    strangers = [replace(row, role="stranger") for row in rows if row.path.stem in ("02", "05", "08")]
    groups = [people[at : at + size] for at in range(0, len(people) - size + 1, 3)]
    return measure(
        [[r for r in rows if r.person in g] + [r for r in strangers if r.person not in g] for g in groups],
        kind,
        compared=False,
    )


def covered(name, part, kind):
    """The probes' photos have a black bar painted on them before detection. Strangers are left out."""
    with tempfile.TemporaryDirectory() as scratch:
        rows = [_flawed(r, part, scratch) if r.role == "probe" else r for r in protocol(name) if r.role != "stranger"]
        return measure([rows], kind)


@cache
def _box(path):
    """Of the photo's face, or of the whole photo if it has none."""
    picture = vision.load(path)
    faces = vision.find_faces(picture, _detector())
    return faces[0].box if faces else (0, 0, *picture.pixels.shape[1::-1])


@cache
def _detector():
    return vision.open_detector(models_of(SFACE).detector)


def _flawed(row, flaw, folder):
    """The row, with a copy of its photo that is blurred, or has one of the `COVERS`."""
    pixels, (x, y, width, height) = vision.load(row.path).pixels.copy(), _box(row.path)
    if flaw in COVERS:
        top, bottom = (y + round(share * height) for share in COVERS[flaw])
        pixels[top:bottom, x : x + width] = 0
    else:
        pixels = cv2.GaussianBlur(pixels, (0, 0), BLUR * width)
    Image.fromarray(pixels).save(path := Path(folder, f"{row.path.parent.name}-{row.path.stem}.bmp"))
    return replace(row, path=path)


def orl_split():
    """The split of the bob.db.atnt package. Its background people are not used."""
    photos = [row for row in protocol("orl-1") if int(row.person[1:]) not in ORL_BACKGROUND]
    rows = [Row("enroll" if int(r.path.stem) in (2, 4, 5, 7, 9) else "probe", r.person, r.path) for r in photos]
    return measure([rows], SFACE)


def peer(which, names, rivals_python):
    """A rival's figures on each protocol. A person's score is that of their best photo."""
    protocols = {name: [row for row in protocol(name) if row.role != "calibrate"] for name in names}
    is_cropped = {str(row.path): name.startswith("yaleb") for name, rows in protocols.items() for row in rows}
    rival, features = getattr(peers, which), _rival_features(rivals_python, which, is_cropped)
    figures = {}
    for name, rows in protocols.items():
        gallery = [row for row in rows if row.role == "enroll" and str(row.path) in features]
        enrolled, cases = np.array([features[str(row.path)] for row in gallery]), []
        for row in (row for row in rows if row.role != "enroll"):
            opinion = SystemResult()
            if str(row.path) in features:
                (scores,) = rival.compare(features[str(row.path)][None], enrolled)
                opinion = SystemResult(gallery[scores.argmax()].person, scores.max(), scores.max() >= rival.threshold)
            cases.append(ProbeResult(row, None, {"peer": opinion}))
        figures[name] = Outcomes(cases, "peer").identification()
    return figures


def _rival_features(python, which, is_cropped):
    """By path, for the pictures in which the rival finds a face."""
    with tempfile.TemporaryDirectory() as scratch:
        job, output = Path(scratch, "job.json"), Path(scratch, "features.npz")
        job.write_text(json.dumps({"peer": which, "models": str(sface_folder()), "is_cropped": is_cropped}))
        subprocess.run([python, peers.__file__, job, output], check=True)
        with np.load(output) as found:
            return dict(zip(found["paths"].tolist(), found["features"], strict=True))


def feedback_curves(kind):
    """By gate, the rank-1 error on half of Yale B's side-lit probes as feedback arrives on the other half."""
    background, chosen, detector = Background.load(), models_of(kind), vision.open_detector(b"")
    made = specs(background, chosen.embedder)
    pool = LocalPool(made, background.population, lambda spec: CachedExpert(spec.build()))

    def face(row):
        found = vision.find_faces(vision.load(row.path), detector, cropped=True)
        return Probe.of_face(found[0]) if found else None

    def decide(faces, gate):
        return [
            answer.decisions[0]
            for answer in engine.vote([RecognitionRequest([probe], gate=gate) for _, probe in faces])
        ]

    rows = protocol("yaleb-1")
    side_lit = [r for r in rows if r.role == "probe" and abs(int(re.search(r"A([+-]\d+)E", r.path.name)[1])) >= 50]
    faces = [(side_lit[i].person, face(side_lit[i])) for i in np.random.default_rng(0).permutation(len(side_lit))]
    faces = [(person, probe) for person, probe in faces if probe]
    taught, tested = faces[: FEEDBACK_STEPS[-1]], faces[FEEDBACK_STEPS[-1] :]
    curves = {gate: [] for gate in GATES}
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Engine(Path(scratch, "db"), pool, background, Policy())) as engine,
    ):
        for row in (row for row in rows if row.role == "enroll"):
            engine.enroll(row.person, [NewSample.of(face(row), b"still")], force=True)
        for start, end in zip((0, *FEEDBACK_STEPS), FEEDBACK_STEPS, strict=False):
            for (person, _), decision in zip(taught[start:end], decide(taught[start:end], 0), strict=True):
                engine.feedback(decision.decision_id, person)
            for name, gate in GATES.items():
                decisions = zip(tested, decide(tested, gate), strict=True)
                curves[name].append(
                    np.mean([(d.candidates[0].name != p, d.person.name != p) for (p, _), d in decisions], axis=0)
                )
    return curves, len(tested)


def one_thread():
    cv2.setNumThreads(1)
    threadpool_limits(1)
