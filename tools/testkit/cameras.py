"""Films of real faces in known places, and real servers on loopback that play them as cameras do."""

import getpass
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np
from paho.mqtt.client import Client as MqttClient
from paho.mqtt.enums import CallbackAPIVersion

from facequorum import vision
from facequorum.vision.video import Source
from tools.testkit.processes import Program, free_port, program

FPS = 15
PASSWORD = "s3cret-Pa55"


def film(path: Path, seconds: float, scene, size=(640, 480), turns: int = 0, noise: int = 0, fps=FPS) -> Path:
    """`scene(time)` gives (photo, x, y) for each face in view, the nearest last. `turns` lays the film on its side."""
    rng, photos = np.random.default_rng(0), {}
    room = cv2.resize(rng.integers(40, 70, (6, 8, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    grain = rng.integers(0, 2 * noise + 1, (7 if noise else 0, *room.shape[:2], 1), np.uint8)

    def frames():
        for index in range(round(seconds * fps)):
            canvas = room.copy()
            if noise:
                canvas += grain[index % len(grain)]
            for photo, x, y in scene(index / fps):
                if photo not in photos:
                    photos[photo] = cv2.resize(vision.load(photo).pixels, None, fx=1.5, fy=1.5)
                height, width = photos[photo].shape[:2]
                canvas[round(y) : round(y) + height, round(x) : round(x) + width] = photos[photo]
            yield np.ascontiguousarray(np.rot90(canvas, turns))

    return encode(path, frames(), fps)


def encode(path: Path, frames, fps=FPS) -> Path:
    """RGB frames of one size, as H.264."""
    options = {"preset": "ultrafast", "crf": "20", "g": str(max(round(fps), 1)), "bf": "0"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", Fraction(str(fps)), options)
        for index, pixels in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def rtsp_server(folder: Path, tls: Path | None = None) -> Program:
    """MediaMTX, with a password. Its `url` takes one publisher. Given a certificate, it also serves `tls_url`."""
    port, tls_port = free_port(), free_port()
    off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    encryption = tls and (
        f"rtspEncryption: optional\nrtspsAddress: 127.0.0.1:{tls_port}\n"
        f"rtspServerCert: {tls}\nrtspServerKey: {tls.with_suffix('.key')}\n"
    )
    (folder / "mediamtx.yml").write_text(
        f"{off}{encryption or ''}rtspTransports: [tcp]\nrtspAddress: 127.0.0.1:{port}\npaths:\n  door:\n"
        f"authInternalUsers:\n- user: viewer\n  pass: {PASSWORD}\n"
        "  permissions: [{action: publish}, {action: read}]\n"
    )
    server = Program(program("mediamtx"), folder / "mediamtx.yml", port=port)
    server.url = f"rtsp://viewer:{PASSWORD}@127.0.0.1:{port}/door"
    server.tls_url = f"rtsps://viewer:{PASSWORD}@127.0.0.1:{tls_port}/door"
    return server


def publisher(video: Path, url: str) -> Program:
    """Plays a video to an RTSP server, round and round, in real time."""
    options = ["-re", "-stream_loop", -1, "-i", video, "-an", "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
    return Program(program("ffmpeg"), "-loglevel", "quiet", *options, url)


def broker(folder: Path, tls: Path | None = None) -> Program:
    """Mosquitto. Given a certificate, it also serves `tls_url`."""
    port, tls_port = free_port(), free_port()
    encryption = tls and f"listener {tls_port} 127.0.0.1\ncertfile {tls}\nkeyfile {tls.with_suffix('.key')}\n"
    (folder / "mosquitto.conf").write_text(  # started by root, it would change to a user who cannot read the key
        f"user {getpass.getuser()}\n{encryption or ''}listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n"
    )
    server = Program(program("mosquitto"), "-c", folder / "mosquitto.conf", port=port)
    server.tls_url = f"mqtts://127.0.0.1:{tls_port}"
    return server


@contextmanager
def subscribed(port: int):
    """Gives a list that grows by the topic and text of each message that an MQTT broker passes on."""
    messages, ready = [], threading.Event()
    listener = MqttClient(CallbackAPIVersion.VERSION2)
    listener.on_connect = lambda *_: listener.subscribe("#")
    listener.on_subscribe = lambda *_: ready.set()
    listener.on_message = lambda _, __, message: messages.append((message.topic, message.payload.decode()))
    listener.connect("127.0.0.1", port)
    listener.loop_start()
    assert ready.wait(30)
    try:
        yield messages
    finally:
        listener.disconnect()


@contextmanager
def http_server(tls: Path | None = None, **methods):
    handler = type("Handler", (BaseHTTPRequestHandler,), methods | {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.handle_error = lambda *_: None  # clients that refuse the certificate hang up
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls, tls.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def mjpeg_camera(video: Path, fps: float = FPS, tls: Path | None = None):
    """Gives an HTTP camera's address, and an event. While that is set it shows the video's first frame."""
    pixels = next(Source(str(video)).frames()).picture().pixels[..., ::-1]
    pictures = [cv2.imencode(".jpg", pixels * shown)[1].tobytes() for shown in (False, True)]
    in_view, closed = threading.Event(), threading.Event()

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            while not closed.wait(1 / fps):
                jpeg = pictures[in_view.is_set()]
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                )

    with http_server(tls, do_GET=do_GET) as url:
        try:
            yield url, in_view
        finally:
            closed.set()


def certificate(path: Path, name: str, *extensions: str, authority: Path | None = None) -> Path:
    """A certificate as `openssl req` makes one by default, self-signed or not. Its key is beside it, in a .key file."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", path.with_suffix(".key")]
    signer = ["-CA", authority, "-CAkey", authority.with_suffix(".key")] if authority else []
    added = [word for extension in extensions for word in ("-addext", extension)]
    command = ["openssl", "req", "-x509", *key, *signer, *added, "-subj", f"/CN={name}", "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


def retimed(video: Path, path: Path, seconds) -> Path:
    """A copy of a film in which frame number n has the timestamp `seconds(n)`."""
    with av.open(str(video)) as source, av.open(str(path), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.pts = packet.dts = round(seconds(index) / packet.time_base)
            packet.stream = stream
            copy.mux(packet)
    return path


def ffmpeg(*arguments: object) -> None:
    subprocess.run([program("ffmpeg"), "-loglevel", "error", "-nostdin", *map(str, arguments)], check=True)


def damaged(video: Path, index: int) -> Path:
    """Overwrites one frame of an MP4 file, so that it cannot be decoded."""
    with av.open(str(video)) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][index]
    with video.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * size)
    return video
