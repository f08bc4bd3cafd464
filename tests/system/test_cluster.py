"""Two gateways on one PostgreSQL and a Ray of several nodes, all started by the commands in deploy/.

The tests share that cluster, and run in order: the last ones take it apart.
"""

import json
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from facequorum.client import AuthError, Client, InvalidInput, Unavailable
from facequorum.server.cluster.secrets import make_secrets
from tools.testkit import sleepy_expert
from tools.testkit.browser import fetch
from tools.testkit.deployments import compose, image, pod, stage, unit
from tools.testkit.processes import Daemon, Node, Postgres, Server, all_ended, free_port, wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, no_models, needs):
    if not Postgres.programs:
        needs("initdb")
    folder, head = tmp_path_factory.mktemp("cluster"), f"127.0.0.1:{free_port()}"
    common = sleepy_expert.install(folder) | {"FACEQUORUM_MODELS": str(no_models), "FACEQUORUM_EXPERT_DEADLINE": "30"}
    with ExitStack() as stack:

        def prepare(kind, name, launch, head=head, **variables):
            own = launch.here(folder / "etc", folder / name, head, **common, **variables)
            if kind is Server:
                return Server(folder / name, arguments=own.arguments, **own.environment)
            return kind(folder / name, *own.arguments, **own.environment)

        def begin(*arguments, **variables):
            daemon = prepare(*arguments, **variables)
            stack.callback(daemon.launch().kill)
            return daemon

        setup = [begin(Daemon, name, compose(name)) for name in ("node-secrets", "certs")]
        postgres = stack.enter_context(Postgres())
        assert [each.process.wait() for each in setup] == [0, 0]
        nodes = [begin(Node, "head", pod("head")), begin(Node, "worker", pod("worker"))]
        shared = {"FACEQUORUM_DATABASE": postgres.new_database(), "FACEQUORUM_TOKEN": "shared-admin-token"}
        scaling = {"FACEQUORUM_REPLICAS": "1,sleepy=1:2", "FACEQUORUM_SHRINK_AFTER": "2"}
        head_node, worker = (node.wait() for node in nodes)
        servers = [
            begin(Server, "one", pod("gateway"), **shared, **scaling),
            begin(Server, "two", compose("server"), **shared),
        ]
        one, two = (stack.enter_context(server.wait().client()) for server in servers)
        yield SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def people(cluster, orl):
    people = dict(list(orl.items())[:6])
    with ThreadPoolExecutor(2) as pool:  # through both gateways at once
        list(
            pool.map(lambda client, name: client.enroll(name, people[name][:3]), [cluster.one, cluster.two] * 3, people)
        )
    return people


def probe(daemon, path):
    return fetch(f"http://{daemon.env['FACEQUORUM_MONITOR_LISTEN']}{path}")


def replicas(client):
    return {expert.name: expert.replicas for expert in client.status().experts}


def pids(client):
    return {replica.pid for own in replicas(client).values() for replica in own}


def children(daemon):
    return {process.pid for process in daemon.family()}


def test_experts_run_on_the_worker_alone_behind_a_token_and_tls(cluster):
    assert pids(cluster.one) | pids(cluster.two) < children(cluster.worker)
    assert pids(cluster.one).isdisjoint(pids(cluster.two))
    for daemon in (cluster.head_node, cluster.worker, *cluster.servers):
        (raylet,) = (process.environ() for process in daemon.family() if process.name() == "raylet")
        assert [raylet[f"RAY_{name}"] for name in ("AUTH_MODE", "USE_TLS", "USAGE_STATS_ENABLED")] == [
            "token",
            "1",
            "0",
        ]
        assert not [process for process in daemon.family() if "dashboard.py" in " ".join(process.cmdline())]
        listening = [
            link for process in daemon.family() for link in process.net_connections() if link.status == "LISTEN"
        ]
        assert {link.laddr.ip.removeprefix("::ffff:") for link in listening} == {"127.0.0.1"}
        assert [probe(daemon, path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]


def test_a_node_with_another_token_or_authority_is_kept_out(cluster):
    shutil.copytree(cluster.folder / "etc/ray", cluster.folder / "token")
    (cluster.folder / "token/token").write_text("0" * 64)
    make_secrets(cluster.folder / "secrets")
    outsiders = {
        cause: cluster.begin(
            Node, f"outsider-{cause}", pod("worker"), FACEQUORUM_RAY_SECRETS=str(cluster.folder / cause)
        )
        for cause in ("token", "secrets")
    }
    for cause, node in outsiders.items():
        assert node.process.wait(120) == 2
        assert {"token": "token is missing or incorrect", "secrets": "does not use the secrets"}[
            cause
        ] in node.log.read_text()


def test_the_images_health_check_and_the_client_images_command(cluster):
    check = json.loads(stage("server")["HEALTHCHECK"][-1].partition("CMD ")[2])
    assert subprocess.run([sys.executable, *check[1:]], env=cluster.servers[1].env).returncode == 0
    where = {"FACEQUORUM_SERVER": cluster.servers[0].address, "FACEQUORUM_TOKEN": "shared-admin-token"}
    assert cluster.begin(Daemon, "client", image("client"), **where).process.wait() == 0


def test_each_gateway_answers_at_once_for_what_the_other_did(cluster, people, orl):
    one, two, photo = cluster.one, cluster.two, orl["s40"][0]

    def agree(photo):
        (ours,), (theirs,) = one.identify(photo), two.identify(photo)
        return (ours.name, ours.score) == (theirs.name, pytest.approx(theirs.score, abs=0.01))

    wait_for(lambda: agree(people["s5"][4]))
    assert all(agree(photos[4]) for photos in people.values())
    one.enroll("Late", orl["s40"][:3])
    (face,) = two.identify(photo)
    assert face.name == "Late"
    assert one.feedback(face.decision_id, "Late")
    two.rename("Late", "Later")
    with pytest.raises(InvalidInput, match="already named"):
        one.rename("s1", "Later")
    one.forget("Later")
    assert "Later" not in [candidate.name for candidate in two.identify(photo)[0].candidates]
    with Client(cluster.servers[1].address, one.add_key("door"), data=cluster.servers[1].data) as device:
        assert device.status().ready
        one.revoke_key("door")
        with pytest.raises(AuthError):
            device.status()


def test_without_the_database_a_gateway_is_live_but_not_ready(cluster, people):
    cluster.postgres.stop()
    try:
        with pytest.raises(Unavailable, match="database"):
            cluster.one.identify(people["s5"][0])
        wait_for(lambda: probe(cluster.servers[0], "/readyz")[0] == 503)
        assert probe(cluster.servers[0], "/healthz")[0] == 200
    finally:
        cluster.postgres.start()
    wait_for(lambda: cluster.one.status().ready)
    assert cluster.one.identify(people["s5"][0])[0].name == "s5"


def test_a_gateway_whose_own_ray_dies_exits_with_a_failure(cluster):
    family, actors = cluster.servers[1].family(), [psutil.Process(pid) for pid in pids(cluster.two)]
    next(process for process in family if process.name() == "raylet").kill()
    assert cluster.servers[1].process.wait(60) != 0
    wait_for(lambda: all_ended(family + actors))
    assert cluster.one.status().ready


def test_experts_spread_to_a_node_that_joins_and_outlive_one_that_dies(cluster, people):
    def named():
        (face,) = cluster.one.identify(people["s5"][0], all_votes=True)
        return face.name, face.missing_experts

    def moved():
        assert named() == ("s5", [])  # a replica serves until its successor is up
        return len(Counter(replica.node for own in replicas(cluster.one).values() for replica in own)) == 2

    second = cluster.begin(Node, "second", compose("worker")).wait()
    wait_for(moved)
    assert pids(cluster.one) & children(second)
    family = second.family()
    second.kill()
    wait_for(lambda: all_ended(family))
    wait_for(lambda: all(replicas(cluster.one).values()) and pids(cluster.one) < children(cluster.worker))
    assert named() == ("s5", [])


def test_an_expert_grows_and_shrinks_with_its_queue(cluster, people):
    def count():
        return len(replicas(cluster.one)["sleepy"])

    def ask_until_grown(_):
        wait_for(lambda: cluster.one.identify(people["s5"][0], all_votes=True) and count() == 2)

    (switch := Path(cluster.common["SLEEPY_SWITCH"])).touch()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask_until_grown, range(4)))
    switch.unlink()
    assert {len(own) for name, own in replicas(cluster.one).items() if name != "sleepy"} == {1}
    psutil.Process(replicas(cluster.one)["sleepy"][0].pid).kill()
    (face,) = cluster.one.identify(people["s5"][0], all_votes=True)
    assert (face.missing_experts, face.votes["sleepy"].name) == ([], "s5")  # from the new replica
    wait_for(lambda: count() == 2)
    wait_for(lambda: count() == 1)


def test_metrics_and_logs_hold_no_name_face_or_secret(cluster, people, orl):
    cluster.one.enroll("Unmistakable Name", orl["s40"][:2])
    cluster.one.identify(orl["s40"][0], camera="Unmistakable Camera", all_votes=True)
    cluster.one.forget("Unmistakable Name")
    metrics = probe(cluster.servers[0], "/metrics")[2].decode()
    values = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if line.startswith("facequorum_"))
    for name in ("seconds_count", "weight", "replicas"):
        assert float(values[f'facequorum_expert_{name}{{expert="fisherface"}}']) > 0
    assert 'facequorum_expert_queue{expert="sleepy"}' in values
    assert float(values['facequorum_expert_errors_total{expert="sleepy",kind="replaced"}']) >= 1
    assert (float(values["facequorum_people"]), float(values["facequorum_ready"])) == (len(people), 1)
    lines = [json.loads(line) for line in cluster.servers[0].log.read_text().splitlines()]
    assert "sleepy" in {line.get("expert") for line in lines}
    written = [metrics.encode(), *(server.log.read_bytes() for server in cluster.servers)]
    for daemon in (cluster.head_node, cluster.worker, cluster.servers[0]):
        (scratch,) = (process.cmdline()[-1] for process in daemon.family() if "reaper" in " ".join(process.cmdline()))
        written += [path.read_bytes() for path in Path(scratch).rglob("*") if path.is_file()]
    for secret in ("Unmistakable", "shared-admin-token", "hidden-word", "#code=", "\x89PNG"):
        assert not any(secret.encode("latin-1") in content for content in written)


def test_when_the_head_dies_everything_exits_with_a_failure(cluster):
    daemons = cluster.worker, cluster.servers[0]
    family = [process for daemon in (cluster.head_node, *daemons) for process in daemon.family()]
    cluster.head_node.kill()
    assert [daemon.process.wait(90) != 0 for daemon in daemons] == [True, True]
    wait_for(lambda: all_ended(family))


def test_composes_head_takes_systemds_node_and_both_stop_cleanly(cluster):
    address = f"127.0.0.1:{free_port()}"
    nodes = [
        cluster.begin(Node, "other-head", compose("head"), head=address),
        cluster.begin(Node, "other-node", unit("facequorum-node"), FACEQUORUM_JOIN=address),
    ]
    family = [process for node in nodes for process in node.wait().family()]
    assert [node.stop() for node in reversed(nodes)] == [0, 0]
    wait_for(lambda: all_ended(family))
