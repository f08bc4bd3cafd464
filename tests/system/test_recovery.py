"""Processes die or hang, the disk fills, and nothing is lost."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from threadpoolctl import threadpool_limits

from facequorum.client import Client, FaceQuorumError, Unavailable
from facequorum.server.app.serve import Settings, serve
from facequorum.server.errors import ServiceError
from tools.testkit.browser import fetch
from tools.testkit.deployments import unit
from tools.testkit.processes import Server, all_ended, wait_for


def pids(client):
    return {expert.name: expert.replicas[0].pid for expert in client.status().experts if expert.replicas}


def test_killed_and_hung_experts_are_missed_and_come_back_with_the_gallery(client, enrolled, orl):
    photo, before = enrolled["s5"][4], pids(client)
    os.kill(before["fisherface"], signal.SIGKILL)
    for name in ("mlp", "svm"):
        os.kill(before[name], signal.SIGSTOP)
    (face,) = client.identify(photo, all_votes=True)
    assert (face.name, {"mlp", "svm"} <= set(face.missing_experts)) == ("s5", True)
    assert {"mlp", "svm"}.isdisjoint(pids(client))  # so no later call waits for them
    client.enroll("Late", orl["s40"][:3])
    client.forget("s6")
    with suppress(ProcessLookupError):  # on a slow machine, it has been taken for hung by now
        os.kill(before["mlp"], signal.SIGCONT)
    after = wait_for(lambda: (now := pids(client)).keys() == before.keys() and now)
    assert {"fisherface", "svm"} <= {name for name in before if after[name] != before[name]}
    wait_for(lambda: not psutil.pid_exists(before["svm"]))
    votes = client.identify(orl["s40"][0], all_votes=True)[0].votes
    assert {expert: vote.name for expert, vote in votes.items()} == dict.fromkeys(before, "Late")
    assert "s6" not in [vote.name for vote in client.identify(enrolled["s6"][0], all_votes=True)[0].votes.values()]


def test_without_a_quorum_nobody_is_named(client, enrolled):
    before = pids(client)
    doomed = [psutil.Process(pid) for pid in list(before.values())[: (len(before) + 1) // 2]]
    for process in doomed:
        process.kill()
    (face,) = client.identify(enrolled["s5"][0], all_votes=True)
    assert (face.name, face.reason, len(face.missing_experts)) == (None, "no_quorum", len(doomed))
    assert not client.status().ready
    wait_for(lambda: pids(client).keys() == before.keys())
    assert client.identify(enrolled["s5"][0])[0].name == "s5"


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(server, client, enrolled, orl):
    process, before = psutil.Process(server.process.pid), client.people()
    client.set_consent("s6", expires=(expiry := time.time() + 3))
    limits, before = process.rlimit(psutil.RLIMIT_FSIZE), [person for person in before if person.name != "s6"]
    process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))  # every write to a file now fails
    try:
        for change in (lambda: client.enroll("Late", orl["s40"][0]), lambda: client.forget("s5")):
            with pytest.raises(FaceQuorumError, match=r"nothing was changed: .*disk") as caught:
                change()
            assert caught.value.code == "STORAGE"
        wait_for(lambda: time.time() > expiry)  # s6 cannot be erased, but only s6 is no longer named
        assert client.identify(enrolled["s6"][0])[0].name is None
        (face,) = client.identify(enrolled["s5"][4], camera="full")
        assert (face.name, client.people()) == ("s5", before)
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert client.enroll("Late", orl["s40"][0])[0].error is None
    assert client.feedback(face.decision_id, "s5")


def test_a_server_that_may_not_start_says_why(server, tmp_path, background, no_models, monkeypatch):
    monkeypatch.delenv("RAY_USE_TLS", raising=False)
    refused = server.run("serve", "--listen", "127.0.0.1:0")
    assert (refused.returncode, "Another server" in refused.stderr) == (2, True)
    tmp_path.chmod(0o755)
    for cause, settings in {
        "Cannot listen": {"listen": server.address},
        "tokens would cross": {"listen": "0.0.0.0:0"},
        "HOST:PORT": {"listen": "nonsense"},
        "Cannot serve the metrics": {"monitor_listen": server.address},
        "LEAST": {"replicas": "3:2"},
        "no expert 'nobody'": {"replicas": "nobody=2"},
        "postgresql://USER": {"database": "mysql://secret"},
        "Ray's network unencrypted": {"ray": "auto"},
        "node-secrets": {"ray": server.address, "ray_secrets": no_models},
    }.items():
        usual = {"data": tmp_path, "listen": "127.0.0.1:0", "tokens": [], "background": background, "models": no_models}
        with threadpool_limits(), pytest.raises(ServiceError, match=cause):
            serve(Settings(**usual | settings), print)
    assert tmp_path.stat().st_mode & 0o077 == 0


def test_the_systemd_units_server_through_tls_kill_9_mutual_tls_and_a_drain(tmp_path, no_models, orl, json_lines):
    launch = unit("facequorum").here(tmp_path, tmp_path, FACEQUORUM_MODELS=str(no_models))
    server = Server(tmp_path, arguments=launch.arguments, **launch.environment)
    assert server.run("certs", tmp_path / "tls", "--host", "door.example").returncode == 0
    assert "door.example" in server.run("certs", tmp_path / "tls", "--device", "pi").stdout
    assert server.run("certs", tmp_path / "other", "--device", "pi").returncode == 0
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "tls").rglob("*.key")} == {0}
    (only_ca := tmp_path / "only-ca").mkdir()
    for folder in (only_ca, foreign := tmp_path / "other/devices/pi"):
        shutil.copy(tmp_path / "tls/ca.pem", folder)

    def reaches(tls):
        with Client(server.address, token, data=tmp_path / "nowhere", tls=tls) as device:
            try:
                return device.status().ready
            except Unavailable:
                return False

    def monitor(path):
        return fetch(f"http://{server.env['FACEQUORUM_MONITOR_LISTEN']}{path}")

    folders = [None, tmp_path / "other", only_ca, foreign, tmp_path / "tls/devices/pi"]
    with server:
        token = json_lines(server.run("keys", "add", "pi", "--json"))[0]["token"]
        assert [reaches(tls) for tls in folders] == [False, False, True, True, True]
        family = server.family()
        with server.client() as client:
            client.enroll("Ana", orl["s5"][:3])
        server.kill()
        wait_for(lambda: all_ended(family), 30)

        with server.start("--mutual-tls", "--expert-deadline", 60).client() as client, ThreadPoolExecutor(1) as pool:
            assert [reaches(tls) for tls in folders] == [False, False, False, False, True]
            assert [key.name for key in client.list_keys()] == ["pi"]
            assert client.identify(orl["s5"][1])[0].name == "Ana"
            family, slow = server.family(), psutil.Process(pids(client)["egm"])
            slow.suspend()
            in_hand = pool.submit(client.enroll, "Ben", orl["s40"][0])
            wait_for(lambda: b'facequorum_expert_queue{expert="egm"} 1' in monitor("/metrics")[2])
            server.process.terminate()
            wait_for(lambda: monitor("/readyz")[0] == 503 and not reaches(folders[-1]))
            assert monitor("/healthz")[0] == 200
            slow.resume()
            assert in_hand.result()[0].error is None
        assert server.process.wait(60) == 0
        wait_for(lambda: all_ended(family), 10)
