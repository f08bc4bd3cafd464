"""Installing as users do, away from the checkout and with the newest releases.

The server comes from a wheel, on the newest Python, with a user's own expert. A client comes from git, on this Python.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tools.testkit.cameras import film
from tools.testkit.datasets import SHARED, sface_folder
from tools.testkit.processes import Server

ROOT = Path(__file__).parents[2]
PYTHONS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
NEWEST = f"3.{int(PYTHONS.partition('<3.')[2]) - 1}"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", "--quiet", *arguments)


def newest_python():
    """`.ci/run` installs it. Elsewhere, without it, the test runs on this Python."""
    path = ROOT / f".venv/newest/bin/python{NEWEST}"
    return path if path.exists() or os.environ.get("CI") else sys.executable


def install(folder, python, *requirements):
    uv("venv", "--python", python, folder)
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
    full = install(tmp_path / "full", newest_python(), f"{wheel}[server]", repository / "docs/examples/own_expert")
    thin = install(tmp_path / "thin", sys.executable, f"git+file://{repository}")
    assert not {"ray", "scikit-learn", "scipy"} & {
        p["name"] for p in json.loads(uv("pip", "list", "--python", thin.parent, "--format", "json"))
    }
    assert (
        "[server]" in subprocess.run([thin / "facequorum", "serve"], capture_output=True, text=True, check=False).stderr
    )

    models, video = sface_folder() if SHARED.is_dir() else no_models, tmp_path / "film.mp4"
    film(video, 2, lambda t: [(orl["s5"][4], 200, 150)])
    with Server(tmp_path, "--models", models, command=[full / "facequorum"]) as server:
        for name in list(orl)[:4]:
            assert server.run("enroll", "--name", name, *orl[name][:3]).returncode == 0
        for command in (full / "facequorum", thin / "facequorum"):
            found = run(command, "identify", orl["s5"][1], "--json", "--all-votes", env=server.env)
            (face,) = json.loads(found)["faces"]
            assert (face["name"], face["votes"]["thumbnail"]["name"], face["missing_experts"]) == ("s5", "s5", [])
            events = map(json.loads, run(command, "watch", video, "--json", env=server.env).splitlines())
            assert [(event["event"], event["name"]) for event in events] == [("identified", "s5"), ("left", "s5")]


def test_the_makefile_and_the_images_use_the_newest_python():
    assert f"NEWEST_PYTHON := {NEWEST}\n" in (ROOT / "Makefile").read_text()
    assert set(re.findall(r"python:([\d.]+)", (ROOT / "deploy/Dockerfile").read_text())) == {NEWEST}


def test_the_lock_file_has_exact_versions_and_no_host_or_path():
    lines = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]*)?", line) for line in lines)
    assert [line.partition("==")[0] for line in lines if "opencv" in line] == ["opencv-python-headless"]
