"""Models folders, and downloads from a stand-in for the hub on loopback."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from facequorum.experts import Embedding
from facequorum.server.errors import ServiceError
from facequorum.server.models.hub import HubFile, pull_liveness
from facequorum.server.models.manifest import read_folder, read_manifest

FILES = {"/maker/detector/resolve/main/d.onnx": b"a detector", "/maker/embedder/resolve/main/e.onnx": b"an embedder"}
PULL = f"""
import logging, sys, pathlib
from facequorum.server.models import download
from facequorum.server.models.hub import HubFile, pull
logging.basicConfig(level="INFO")
for setting in sys.argv[2:]:
    name, value = setting.split("=")
    assert hasattr(download, name)
    setattr(download, name, float(value))
detector, embedder = {[hashlib.sha256(content).hexdigest() for content in FILES.values()]}
files = HubFile("maker/detector", "d.onnx", detector), HubFile("maker/embedder", "e.onnx", embedder)
pull(pathlib.Path(sys.argv[1]), files)
"""
MANIFEST = '[embedder]\nfile = "e.onnx"\nmean = 127.5\nscale = 0.0078125\nimpostor_cosine = 0.4\n'


@pytest.fixture
def hub(tmp_path):
    served = dict(FILES)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            """Like the hub, it redirects to where the file is kept. What is served is bytes, or a misbehaviour."""
            if not self.path.startswith("/store/"):
                return self.begin(302, 0, Location=f"/store{self.path}")
            if callable(content := served.get(self.path.removeprefix("/store"), b"")):
                with suppress(OSError):
                    content(self)
                return
            self.begin(200 if content else 404, len(content))
            self.wfile.write(content)

        def begin(self, status, size, **headers):
            self.send_response(status)
            for name, value in {"Content-Length": str(size), **headers}.items():
                self.send_header(name, value)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        command = [sys.executable, "-c", PULL, tmp_path / "models"]

        def pull(*settings, **variables):
            return subprocess.run([*command, *settings], env=env | variables, capture_output=True, text=True)

        yield served, pull
        server.shutdown()


def test_pull_makes_a_models_folder(hub, tmp_path):
    assert hub[1]().returncode == 0
    assert (tmp_path / "models/e.onnx").read_bytes() == b"an embedder"
    assert 'file = "d.onnx"' in (tmp_path / "models/models.toml").read_text()


@pytest.mark.parametrize(("content", "cause"), [(b"tampered", "checksum"), (b"", "did not supply")])
def test_a_bad_download_is_never_used_and_can_be_repeated(hub, tmp_path, content, cause):
    served, pull = hub
    served["/maker/embedder/resolve/main/e.onnx"] = content
    assert cause in pull().stderr.splitlines()[-1]
    assert not (tmp_path / "models/models.toml").exists()
    served |= FILES
    assert pull().returncode == 0


def silent(request):
    request.rfile.read()


def stalling(request):
    request.begin(200, 39_000_000)
    request.wfile.write(bytes(600_000))
    silent(request)


def trickling(request):
    request.begin(200, 39_000_000)
    while True:
        request.wfile.write(b"x")
        time.sleep(0.02)


def cut_short(request):
    request.begin(200, 39_000_000)


@pytest.mark.parametrize(
    ("misbehaviour", "limit", "cause", "progress"),
    [
        (silent, "ANSWER_SECONDS=2", "no answer", "0.0 MB"),
        (stalling, "STALL_SECONDS=2", "stalled|ReadTimeout", "0.6 of 39.0 MB"),
        (trickling, "STALL_SECONDS=2", "stalled", "0.0 of 39.0 MB"),
        (trickling, "DEADLINE_SECONDS=2", "not finished", "0.0 of 39.0 MB"),
        (stalling, "MAX_BYTES=1000", "too large", None),
        (cut_short, "STALL_SECONDS=30", "RemoteProtocolError", None),
    ],
)
def test_a_download_that_would_never_end_is_given_up(hub, tmp_path, misbehaviour, limit, cause, progress):
    served, pull = hub
    served["/maker/embedder/resolve/main/e.onnx"] = misbehaviour
    log = pull(limit, "REPORT_SECONDS=0.1").stderr
    assert re.search(f"ServiceError: The hub did not supply maker/embedder .*({cause})", log.splitlines()[-1])
    assert not progress or f"Downloading e.onnx: {progress}" in log
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["d.onnx"]


def test_offline_mode_and_an_unwritable_folder_are_clear_errors(hub, tmp_path):
    assert "did not supply maker/detector (OfflineModeIsEnabled)" in hub[1](HF_HUB_OFFLINE="1").stderr
    (tmp_path / "models").touch()
    assert "ServiceError: Cannot keep the models" in hub[1]().stderr


def test_an_earlier_folder_gains_the_liveness_networks_once_unless_it_has_its_own(tmp_path):
    """The files are in place, as after a download that was cut off before the manifest was written."""
    files = {HubFile("maker/liveness", name, hashlib.sha256(b"net").hexdigest()): 2.0 for name in ("a.onnx", "b.onnx")}
    for file in files:
        (tmp_path / file.name).write_bytes(b"net")
    for own, expected in [("", ["a.onnx", "b.onnx"]), ('[[liveness]]\nfile = "own.onnx"\ncontext = 3', ["own.onnx"])]:
        (tmp_path / "models.toml").write_text(MANIFEST + own)
        for _ in range(2):
            pull_liveness(tmp_path, files)
        tables = read_manifest(tmp_path / "models.toml")
        assert ([table["file"] for table in tables["liveness"]], tables["embedder"]["mean"]) == (expected, 127.5)


def write_old_style_embedder(path):
    """As SFace's file is said to be: a batch fixed at 1, and weights listed among the inputs."""
    weights = numpy_helper.from_array(np.random.default_rng(0).normal(size=(3 * 112 * 112, 8)).astype("f"), "w")
    values = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in [("w", weights.dims), ("data", [1, 3, 112, 112]), ("out", [1, 8])]
    ]
    nodes = [helper.make_node("Flatten", ["data"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["out"])]
    graph = helper.make_graph(nodes, "old", values[:2], values[2:], [weights])
    onnx.save(helper.make_model(graph, ir_version=3, opset_imports=[helper.make_opsetid("", 8)]), path)
    return numpy_helper.to_array(weights)


def test_an_old_style_embedder_with_its_own_mean_and_scale(tmp_path, background):
    weights = write_old_style_embedder(tmp_path / "e.onnx")
    (tmp_path / "models.toml").write_text("\ufeff" + MANIFEST, newline="\r\n")
    expert, faces = Embedding(read_folder(tmp_path).embedder.arrays()), background.population.clear_faces[:3]
    expected = (faces[0].crop[8:120, 8:120].transpose(2, 0, 1).ravel() - 127.5) @ weights
    np.testing.assert_allclose(expert.embed(faces[0].crop), expected / np.linalg.norm(expected), atol=1e-4)
    assert expert.describe(faces).shape == (3, 8)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (MANIFEST + "treshold = 1\n", "unknown key 'treshold'"),
        (MANIFEST.replace("127.5", '"127.5"'), "needs 'mean', as a number"),
        (MANIFEST.replace("e.onnx", "absent.onnx"), "absent.onnx"),
        (MANIFEST.replace("e.onnx", "junk.onnx"), "Cannot use"),
        ('[detector]\nfile = "e.onnx"', "must be YuNet"),
        ('[[liveness]]\nfile = "e.onnx"\ncontext = 2.7', "must be a MiniFASNet"),
        ('[[liveness]]\nfile = "e.onnx"', "needs 'context'"),
        ('[liveness]\nfile = "e.onnx"\ncontext = 2.7', "the tables are"),
        ("[embedder", "line 1|end of document"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, manifest, cause):
    write_old_style_embedder(tmp_path / "e.onnx")
    (tmp_path / "models.toml").write_text(manifest)
    shutil.copy(tmp_path / "models.toml", tmp_path / "junk.onnx")
    with pytest.raises(ServiceError, match=cause):
        read_folder(tmp_path)
