"""Print the margins by which noise and real faces fail or pass the test of `vision.noise`.

    python -m tools.noise_margin --photos lfw/train cfp/train --cropped yale_b/train bfw/train --models MODELS

Use training data only. Each set is also measured shrunk, blurred and darkened, as a poor camera would show it.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from facequorum import vision
from facequorum.server.models.manifest import read_folder
from facequorum.vision import faces, noise, refiner
from facequorum.vision.folders import pictures_in
from facequorum.vision.geometry import CROP, Similarity
from tools.testkit.noise import noise_picture


def searched(pixels, detector, cropped):
    """The margin of each place that the networks take for a face, whether or not it then counts as noise."""
    found = []
    with patch.object(faces, "is_noise", lambda *place: found.append(noise.margin(*place))):
        vision.find_faces(vision.load(pixels), detector, cropped)
    return found


def through_a_poor_camera(pixels, rng):
    scale = rng.uniform(50, 90) / max(pixels.shape)
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    dim = cv2.GaussianBlur(small, (0, 0), rng.uniform(0.3, 1)) * rng.uniform(0.3, 1)
    return (dim + rng.normal(0, rng.uniform(0, 6), (*dim.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def report(what, values):
    spread = np.percentile(values, [0, 1, 50, 99, 100]).round(1)
    print(f"{what}: {np.sum(np.array(values) >= 0)} of {len(values)} pass. Margins at 0, 1, 50, 99, 100%: {spread}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photos", type=Path, nargs="*", default=[])
    parser.add_argument("--cropped", type=Path, nargs="*", default=[])
    parser.add_argument("--models", type=Path, help="Search with this folder's YuNet, in place of the spotter.")
    parser.add_argument("--count", type=int, default=300, help="Pictures of each set. Noise gets ten times as many.")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    detector = vision.open_detector(read_folder(args.models).detector if args.models else b"")
    rng = np.random.default_rng(0)

    for what, cropped, size in (("noise", False, (320, 240)), ("noise, as cropped", True, (CROP, CROP))):
        pictures = (noise_picture(rng, *size) for _ in range(10 * args.count))
        report(what, [e for pixels in pictures for e in searched(pixels, detector, cropped)])
    crops = (noise_picture(rng, CROP, CROP) for _ in range(10 * args.count))
    in_crops = [noise.margin(crop, Similarity(1), refiner.read(crop), noise.ALIGNED_CROP) for crop in crops]
    report("noise, as an aligned crop", in_crops)

    for folder in (*args.photos, *args.cropped):
        paths = list(pictures_in(folder))
        clean = [vision.load(paths[index]).pixels for index in rng.permutation(len(paths))[: args.count]]
        for how, pictures in (("", clean), (", poor camera", [through_a_poor_camera(each, rng) for each in clean])):
            found = (searched(pixels, detector, folder in args.cropped) for pixels in pictures)
            report(f"{folder}{how}", [max(each) for each in found if each])


if __name__ == "__main__":
    main()
