"""Installed away from the checkout: the server from a wheel, with a user's own expert, and the client from git."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tools.testkit.processes import Server

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", "--quiet", *arguments)


def install(folder, *requirements):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *requirements)
    return folder / "bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"), dirs_exist_ok=True)
    for command in (["init", "--quiet"], ["add", "."], ["commit", "-m", "all"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=folder)
    return folder


@pytest.mark.timeout(900)
def test_wheel_git_url_and_a_users_expert(repository, tmp_path, no_models, orl, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uv("build", repository, "--out-dir", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    full = install(tmp_path / "full", f"{wheel}[server]", repository / "docs/examples/own_expert")
    thin = install(tmp_path / "thin", f"git+file://{repository}")
    assert not {"ray", "scikit-learn", "scipy"} & {
        p["name"] for p in json.loads(uv("pip", "list", "--python", thin.parent, "--format", "json"))
    }
    assert (
        "[server]" in subprocess.run([thin / "facequorum", "serve"], capture_output=True, text=True, check=False).stderr
    )

    with Server(tmp_path, "--models", no_models, command=[full / "facequorum"]) as server:
        for name in list(orl)[:4]:
            assert server.run("enroll", "--name", name, *orl[name][:3]).returncode == 0
        found = run(thin / "facequorum", "identify", orl["s5"][1], "--json", "--all-votes", env=server.env)
    (face,) = json.loads(found)["faces"]
    assert (face["name"], face["votes"]["thumbnail"]["name"]) == ("s5", "s5")
