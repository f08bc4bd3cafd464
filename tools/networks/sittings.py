"""Make the views that finetune.py trains on, from the output of pack_faces.py. Needs torch beside facequorum.

    python sittings.py faces.npz convnet.onnx sittings.npz --shares 40 36 11 11 2

A sitting is five views of one person, real or morphed, and the teacher's embedding of that person. The teacher is the
slowest part, so it sees each real photo once and each morphed person once.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from convnet import CROP, SIDE, Studio, crop_of, morph, recipe, spoil

from facequorum.experts.descriptors import unit
from facequorum.experts.methods.convnet import WINDOW, window
from facequorum.vision.geometry import mirror
from facequorum.vision.runtime import open_session

VIEWS, LOOK_ALIKES, REAL_SHARE = 5, 40, 0.2


def outputs(network, windows):
    """What an ONNX network makes of these windows."""
    session = open_session(network)
    batches = np.array_split(windows.transpose(0, 3, 1, 2), len(windows) // 32 + 1)
    return np.concatenate([session.run(None, {"pixels": batch.astype(np.float32, order="C")})[0] for batch in batches])


class WideStudio(Studio):
    """Draws people from each folder by its share, and morphs them with people whom `network` finds alike."""

    def __init__(self, packed, network, shares):
        super().__init__(packed)
        for row in np.flatnonzero(self.yaws < 0):  # every rendered pose looks to the right
            self.pictures[row] = self.pictures[row][:, ::-1].copy()
            self.points[row] = mirror(self.points[row]) + SIDE - CROP
        self.yaws = np.abs(self.yaws)
        crops = [crop_of(*photo) for photo in zip(self.pictures, self.points, strict=True)]
        self.opinions = np.stack([self.teacher.embed(crop) for crop in crops])
        self.means = unit(np.stack([self.opinions[album].mean(0) for album in self.albums]))
        seen = unit(outputs(network, np.stack([window(crop) for crop in crops])))
        looks = unit(np.stack([seen[album].mean(0) for album in self.albums]))
        firsts = [album[0] for album in self.albums]
        likeness = looks @ looks.T - 2 * np.eye(len(looks)) - 2 * self.tight[firsts]
        self.look_alikes = np.argsort(-likeness)[:, :LOOK_ALIKES]
        names = [path.rsplit("/", 2)[0] for path in packed["paths"][firsts]]
        self.folders = np.array([list(dict.fromkeys(names)).index(name) for name in names])
        sizes = np.array([min(len(album), 5) for album in self.albums])  # several photos show what changes between days
        chances = np.array(shares)[self.folders] * sizes / np.bincount(self.folders, sizes)[self.folders]
        self.chances = chances / chances.sum()

    def nearest(self, person, yaw, rng):
        """One of the person's photos that is turned about this far."""
        album = self.albums[person]
        return album[np.argmin(np.abs(self.yaws[album] - yaw) + rng.normal(0, 12, len(album)))]

    def donor(self, person, rng):
        others = np.flatnonzero(self.folders == self.folders[person])
        return rng.choice(self.look_alikes[person] if rng.random() < 0.6 else others)

    def sitting(self, rng):
        person = rng.choice(len(self.albums), p=self.chances)
        album = self.albums[person]
        if self.tight[album[0]]:  # real side light
            photos = [(self.pictures[row], self.points[row]) for row in rng.choice(album, VIEWS)]
            return [spoil(crop_of(*photo), rng, 0.2) for photo in photos], self.means[person], person, True
        real = rng.random() < REAL_SHARE
        people = [person, *(self.donor(person, rng) for _ in range(0 if real else rng.integers(1, 3)))]
        masks, bend = recipe(rng, len(people) - 1, bent=not real)
        bases = [self.nearest(person, 0, rng), *np.resize(rng.permutation(album), 2)]
        rows = [[base, *(self.nearest(other, self.yaws[base], rng) for other in people[1:])] for base in bases]
        faces = [morph([(self.pictures[row], self.points[row]) for row in each], masks, bend) for each in rows]
        opinion = self.means[person]
        if not real:  # what the morph took from each photo is replaced by the mean of that person's photos
            opinion, parts = self.teacher.embed(crop_of(*faces[0])), self.opinions[rows[0]]
            weights = np.linalg.lstsq(parts.T, opinion, rcond=1e-3)[0]
            opinion = unit(opinion + weights @ (self.means[people] - parts))
        views = [spoil(crop_of(*face), rng, hardship) for face, hardship in zip(faces, (0.4, 0.2, 0.5), strict=True)]
        second = faces[1] if self.yaws[bases[1]] < 35 else faces[0]
        views += [spoil(self.turn(*face, rng), rng, 0.6) for face in (faces[0], second)]
        return views, opinion, person, real


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("faces", "network", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--shares", type=float, nargs="+", required=True, help="one for each folder that was packed")
    parser.add_argument("--people", type=int, default=14_000)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    studio = WideStudio(dict(np.load(args.faces)), args.network.read_bytes(), args.shares)
    rng, labels = np.random.default_rng(0), []
    views = np.empty((args.people, VIEWS, WINDOW, WINDOW, 3), np.uint8)
    for index in range(args.people):
        views[index], *label = studio.sitting(rng)
        labels.append(label)
        if index % 1000 == 0:
            print(f"{index} people", flush=True)
    opinions, people, real = map(np.array, zip(*labels, strict=True))
    np.savez(args.output, views=views, opinions=opinions, people=people, real=real, folders=studio.folders[people])


if __name__ == "__main__":
    main()
