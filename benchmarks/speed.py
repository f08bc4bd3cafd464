"""Time each interface beside the OpenCV loop, on the same photos and cores, and rewrite docs/performance.md."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import grpc
import numpy as np
import peers
import psutil
from harness import SHARED, Server
from pages import publish
from PIL import Image

from facequorum.server.evaluation import read_protocols
from facequorum.v1 import face_pb2, recognition_pb2, recognition_pb2_grpc

SIZES = {"250 x 250": ((250, 250), 400), "640 x 480": ((640, 480), 300), "12 megapixels": ((4000, 3000), 40)}


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def framed(photos, size, folder):
    """Each photo, enlarged to the height of a picture of this size."""
    folder.mkdir()
    for index, photo in enumerate(photos):
        picture = Image.new("RGB", size, "grey")
        picture.paste(Image.open(photo).resize((size[1],) * 2), ((size[0] - size[1]) // 2, 0))
        picture.save(folder / f"{index}.jpg", quality=90)
    return sorted(folder.iterdir())


def opencv_loop(paths):
    """Seconds for each photo. A large one is decoded at a quarter of its size."""
    peer, gallery = peers.OpenCv(SHARED / "models"), np.ones((350, 128), np.float32)

    def identify(path):
        flags = cv2.IMREAD_REDUCED_COLOR_4 if Image.open(path).width > 2000 else cv2.IMREAD_COLOR
        features = peer.describe(cv2.imread(str(path), flags)[..., ::-1])
        return features is None or (gallery @ features).argmax()

    return [timed(identify, path) for path in paths]


def opencv_on_both_cores(paths):
    cv2.setNumThreads(1)
    with ThreadPoolExecutor(2) as pool:
        return len(paths) / timed(lambda: list(pool.map(opencv_loop, [paths[::2], paths[1::2]])))


def latency(seconds):
    return f"{np.median(seconds) * 1e3:.0f} ms, {np.quantile(seconds, 0.99) * 1e3:.0f} ms"


def main(folder):
    (protocol,) = read_protocols(SHARED / "data/lfw-1.csv")
    probes = [row.path for row in protocol if row.role != "enroll"][::4]
    for row in (row for row in protocol if row.role == "enroll"):
        (folder / "people" / row.person).mkdir(parents=True)
        (folder / "people" / row.person / row.path.name).symlink_to(row.path)
    server = Server(folder, "--models", SHARED / "models")
    rows = [["Server ready", f"{timed(server.start):.1f} s", ""]]
    try:
        rows.append(["`--help`", f"{timed(server.run, '--help'):.2f} s", ""])
        rows.append(
            ["`enroll`, 350 people: photos a second", f"{350 / timed(server.run, 'enroll', folder / 'people'):.0f}", ""]
        )
        rows.append(
            [
                "The first `identify` after that, which holds the trial",
                f"{timed(server.run, 'identify', probes[0]):.1f} s",
                "",
            ]
        )
        pictures = {}
        for name, (size, count) in SIZES.items():
            pictures[name] = framed(probes[:count], size, folder / name)
            ours = count / timed(server.run, "identify", folder / name, "--json")
            rows.append(
                [f"`identify`, {name}: photos a second", f"{ours:.0f}", f"{opencv_on_both_cores(pictures[name]):.0f}"]
            )
        photos = pictures["640 x 480"][:200]
        cv2.setNumThreads(2)
        theirs = latency(opencv_loop(photos))
        with server.client() as client, grpc.insecure_channel(server.address) as channel:
            rows.append(
                [
                    "SDK, 640 x 480: median, 99th percentile",
                    latency([timed(client.identify, p) for p in photos]),
                    theirs,
                ]
            )
            stub, metadata = (
                recognition_pb2_grpc.RecognitionServiceStub(channel),
                [("authorization", f"Bearer {server.token}")],
            )

            def decide(photo):
                query = recognition_pb2.Query(photo=face_pb2.Photo(data=photo.read_bytes()))
                stub.Decide(recognition_pb2.DecideRequest(query=query), metadata=metadata)

            rows.append(["gRPC `Decide`, the same", latency([timed(decide, photo) for photo in photos]), theirs])
        family = [process := psutil.Process(server.process.pid), *process.children(recursive=True)]
        before = sum(sum(p.cpu_times()[:2]) for p in family)
        time.sleep(10)
        idle = (sum(sum(p.cpu_times()[:2]) for p in family) - before) / 10
        memory = sum(p.memory_full_info().pss for p in family)
        rows.append(["Server and Ray: memory, and share of a core when idle", f"{memory / 1e9:.1f} GB, {idle:.0%}", ""])
    finally:
        server.stop()
    publish("performance.md", "speed", ["What", "FaceQuorum", "OpenCV loop"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
