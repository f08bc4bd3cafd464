"""Label faces with MediaPipe Face Mesh, as training data for the landmark refiner.

    python label.py labels.npz --photos lfw/train --registered yale_b/train

Needs mediapipe==0.10.14, whose wheel holds the model, in an environment of its own.
"""

import argparse
from pathlib import Path

import cv2
import mediapipe
import numpy as np

# Face Mesh vertices in the order of facequorum.vision.geometry: left-right pairs, then the midline.
PAIRS = [(33, 263), (133, 362), (61, 291), (129, 358), (70, 300), (105, 334), (107, 336), (234, 454), (172, 397)]
MIDLINE = [1, 2, 168, 0, 17, 152]
VERTICES = [vertex for pair in PAIRS for vertex in pair] + MIDLINE
MIRRORED = [vertex for pair in PAIRS for vertex in pair[::-1]] + MIDLINE
PAD = 60


def central_face(mesh, rgb, vertices):
    found = mesh.process(np.ascontiguousarray(rgb)).multi_face_landmarks or []
    size = np.array(rgb.shape[1::-1])
    faces = [np.array([(face.landmark[v].x, face.landmark[v].y) for v in vertices]) * size for face in found]
    return min(faces, key=lambda points: np.linalg.norm(points.mean(0) - size / 2), default=None)


def label(mesh, path):
    """The mean of the labels on a picture and on its mirror image, or None where the two disagree."""
    rgb = cv2.copyMakeBorder(cv2.imread(str(path))[..., ::-1], PAD, PAD, PAD, PAD, cv2.BORDER_REPLICATE)
    plain, mirrored = central_face(mesh, rgb, VERTICES), central_face(mesh, rgb[:, ::-1], MIRRORED)
    if plain is None or mirrored is None:
        return None
    mirrored[:, 0] = rgb.shape[1] - mirrored[:, 0]
    if np.linalg.norm(plain - mirrored, axis=1).mean() > 0.08 * np.linalg.norm(plain[0] - plain[1]):
        return None
    return (plain + mirrored) / 2 - PAD - 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--photos", type=Path, required=True, help="a subfolder a person")
    parser.add_argument("--registered", type=Path, required=True, help="the same, each person's crops in register")
    args = parser.parse_args()
    mesh = mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True, max_num_faces=3, refine_landmarks=True)
    rows = [(path, label(mesh, path), False) for path in sorted(args.photos.glob("*/*"))]
    for person in sorted(args.registered.iterdir()):
        # The labeller fails in hard light, but crops in register share their landmarks.
        paths = sorted(person.iterdir())
        shared = np.median([points for path in paths if (points := label(mesh, path)) is not None], axis=0)
        rows += [(path, shared, True) for path in paths]
    paths, points, tight = zip(*(row for row in rows if row[1] is not None), strict=True)
    np.savez(args.output, paths=[str(path) for path in paths], points=points, tight=tight)
    print(f"labelled {len(paths)} of {len(rows)} pictures")


if __name__ == "__main__":
    main()
