"""Processes die, and nothing is lost."""

import os
import signal

import psutil
import pytest
from harness import Server, wait_for


def pids(client):
    return {expert.name: expert.replicas[0].pid for expert in client.status().experts if expert.replicas}


def all_ended(processes):
    return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)


def test_killed_experts_come_back_with_the_gallery(client, enrolled, orl):
    photo, before = enrolled["s5"][4], pids(client)
    for name in ("fisherface", "egm"):
        os.kill(before[name], signal.SIGKILL)
    (face,) = client.identify(photo)
    assert (face.name, face.missing_experts) == ("s5", ["egm", "fisherface"])
    client.enroll("Late", orl["s40"][:3])
    client.forget("s6")
    wait_for(lambda: len(pids(client)) == 7)
    assert {vote.name for vote in client.identify(orl["s40"][0], all_votes=True)[0].votes.values()} == {"Late"}
    assert len(client.identify(photo, all_votes=True)[0].votes) == 7


def test_without_a_quorum_nobody_is_named(client, enrolled):
    for pid in list(pids(client).values())[:4]:
        os.kill(pid, signal.SIGKILL)
    (face,) = client.identify(enrolled["s5"][0])
    assert (face.name, face.reason, client.status().ready) == (None, "no_quorum", False)
    wait_for(lambda: len(pids(client)) == 7)
    assert client.identify(enrolled["s5"][0])[0].name == "s5"


def test_an_enrolment_survives_kill_9_and_no_process_lingers(tmp_path, no_models, orl):
    with Server(tmp_path, "--models", no_models) as server:
        family = psutil.Process(server.process.pid).children(recursive=True)
        with server.client() as client:
            client.enroll("Ana", orl["s5"][:3])
        server.process.kill()
        wait_for(lambda: all_ended(family), 30)
        with server.start().client() as client:
            assert client.identify(orl["s5"][1])[0].name == "Ana"
        family = psutil.Process(server.process.pid).children(recursive=True)
        assert server.stop() == 0
        wait_for(lambda: all_ended(family), 10)


@pytest.mark.parametrize(
    ("listen", "own_data", "cause"),
    [
        (None, True, "Cannot listen"),
        ("127.0.0.1:0", False, "Another server"),
        ("0.0.0.0:0", True, "unencrypted"),
        ("nonsense", True, "HOST:PORT"),
    ],
)
def test_a_server_that_may_not_start_says_why(server, tmp_path, listen, own_data, cause):
    refused = server.run("serve", "--listen", listen or server.address, "--data", tmp_path if own_data else server.data)
    assert (refused.returncode, cause in refused.stderr) == (2, True)
    assert server.run("status").returncode == 0
