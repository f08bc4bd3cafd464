"""Gather what convnet.py needs into one file: aligned colour faces, their people, the teacher, and the head model.

    python pack_faces.py faces.npz --photos lfw/train bfw/train cfp/train london --cropped yale_b/train --models FOLDER

The people whom `background train` holds out, to fit the gating network on, are left out.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from convnet import PLACING, SIDE

from facequorum import vision
from facequorum.experts import Background
from facequorum.server.models.manifest import read_folder
from facequorum.server.training.corpus import MAX_PHOTOS, is_held_out
from facequorum.vision.folders import people_in
from facequorum.vision.geometry import warp


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    for name in ("--photos", "--cropped"):
        parser.add_argument(name, type=Path, nargs="+", required=True)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--held-out", action="store_true", help="pack only the people who are otherwise left out")
    args = parser.parse_args()
    models = read_folder(args.models)
    detector, rows = vision.open_detector(models.detector), []
    albums = [(folder, *album) for folder in args.photos + args.cropped for album in people_in(folder).items()]
    for person, (folder, name, paths) in enumerate(albums):
        tight = folder in args.cropped
        for path in paths[:MAX_PHOTOS] if name and is_held_out(name) == args.held_out else []:
            for face in vision.find_faces(picture := vision.load(path), detector, tight)[:1]:
                wide = warp(picture.pixels, face.to_crop.then(PLACING), SIDE)
                file = cv2.imencode(".jpg", wide[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
                label = f"{'/'.join(folder.parts[-2:])}/{name}/{path.name}"
                rows.append((file, PLACING(vision.assess(face.crop).landmarks), person, tight, label))
    files, *columns = zip(*rows, strict=True)
    ends = np.cumsum([len(file) for file in files])
    extras = {**Background.load().sections["head"], **models.embedder.arrays()}
    labels = dict(zip(("points", "people", "tight", "paths"), columns, strict=True))
    np.savez(args.output, files=np.concatenate(files), ends=ends, **labels, **extras)


if __name__ == "__main__":
    main()
