"""Films of real faces in known places, and real servers on loopback that play them as cameras do."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np

from facequorum import vision
from facequorum.vision.video import Source
from tools.testkit.processes import Program, free_port, program

FPS = 15
PASSWORD = "s3cret-Pa55"


def film(path: Path, seconds: float, scene, size=(640, 480), turns: int = 0, noise: int = 0) -> Path:
    """`scene(time)` gives (photo, x, y) for each face in view, the nearest last. `turns` lays the film on its side."""
    rng, photos = np.random.default_rng(0), {}
    room = cv2.resize(rng.integers(40, 70, (6, 8, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    grain = rng.integers(0, 2 * noise + 1, (7 if noise else 0, *room.shape[:2], 1), np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", FPS, {"preset": "ultrafast", "crf": "20", "g": str(FPS), "bf": "0"})
        stream.width, stream.height = size[::-1] if turns % 2 else size
        for index in range(round(seconds * FPS)):
            canvas = room.copy()
            if noise:
                canvas += grain[index % len(grain)]
            for photo, x, y in scene(index / FPS):
                if photo not in photos:
                    photos[photo] = cv2.resize(vision.load(photo).pixels, None, fx=1.5, fy=1.5)
                height, width = photos[photo].shape[:2]
                canvas[round(y) : round(y) + height, round(x) : round(x) + width] = photos[photo]
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(canvas, turns)), "rgb24"))
            )
        container.mux(stream.encode())
    return path


def rtsp_server(folder: Path) -> Program:
    """MediaMTX, with a password. Its `url` takes one publisher."""
    port = free_port()
    off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    (folder / "mediamtx.yml").write_text(
        f"{off}rtspTransports: [tcp]\nrtspAddress: 127.0.0.1:{port}\npaths:\n  door:\n"
        f"authInternalUsers:\n- user: viewer\n  pass: {PASSWORD}\n"
        "  permissions: [{action: publish}, {action: read}]\n"
    )
    server = Program(program("mediamtx"), folder / "mediamtx.yml", port=port)
    server.url = f"rtsp://viewer:{PASSWORD}@127.0.0.1:{port}/door"
    return server


def publisher(video: Path, url: str) -> Program:
    """Plays a video to an RTSP server, round and round, in real time."""
    options = ["-re", "-stream_loop", -1, "-i", video, "-an", "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
    return Program(program("ffmpeg"), "-loglevel", "quiet", *options, url)


def broker(folder: Path) -> Program:
    port = free_port()
    (folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n")
    return Program(program("mosquitto"), "-c", folder / "mosquitto.conf", port=port)


@contextmanager
def http_server(**methods):
    handler = type("Handler", (BaseHTTPRequestHandler,), methods | {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def mjpeg_camera(video: Path):
    """Gives an HTTP camera's address, and an event. While that is set it shows the video's first frame."""
    pixels = next(Source(str(video)).frames()).picture().pixels[..., ::-1]
    pictures = [cv2.imencode(".jpg", pixels * shown)[1].tobytes() for shown in (False, True)]
    in_view, closed = threading.Event(), threading.Event()

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            while not closed.wait(1 / FPS):
                jpeg = pictures[in_view.is_set()]
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                )

    with http_server(do_GET=do_GET) as url:
        try:
            yield url, in_view
        finally:
            closed.set()
