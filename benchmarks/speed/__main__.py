"""Time FaceQuorum and its rivals on the same pictures and cores, and rewrite docs/reference/performance.md."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.meters import cpu_seconds, timed
from benchmarks.report import publish
from benchmarks.speed import sizing
from facequorum.server.evaluation import read_protocols
from facequorum.vision.video import Source
from tools.testkit.datasets import SHARED, sface_folder
from tools.testkit.processes import Server

SIZES = {"250 x 250": ((250, 250), 1814), "640 x 480": ((640, 480), 900), "12 megapixels": ((4000, 3000), 160)}
VIDEOS = {"640 x 480": (640, 480), "1080p": (1920, 1080)}
SLOW_SHARE = 25
"""face_recognition and LBPH are timed on one in this many of the photos."""
TITLES = {"OpenCv": "OpenCV", "FaceRecognition": "face_recognition", "Lbph": "LBPH"}


def framed(rows, size, folder):
    """Each photo, enlarged to the height of a picture of this size. Gives each new file's row."""
    folder.mkdir()
    for index, row in enumerate(rows):
        picture = np.full((*size[::-1], 3), 128, np.uint8)
        picture[:, (size[0] - size[1]) // 2 :][:, : size[1]] = cv2.resize(cv2.imread(str(row.path)), (size[1],) * 2)
        cv2.imwrite(str(folder / f"{index:04}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 90])
    return dict(zip(map(str, sorted(folder.iterdir())), rows, strict=True))


def filmed(size, path):
    """Real clips one after another, so that someone is always in view."""
    clips = [row.path for row in read_protocols(SHARED / "data/signers-video.csv")[0] if row.role == "probe"][::2]
    fit = (
        f"scale={size[0]}:{size[1]}:force_original_aspect_ratio=decrease,pad={size[0]}:{size[1]}:-1:-1,setsar=1,fps=30"
    )
    graph = "".join(f"[{i}:v]{fit}[v{i}];" for i in range(len(clips))) + "".join(f"[v{i}]" for i in range(len(clips)))
    inputs = [part for clip in clips for part in ("-i", clip)]
    command = [
        "ffmpeg",
        "-v",
        "error",
        *inputs,
        "-filter_complex",
        f"{graph}concat={len(clips)}",
        "-preset",
        "veryfast",
    ]
    subprocess.run([*command, path], check=True)
    pictures, count = [], 0
    for count, frame in enumerate(Source(str(path)).frames(), 1):
        if count % 200 == 50:
            Image.fromarray(frame.picture().pixels).save(picture := f"{path}.{count}.bmp")
            pictures.append(picture)
    return {"video": str(path), "frames": pictures, "count": count}


def rival(peer, python, gallery, photos, videos):
    step = 1 if peer == "OpenCv" else SLOW_SHARE
    job = {"peer": peer, "models": str(sface_folder()), "gallery": gallery, "videos": videos}
    job["folders"] = {name: list(rows)[::step] for name, rows in photos.items()}
    job["single"] = list(photos["640 x 480"])[:300:step]
    script = Path(__file__).parents[1] / "rivals/peer_speed.py"
    result = json.loads(
        subprocess.run([python, script], input=json.dumps(job), text=True, stdout=subprocess.PIPE, check=True).stdout
    )
    for name, paths in job["folders"].items():
        result[name]["rank1"] = rank1(dict(zip(paths, result[name]["names"], strict=True)), photos[name])
    return result


def rank1(names, rows):
    return np.mean([name == rows[path].person for path, name in names.items() if rows[path].role == "probe"])


def ours(server, photos, videos):
    result = {"videos": {}}
    for name, rows in photos.items():
        seconds, done = timed(server.run, "identify", Path(next(iter(rows))).parent, "--json")
        best = {
            line["source"]: next((face["candidates"][0]["name"] for face in line["faces"]), None)
            for line in map(json.loads, done.stdout.splitlines())
        }
        result[name] = {"rate": len(rows) / seconds, "rank1": rank1(best, rows)}
    with server.client() as client:
        client.identify(next(iter(photos["640 x 480"])))
        result["seconds"] = [timed(client.identify, path)[0] for path in list(photos["640 x 480"])[:300]]
        for name, video in videos.items():
            before = sum(cpu_seconds(server).values())
            list(client.watch(video["video"]))
            result["videos"][name] = video["count"] / (sum(cpu_seconds(server).values()) - before)
    return result


def compare(own, rivals, decoding):
    """Rows that set our figures beside the rivals', with the ratio to the faster one."""
    rows = []

    def add(what, figures, notes=("",) * 3, ratio=None):
        cells = [f"{figure:,.{figure < 20:d}f}{note}" for figure, note in zip(figures, notes, strict=False)]
        rows.append([what, *cells, f"{ratio or figures[0] / max(figures[1:]):.1f}"])

    for name in SIZES:
        found = [result[name] for result in (own, *rivals)]
        add(f"`identify`, {name}: photos a second", [f["rate"] for f in found], [f" ({f['rank1']:.1%})" for f in found])
    for name, rate in own["videos"].items():
        work = [np.atleast_1d(result["videos"][name])[-1] for result in rivals]
        add(f"Video, {name}: frames a CPU-second", [rate, *(1 / (decoding[name] + each) for each in work)])
        add("The same, with rivals on every fifth frame", [rate, *(1 / (decoding[name] + each / 5) for each in work)])
    for what, share in (("median", 0.5), ("99th percentile", 0.99)):
        times = [1e3 * np.quantile(result["seconds"], share) for result in (own, *rivals)]
        add(f"One 640 x 480 photo through the SDK: {what}, ms", times, ratio=min(times[1:]) / times[0])
    return rows


def main(folder, rivals_python):
    (protocol,) = read_protocols(SHARED / "data/lfw-1.csv")
    probes = [row for row in protocol if row.role != "enroll"]
    probes = [probes[index] for index in np.random.default_rng(0).permutation(len(probes))]
    gallery = {row.person: str(row.path) for row in protocol if row.role == "enroll"}
    photos = {name: framed(probes[:count], size, folder / name) for name, (size, count) in SIZES.items()}
    videos = {name: filmed(size, folder / f"{name}.mp4") for name, size in VIDEOS.items()}
    rivals = {peer: rival(peer, rivals_python, gallery, photos, videos) for peer in TITLES}
    decoding = {name: seconds for name, (seconds, _) in rivals["OpenCv"]["videos"].items()}
    for table, models, against in [
        ("speed", sface_folder(), ["OpenCv", "FaceRecognition"]),
        ("no-models", folder, ["Lbph"]),
    ]:
        (home := folder / table).mkdir()
        with Server(home, "--models", models) as server:
            rows = sizing.enrol(server, gallery, home)
            own = ours(server, photos, videos)
            headers = ["What", "FaceQuorum", *map(TITLES.get, against), "Ratio"]
            publish(
                "reference/performance.md", table, headers, compare(own, [rivals[peer] for peer in against], decoding)
            )
            if table == "speed":
                rows += sizing.many_clients(server, list(photos["640 x 480"]))
                sizing.where_time_goes(server, folder / "250 x 250", len(photos["250 x 250"]))
        if table == "speed":
            rows += sizing.growth(
                server, list(photos["640 x 480"])[:200], [row.path for row in probes if row.role == "stranger"]
            )
            publish("reference/performance.md", "sizing", ["What", "Measured"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rivals_python", help="a Python that has face_recognition and OpenCV's contrib package")
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().rivals_python)
