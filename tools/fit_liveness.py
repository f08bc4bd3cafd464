"""Fits the limits of the liveness checks, and prints each beside the file that holds it.

    python -m tools.fit_liveness DATA

DATA holds `prints`, `lfw/train` and `london`. Of `prints`, only every other person is used, from the first. The
others are left for measuring.
"""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from facequorum import vision
from facequorum.common.scratch import scratch_folder
from facequorum.experts import Background, specs
from facequorum.server.engine import Engine
from facequorum.server.models.manifest import read_folder
from facequorum.server.recognition.requests import Policy
from facequorum.server.search.pool import LocalPool
from facequorum.vision.liveness.minifasnet import MiniFasNets, is_poorly_seen
from facequorum.vision.liveness.tracks import setting
from facequorum.vision.liveness.turns import measure_turn
from facequorum.vision.tracks import Tracker
from facequorum.vision.video import Source
from tools.testkit.datasets import sface_folder
from tools.testkit.embedders import SFACE, STANDIN, models_of
from tools.testkit.prints import held_up, london_turns, random_bend


def people(folder: Path, step: int = 2) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir())[::step]


def subjects(clip: Path, detector: vision.Detector) -> Iterator:
    """Each frame with its most prominent face, unless that is someone in the background."""
    tracker = Tracker(detector)
    for frame in Source(str(clip)).frames():
        if sightings := [each for each in tracker.update(frame) or () if each.face.size > 100]:
            yield frame.picture(), max(sightings, key=lambda each: each.face.prominence)


def fit_networks(data: Path, detector: vision.Detector) -> None:
    networks = MiniFasNets(read_folder(sface_folder(liveness=True)).liveness)
    clips = {clip: list(subjects(clip, detector)) for one in people(data / "prints") for clip in one.glob("*.mp4")}
    live, prints = (
        np.array([networks.log_odds(p, s.face) for clip in clips if kind in clip.name for p, s in clips[clip]])
        for kind in ("live", "print")
    )
    sharp, blurred = [], []
    for person in people(data / "lfw/train", 5):
        picture = vision.load(min(person.iterdir()))
        if (faces := vision.find_faces(picture, detector)) and not is_poorly_seen(picture, faces[0]):
            soft = vision.Picture(cv2.GaussianBlur(picture.pixels, (0, 0), faces[0].size / 35))
            sharp.append(networks.log_odds(picture, faces[0])[1])
            blurred.append(networks.log_odds(soft, faces[0])[1])
    print(f"Against a print, live frames score from {live[:, 0].min():.1f} up, prints up to {prints[:, 0].max():.1f}")
    # A print's spoof limit lies midway between the two. With no data on screens, theirs come from live faces alone.
    for_prints = (np.percentile(live[:, 0], 1) + np.percentile(prints[:, 0], 99)) / 2, np.percentile(live[:, 0], 2)
    for_screens = np.percentile(blurred, 2), np.percentile(sharp, 2)
    print("vision/liveness/minifasnet.py: LIMITS =", np.array([for_prints, for_screens], float).round(1).tolist())

    settings = {clip: np.array([setting(*each) for each in frames]) for clip, frames in clips.items()}
    pairs = [(a, b) for a in clips for b in clips if "live" in a.name and "print" in b.name and a.parent == b.parent]
    swapped = np.concatenate([(settings[a] @ settings[b].T).ravel() for a, b in pairs]).max()
    same = np.median([own[0] @ own[-1] for clip, own in settings.items() if "live" in clip.name])
    print(f"Surroundings typically correlate by {same:.2f} across a live clip, and up to {swapped:.2f} with a print's")
    print(f"vision/liveness/tracks.py: SAME_SETTING = {swapped + (same - swapped) / 4:.2f}")


def fit_challenge(data: Path, detector: vision.Detector) -> None:
    def portrait(source: vision.PictureSource) -> vision.Portrait | None:
        faces = vision.find_faces(vision.load(source), detector)
        return vision.assess(faces[0].crop, faces[0].size) if faces else None

    rng, heads, real, flat, bent = np.random.default_rng(0), [], [], [], []
    for person in people(data / "london", 1):
        heads.append(list(map(portrait, london_turns(person))))
        (frontal, *turned), photo = heads[-1], vision.load(london_turns(person)[0]).pixels
        real.append([measure_turn(frontal, face) for face in turned])
        for found, shape in ((flat, {}), (bent, random_bend(rng)), (bent, random_bend(rng))):
            yaw = rng.uniform(25, 60)
            if all(both := [portrait(held_up(photo, sign * yaw, **shape)) for sign in (1, -1)]):
                found.append([measure_turn(frontal, face) for face in both])
    real, flat, bent = (np.abs(each) for each in (real, flat, bent))
    degrees = (real[..., 0].min() + flat[..., 0].max()) / 2
    passing = bent[bent[..., 0].min(1) >= degrees, :, 1].max(1)
    print(f"Real turns from {real[..., 0].min():.0f} degrees up, tilted photos up to {flat[..., 0].max():.0f}")
    print(f"Real turns are flat up to {real[..., 1].max():.2f}, {len(passing)} bent photos from {passing.min():.2f} up")
    print(f"recognition/challenge.py: MIN_DEGREES = {degrees:.0f}")
    print(f"recognition/challenge.py: MAX_FLATNESS = {(real[..., 1].max() + passing.min()) / 2:.2f}")

    background, levels = Background.load(), []
    for kind in (SFACE, STANDIN, None):
        pool = LocalPool(specs(background, models_of(kind).embedder), background.population)
        with scratch_folder() as scratch, closing(Engine(Path(scratch, "db"), pool, background, Policy())) as engine:
            scores = engine.cross_scores([face for head in heads for face in head])
        weaker = np.minimum(scores[::3, 1::3], scores[::3, 2::3])
        own, others = weaker.diagonal(), weaker[~np.eye(len(heads), dtype=bool)]
        levels.append((np.percentile(own, 2) + np.percentile(others, 99.5)) / 2)
        print(f"With {kind}: the same person", np.percentile(own, [0, 2, 10, 50]).round(1), end=", ")
        print("others", np.percentile(others, [90, 99, 99.5, 100]).round(1))
    print(f"recognition/challenge.py: SAME_PERSON = {min(levels[:2]):.1f}, SAME_PERSON_UNAIDED = {levels[2]:.1f}")


def main(data: Path) -> None:
    detector = vision.open_detector(models_of(SFACE).detector)
    fit_networks(data, detector)
    fit_challenge(data, detector)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
