"""Gather what train.py needs into one file: grey pictures, their labels, their other faces, and the head model.

python pack.py labels.npz album.npz --models FOLDER
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from facequorum.experts import Background
from facequorum.server.models.manifest import read_folder
from facequorum.vision import open_detector
from facequorum.vision.detectors import View
from facequorum.vision.geometry import FACE_CENTRE, alignment


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--models", type=Path, required=True, help="YuNet finds the people in the background")
    args = parser.parse_args()
    labels, detector = dict(np.load(args.labels)), open_detector(read_folder(args.models).detector)
    files, others = [], []
    for row, (path, points) in enumerate(zip(labels["paths"], labels["points"] @ np.array([1, 1j]), strict=True)):
        picture, to_crop = cv2.imread(path)[..., ::-1], alignment(points)
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        files.append(cv2.imencode(".webp", grey, [cv2.IMWRITE_WEBP_QUALITY, 85])[1])
        for guess in [] if labels["tight"][row] else View(len(picture)).search(detector, picture):
            if abs(to_crop(guess.to_crop.inverse()(FACE_CENTRE)) - FACE_CENTRE) > 40:
                others.append([row, *guess.to_crop, guess.least_odds < 0])
    np.savez(
        args.output,
        files=np.concatenate(files),
        ends=np.cumsum([len(file) for file in files]),
        points=labels["points"],
        tight=labels["tight"],
        others=np.array(others),
        **Background.load().sections["head"],
    )


if __name__ == "__main__":
    main()
