"""The files in deploy/ against their schemas. test_cluster.py and test_recovery.py run their commands."""

import subprocess
import sys
from pathlib import Path

import kubernetes_validate

from tools.testkit.deployments import DEPLOY, compose, compose_services, manifests, pod, pod_templates, unit

KUBERNETES = "1.33"


def test_compose_is_valid():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    subprocess.run([*command, DEPLOY / "compose.yaml"], check=True)


def test_one_service_builds_the_image_and_none_pulls_it():
    services = compose_services().values()
    assert sum("build" in service for service in services) == 1
    assert {(service["image"], service["pull_policy"]) for service in services} == {("facequorum-server", "never")}


def test_kubernetes_resources_and_rays_pods_are_valid_and_fenced():
    pods = [{"apiVersion": "v1", "kind": "Pod", **template} for template in pod_templates().values()]
    for resource in [*pods, *(each for each in manifests() if each["kind"] != "RayCluster")]:
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    (cluster,) = (each for each in manifests() if each["kind"] == "RayCluster")
    assert cluster["metadata"]["annotations"] == {"ray.io/overwrite-container-cmd": "true"}
    (fence,) = (each["spec"] for each in manifests() if each["metadata"]["name"] == "facequorum-ray")
    for each in pods:
        assert each["metadata"]["labels"].items() >= fence["podSelector"]["matchLabels"].items()
        assert each["spec"]["containers"][0].keys() >= {"readinessProbe", "livenessProbe"}


def test_systemd_accepts_the_units(tmp_path, needs):
    needs("systemd-analyze")
    for path in DEPLOY.glob("*.service"):
        text = path.read_text().replace("/opt/facequorum/bin", str(Path(sys.executable).parent))
        (tmp_path / path.name).write_text(text)
    checked = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (checked.returncode, [line for line in checked.stderr.splitlines() if "facequorum" in line]) == (0, [])


def test_everything_that_starts_ray_has_its_secrets_and_no_usage_statistics():
    launches = [*map(compose, ["head", "worker", "server"]), *map(pod, pod_templates())]
    for launch in [*launches, unit("facequorum"), unit("facequorum-node")]:
        assert launch.arguments[0] in ("node", "serve")
        assert launch.environment["FACEQUORUM_RAY_SECRETS"] == "/etc/facequorum/ray"
        assert launch.environment["RAY_USAGE_STATS_ENABLED"] == "0"
