"""Compare files of the `convnet` expert on the people whom `pack_faces.py --held-out` packs.

    python measure_convnet.py held-out.npz old.onnx new.onnx

Every clear photo is compared with every other photo of its folder. Each figure is the percentage of one person's pairs
that score above the level that 1%, or 0.1%, of different people's pairs exceed. In BFW, those are of one group.
"""

import argparse
import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
from convnet import Studio, crop_of

from facequorum.experts.methods import convnet
from facequorum.vision import Portrait, degrade
from facequorum.vision.geometry import CROP
from facequorum.vision.head import blend
from facequorum.vision.pose import Pose

RATES = (0.01, 0.001)


def trials(packed):
    """By name: the enrolled crops, the probes, their people, and which pairs count."""
    studio, rng, found = Studio(packed), np.random.default_rng(0), {}
    crops = np.stack([crop_of(*photo) for photo in zip(studio.pictures, studio.points, strict=True)])
    folders = np.array([path.rsplit("/", 2)[0] for path in packed["paths"]])
    groups = np.array(["".join(re.findall(r"/(\w+)-n\d+/", path)) for path in packed["paths"]])

    def overhead(row):
        pose = Pose(float(np.copysign(rng.choice([0, 30, 60]), studio.yaws[row])), 36.0)
        seen = studio.head.render(studio.head.fit(studio.pictures[row], studio.points[row]), pose)
        return degrade.shrink(blend(np.full((CROP, CROP, 3), 110, np.uint8), seen.pixels, seen.cover), rng)

    changes = {
        "small": lambda row: degrade.shrink(crops[row], rng, 24),
        "blurred": lambda row: degrade.smear(degrade.shrink(crops[row], rng), rng),
        "overhead": overhead,
        "relit": lambda row: degrade.relight(crops[row], rng),
        "covered": lambda row: rng.choice([degrade.cover_eyes, degrade.cover_mouth])(crops[row], rng),
    }
    for folder in dict.fromkeys(folders):
        rows = np.flatnonzero(folders == folder)
        counted = (groups[rows, None] == groups[rows]) & (rows[:, None] != rows)
        profile = np.array(["profile" in path for path in packed["paths"][rows]])
        if profile.any():
            found[f"{folder} profile"] = crops[rows], crops[rows], studio.people[rows], ~profile[:, None] & profile
        found[folder] = crops[rows], crops[rows], studio.people[rows], counted & ~profile[:, None] & ~profile
        for name, change in changes.items() if folder == folders[0] else []:
            found[f"{folder} {name}"] = crops[rows], np.stack([*map(change, rows)]), studio.people[rows], counted
    return found


def true_accepts(scores, people, counted):
    """Each person weighs the same, however many photos they have."""
    same = people[:, None] == people
    owners = np.broadcast_to(people[:, None], same.shape)[same & counted]
    accepted = scores[same & counted, None] > np.quantile(scores[~same & counted], 1 - np.array(RATES))
    return 100 * np.array([accepted[owners == person].mean(0) for person in np.unique(owners)])


def describe(network, crops):
    with patch.object(convnet, "MODEL", network):
        expert = convnet.Convnet({})
    faces = [Portrait(crop, None, None, 1.0) for crop in crops]
    return np.concatenate([expert.describe(faces[at : at + 32]) for at in range(0, len(faces), 32)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path)
    parser.add_argument("networks", type=Path, nargs="+")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    for name, (enrolled, probes, people, counted) in trials(dict(np.load(args.faces))).items():
        results = [
            true_accepts(describe(network, enrolled) @ describe(network, probes).T, people, counted)
            for network in args.networks
        ]
        gains = results[-1] - results[0]
        low, high = np.quantile(rng.choice(gains, (1000, len(gains))).mean(1), [0.025, 0.975], axis=0)
        for column, rate in enumerate(RATES):
            figures = " ".join(f"{result[:, column].mean():5.1f}" for result in results)
            gain = f"the last gains {low[column]:.1f} to {high[column]:.1f} on the first"
            print(f"{name:22} {len(gains):3} people, at {rate:.1%}: {figures}, {gain}", flush=True)


if __name__ == "__main__":
    main()
