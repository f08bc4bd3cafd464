"""A server whose first download fails, with a stand-in for the hub on loopback."""

import hashlib
import sys
import threading

from tools.testkit.cameras import http_server
from tools.testkit.datasets import sface_folder
from tools.testkit.processes import Server, wait_for

SERVE = """
from facequorum.cli import main
from facequorum.server.models import hub, provider
provider.MAX_RETRY_SECONDS = 2
v1se, v2, *others = (hub.HubFile("maker/networks", name, digest) for name, digest in {})
hub.pull.__defaults__, hub.pull_liveness.__defaults__ = (others,), ({{v2: 2.7, v1se: 4.0}},)
main()
"""


def test_the_networks_are_taken_into_use_when_the_hub_comes_back(tmp_path, shared, orl):
    files = {path.name: path.read_bytes() for path in sorted(sface_folder(liveness=True).glob("*.onnx"))}
    digests = [(name, hashlib.sha256(content).hexdigest()) for name, content in files.items()]
    is_up, has_liveness = threading.Event(), threading.Event()

    def do_GET(self):
        is_served = (has_liveness if "MiniFASNet" in self.path else is_up).is_set()
        self.send_response(200 if is_served else 503)
        self.end_headers()
        self.wfile.write(files[self.path.rpartition("/")[2]] if is_served else b"")

    with (
        http_server(do_GET=do_GET) as hub,
        Server(
            tmp_path,
            command=[sys.executable, "-c", SERVE.format(digests)],
            HF_ENDPOINT=hub,
            HF_HUB_OFFLINE="0",
            XDG_CACHE_HOME=str(tmp_path),
        ) as server,
        server.client() as client,
    ):
        for name in ("s1", "s5", "s6"):
            client.enroll(name, orl[name][:2])
        status = client.status()
        assert (status.ready, status.detector, "goes on trying" in status.notes[0]) == (True, "spotter", True)
        assert [expert.name for expert in status.experts if not expert.replicas] == ["embedding"]

        def has_embedder():
            (face,) = client.identify(orl["s5"][0])
            assert (face.name, face.missing_experts) == ("s5", [] if "embedding" in face.votes else ["embedding"])
            return "embedding" in face.votes

        assert not has_embedder()
        is_up.set()
        wait_for(has_embedder)
        status = client.status()
        assert (status.detector, status.liveness_checks) == ("yunet", [])
        assert "liveness network is missing" in status.notes[0]
        has_liveness.set()
        wait_for(lambda: client.status().notes == [])
        assert client.status().liveness_checks == ["minifasnet"]
        assert client.identify(orl["s5"][4])[0].votes["embedding"].name == "s5"
        client.enroll("Late", orl["s40"][0])
        assert client.identify(orl["s40"][1])[0].votes["embedding"].name == "Late"
