"""Times one rival, which has both cores in its best way. It imports nothing of ours, so it runs in any environment.

Reads a job as JSON from standard input, and prints the result as JSON.
"""

import json
import multiprocessing
import os
import sys
import time
from itertools import islice

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import peers
from PIL import Image

CORES = 2


class Rival:
    def __init__(self, job, threads=1):
        self.is_dlib = job["peer"] == "FaceRecognition"
        self.peer = peers.build(job)
        if not self.is_dlib:
            import cv2

            self.cv2 = cv2
            cv2.setNumThreads(threads)
        self.names, self.gallery = [], None

    def read(self, path):
        """A large photo is decoded at a quarter of its size."""
        image = Image.open(path)
        if not self.is_dlib:
            flags = self.cv2.IMREAD_REDUCED_COLOR_4 if image.width > 2000 else self.cv2.IMREAD_COLOR
            return self.cv2.imread(path, flags)[..., ::-1]
        if image.width > 2000:
            image.draft(None, (image.width // 4, image.height // 4))
        return np.array(image.convert("RGB"))

    def describe(self, path):
        return self.peer.describe(self.read(path))

    def identify(self, pixels):
        features = self.peer.describe(pixels)
        return None if features is None else self.names[self.peer.compare(features[None], self.gallery).argmax()]


def _describe(path):
    return rival.describe(path)


def _identify(path):
    return rival.identify(rival.read(path))


def frames(job):
    """The CPU-seconds to decode one frame, and to identify the face in it. `face_recognition` has no decoder, so its
    frames come as pictures, and only the second figure is given."""
    if rival.is_dlib:
        pictures = [rival.read(path) for path in job["frames"]]
        start = time.process_time()
        for picture in pictures:
            rival.identify(picture)
        return (time.process_time() - start) / len(pictures)

    def decoded():
        video = rival.cv2.VideoCapture(job["video"], rival.cv2.CAP_FFMPEG, [rival.cv2.CAP_PROP_N_THREADS, 1])
        while (read := video.read())[0]:
            yield read[1][..., ::-1]

    start = time.process_time()
    count = sum(1 for _ in decoded())
    decoding, seconds = (time.process_time() - start) / count, []
    for frame in islice(decoded(), 0, None, max(count // 24, 1)):
        start = time.process_time()
        rival.identify(frame)
        seconds.append(time.process_time() - start)
    return decoding, float(np.mean(seconds))


if __name__ == "__main__":
    job, result = json.load(sys.stdin), {}
    rival, processes = Rival(job), multiprocessing.get_context("fork")
    with processes.Pool(CORES) as pool:
        described = zip(job["gallery"], pool.map(_describe, job["gallery"].values()), strict=True)
    rival.names, gallery = zip(*(pair for pair in described if pair[1] is not None), strict=True)
    rival.gallery = np.array(gallery)
    with processes.Pool(CORES) as pool:
        for name, paths in job["folders"].items():
            pool.map(_identify, paths[:CORES], 1)
            start = time.perf_counter()
            found = pool.map(_identify, paths, max(len(paths) // 50, 1))
            result[name] = {"rate": len(paths) / (time.perf_counter() - start), "names": found}
    result["videos"] = {name: frames(video) for name, video in job["videos"].items()}
    if not rival.is_dlib:
        rival.cv2.setNumThreads(CORES)
    result["seconds"] = []
    for path in job["single"]:
        start = time.perf_counter()
        _identify(path)
        result["seconds"].append(time.perf_counter() - start)
    json.dump(result, sys.stdout)
