"""The rivals, each used as its own documentation shows.

They live in an environment of their own, which has `face_recognition` and OpenCV's contrib package. So this file
imports nothing of ours, and runs there as a script: `python peers.py JOB.json FEATURES.npz`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image


def rgb(path):
    return np.array(Image.open(path).convert("RGB"))


class FaceRecognition:
    threshold = -0.6

    def __init__(self, models):
        """It brings its own networks, and ignores the models folder."""
        import face_recognition

        self._library = face_recognition

    def describe(self, pixels, cropped=False):
        """The features of the face nearest the centre, or None."""
        if max(pixels.shape) < 80:  # its detector needs larger faces
            pixels = np.array(Image.fromarray(pixels).resize((4 * pixels.shape[1], 4 * pixels.shape[0])))
        height, width = pixels.shape[:2]
        boxes = [(0, width, height, 0)] if cropped else self._library.face_locations(pixels)
        if not boxes:
            return None
        box = min(boxes, key=lambda b: np.hypot(b[0] + b[2] - height, b[1] + b[3] - width))
        return self._library.face_encodings(pixels, [box])[0]

    @staticmethod
    def compare(probes, gallery):
        return -np.array([np.linalg.norm(gallery - probe, axis=1) for probe in probes])


class OpenCv:
    """FaceDetectorYN and FaceRecognizerSF. It names at the cosine that OpenCV's tutorial gives for SFace."""

    threshold = 0.363

    def __init__(self, models):
        import cv2

        self._cv2 = cv2
        self._detector = cv2.FaceDetectorYN.create(
            str(models / "face_detection_yunet_2023mar.onnx"), "", (320, 320), 0.6
        )
        self._recogniser = cv2.FaceRecognizerSF.create(str(models / "sface.onnx"), "")

    def align(self, pixels, cropped):
        cv2, bgr = self._cv2, np.ascontiguousarray(pixels[..., ::-1])
        if cropped:  # to where such a crop lies in the ArcFace frame
            return cv2.copyMakeBorder(
                cv2.resize(bgr, (66, 75), interpolation=cv2.INTER_AREA), 33, 4, 23, 23, cv2.BORDER_REPLICATE
            )
        self._detector.setInputSize(bgr.shape[1::-1])
        if (faces := self._detector.detect(bgr)[1]) is None:
            return None
        face = min(faces, key=lambda f: np.linalg.norm(2 * f[:2] + f[2:4] - bgr.shape[1::-1]))
        return self._recogniser.alignCrop(bgr, face)

    def describe(self, pixels, cropped=False):
        crop = self.align(pixels, cropped)
        return None if crop is None else self._recogniser.feature(crop)[0].copy()

    @staticmethod
    def compare(probes, gallery):
        probes, gallery = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (probes, gallery))
        return probes @ gallery.T


class Lbph(OpenCv):
    """`cv2.face`'s LBPH on YuNet's crops. By default it rejects nobody."""

    threshold = -np.inf

    def describe(self, pixels, cropped=False):
        cv2 = self._cv2
        if (crop := self.align(pixels, cropped)) is None:
            return None
        crop = cv2.resize(pixels, (112, 128)) if cropped else crop[16:, 16:96]
        model = cv2.face.LBPHFaceRecognizer.create()
        model.train([cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)], np.zeros(1, int))
        return model.getHistograms()[0][0]

    @staticmethod
    def compare(probes, gallery):
        import cv2

        return -np.array([[cv2.compareHist(one, other, cv2.HISTCMP_CHISQR_ALT) for other in gallery] for one in probes])


def build(job):
    return globals()[job["peer"]](Path(job["models"]))


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    peer = build(job)
    found = {path: peer.describe(rgb(path), cropped) for path, cropped in job["is_cropped"].items()}
    described = {path: features for path, features in found.items() if features is not None}
    np.savez(sys.argv[2], paths=list(described), features=list(described.values()))
