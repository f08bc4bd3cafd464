"""Nothing leaves the machine: no connection, no DNS query and no telemetry file, from any process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tools.testkit.cameras import film
from tools.testkit.datasets import SHARED, sface_folder
from tools.testkit.isolation import PROGRAMS, UNSHARE, run_isolated

ORDINARY_USE = """
export FACEQUORUM_DATA=$PWD/data
facequorum serve --models "$MODELS" >&2 &
trap 'kill $!; wait $!' EXIT
until [ -s data/address ]; do kill -0 $!; sleep 0.2; done
facequorum enroll --name Ana $PHOTOS >&2
facequorum identify "$PROBE" --json
facequorum watch film.mp4 --json
"""
LEAKS = """
ip address add 192.0.2.1 dev lo
python - <<'END'
import contextlib, pathlib, socket

with socket.create_server(("192.0.2.1", 8443)):
    socket.create_connection(("192.0.2.1", 8443)).close()
socket.socket(type=socket.SOCK_DGRAM).sendto(b"event", ("192.0.2.1", 8125))
socket.socket().connect_ex(("127.0.0.1", 8080))
with contextlib.suppress(OSError):
    socket.gethostbyname("telemetry.invalid")
(pathlib.Path.home() / "device-id").touch()
END
"""
"""The namespace gives itself an address that is not a loopback one, and a child process uses it."""
AT_IMPORT = """
import importlib, os, sys

class Spy:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)

sys.meta_path.insert(0, Spy())
importlib.import_module(sys.argv[1])
import onnxruntime
"""


@pytest.fixture
def namespaces(needs):
    needs(*PROGRAMS)
    if not os.environ.get("CI") and subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("this system does not let users make namespaces")


@pytest.mark.usefixtures("namespaces")
def test_the_detector_sees_a_connection_a_datagram_a_look_up_and_a_file(tmp_path):
    seen = run_isolated(tmp_path, LEAKS)
    assert seen.outward == {("192.0.2.1", 8443), ("192.0.2.1", 8125), ("127.0.0.1", 53)}
    assert seen.files == {"device-id"}


@pytest.mark.timeout(900)
@pytest.mark.usefixtures("namespaces")
def test_a_server_and_its_clients_stay_on_loopback_and_leave_no_telemetry(tmp_path, orl, no_models):
    photos, models = orl["s5"], sface_folder() if SHARED.is_dir() else no_models
    film(tmp_path / "film.mp4", 2, lambda t: [(photos[4], 200, 150)])
    seen = run_isolated(tmp_path, ORDINARY_USE, MODELS=models, PHOTOS=" ".join(map(str, photos[:3])), PROBE=photos[4])
    identified, *events = map(json.loads, seen.output.splitlines())
    assert [identified["faces"][0]["name"], *(event["name"] for event in events)] == ["Ana"] * 3
    assert ("127.0.0.1", 50551) in seen.destinations
    left = {file for file in seen.files if not Path(file).match(".cache/facequorum/references/*.npz")}
    assert (seen.outward, left) == (set(), set())


@pytest.mark.parametrize(
    "module",
    [
        "facequorum.client.clients",
        "facequorum.experts.methods.embedding",
        "facequorum.experts.methods.quantising",
        "facequorum.server.cluster.actor",
    ],
)
def test_telemetry_is_off_before_onnx_runtime_loads(module):
    started = subprocess.run([sys.executable, "-c", AT_IMPORT, module], env={}, capture_output=True, text=True)
    assert started.stdout == "1\n"
