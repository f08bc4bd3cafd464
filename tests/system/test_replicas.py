"""The router and the controller on a Ray of their own, in a process of its own, as Ray allows only one session."""

import os
import subprocess
import sys

from tools.testkit import sleepy_expert

SCRIPT = """
import sys, threading, time
from pathlib import Path
import numpy as np
from facequorum.experts import Background, ExpertSpec
from facequorum.experts.matching.index import Query
from facequorum.server.cluster.autoscaling import Scaler, Scaling
from facequorum.server.cluster.session import OBJECT_STORE_BYTES, ray_session
from facequorum.server.cluster.throttle import Throttle
from tools.testkit.processes import wait_for
from tools.testkit.sleepy_expert import Sleepy

population = Background.load().population.first(60)
faces = population.faces(0, 30)
with ray_session(None) as cluster:
    import ray
    from facequorum.server.cluster.controller import ReplicaController
    from facequorum.server.cluster.router import ReplicaRouter

    limit = Throttle(lambda: 2)
    router = ReplicaRouter({"sleepy": ExpertSpec(Sleepy, {"network": np.ones(200_000_000, np.uint8)})}, 60, limit)
    ReplicaController(router, cluster, population, Scaler(Scaling.parse("3", ["sleepy"]), ["sleepy"])).wait_until_up()
    assert len(router.serving("sleepy")) == 3
    wait_for(lambda: ray.available_resources().get("object_store_memory", 0) > 0.9 * OBJECT_STORE_BYTES)
    print("The replicas hold nothing in the object store.")

    for replica in router.serving("sleepy")[1:]:
        router.end(replica)
    Path(sys.argv[1]).touch()
    enrolment = threading.Thread(target=router.make_templates, args=[["sleepy"], [faces * 100]], daemon=True)
    enrolment.start()
    wait_for(lambda: router.serving("sleepy")[0].calls)
    assert router.scan({"sleepy": None}, faces[:1], Query(0), False, False)["sleepy"].likeness.shape == (1, 60)
    assert enrolment.is_alive()
    print("A search is answered during a long enrolment.")
    router.end(router.serving("sleepy")[0])
    enrolment.join()
"""


def test_a_large_model_is_not_pinned_and_a_search_overtakes_an_enrolment(tmp_path):
    environment = os.environ | sleepy_expert.install(tmp_path)
    command = [sys.executable, "-c", SCRIPT, environment["SLEEPY_SWITCH"]]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 2), done.stdout + done.stderr
