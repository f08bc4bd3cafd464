"""The commands in deploy/, read from those files, to be run outside a container."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import yaml

from tools.testkit.processes import free_port

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"


@dataclass(frozen=True)
class Launch:
    """What follows `facequorum`, and its environment."""

    arguments: list[str]
    environment: dict[str, str]

    def here(self, secrets: Path, home: Path, head: str = "", **variables: str) -> "Launch":
        """Only places change: /etc/facequorum and /var/lib/facequorum move, and each address goes to loopback."""

        def moved(text: str) -> str:
            text = re.sub(r"\$\{(\w+):-(.*?)\}", lambda found: variables.get(found[1], found[2]), text)
            text = re.sub(r"^\S+:6379$", head, text)
            text = re.sub(r"^[\d.]+:505\d\d$", lambda _: f"127.0.0.1:{free_port()}", text)
            return text.replace("/etc/facequorum", str(secrets)).replace("/var/lib/facequorum", str(home))

        environment = {name: moved(value) for name, value in self.environment.items()}
        return Launch(list(map(moved, self.arguments)), environment | variables)


def stage(name: str) -> dict[str, list[str]]:
    """The Dockerfile's instructions for one image, those of its base first."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
    base, body = re.search(rf"^FROM [^\n]*?(\S+) AS {name}\n(.*?)(?=^FROM|\Z)", text, re.M | re.S).groups()
    found = {} if ":" in base else stage(base)
    for word, rest in re.findall(r"^([A-Z]+) (.*)", body, re.M):
        found.setdefault(word, []).append(rest)
    return found


def image(name: str) -> Launch:
    found = stage(name)
    assert json.loads(found["ENTRYPOINT"][-1]) == ["facequorum"]
    settings = dict(each.split("=", 1) for line in found["ENV"] for each in line.split())
    return Launch(json.loads(found["CMD"][-1]), settings)


def compose_services() -> dict[str, dict]:
    return yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def compose(name: str) -> Launch:
    services = compose_services()
    service = services[name]
    (target,) = (each["build"]["target"] for each in services.values() if "build" in each)
    return Launch(service["command"], image(target).environment | service.get("environment", {}))


def manifests() -> list[dict]:
    return [each for path in sorted(DEPLOY.glob("kubernetes/*.yaml")) for each in yaml.safe_load_all(path.read_text())]


def pod_templates() -> dict[str, dict]:
    """By the name of the pod's container."""
    specs = {each["kind"]: each["spec"] for each in manifests()}
    groups = [specs["Deployment"], specs["RayCluster"]["headGroupSpec"], *specs["RayCluster"]["workerGroupSpecs"]]
    return {group["template"]["spec"]["containers"][0]["name"]: group["template"] for group in groups}


def pod(name: str) -> Launch:
    """A value that Kubernetes would fill in is left empty."""
    (container,) = pod_templates()[name]["spec"]["containers"]
    assert (container["image"], container["command"]) == ("facequorum-server", ["facequorum"])
    settings = {each["name"]: each.get("value", "") for each in container["env"]}
    return Launch(container["args"], image("server").environment | settings)


def unit(name: str) -> Launch:
    text = (DEPLOY / f"{name}.service").read_text()
    _, *arguments = shlex.split(re.search(r"^ExecStart=(.*)", text, re.M)[1])
    return Launch(arguments, dict(re.findall(r"^Environment=(\w+)=(.*)", text, re.M)))
