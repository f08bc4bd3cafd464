"""Temporary folders, which hold `evaluate`'s store, the quantiser's output, and a Ray node's sockets and TLS files."""

import os
import subprocess
import sys
import time

from facequorum.common.scratch import refresh, scratch_folder

KILLED = """
import os, pathlib, sys
from facequorum.common.scratch import scratch_folder

with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "faces").touch()
    os.kill(os.getpid(), 9)
"""


def test_a_new_folder_clears_abandoned_ones_and_no_others(tmp_path):
    (tmp_path / "unrelated").touch()
    with scratch_folder(tmp_path) as in_use:
        (in_use / "node.key").touch()
        subprocess.run([sys.executable, "-c", KILLED, tmp_path])
        assert {path.name for path in tmp_path.glob("*/*")} == {"node.key", "faces"}
        with scratch_folder(tmp_path):
            assert {path.name for path in tmp_path.glob("*/*")} == {"node.key"}
    assert [path.name for path in tmp_path.iterdir()] == ["unrelated"]


def test_systemds_cleaner_leaves_a_folder_that_is_in_use(tmp_path, needs):
    needs("systemd-tmpfiles")
    (tmp_path / "tmp/other").mkdir(parents=True)
    (tmp_path / "tmp/other/file").touch()
    (rules := tmp_path / "rules.conf").write_text(f"e {tmp_path}/tmp - - - 0\n")
    with scratch_folder(tmp_path / "tmp") as folder:
        (folder / "node.key").touch()
        subprocess.run(["systemd-tmpfiles", "--clean", rules], check=True)
        assert list(tmp_path.glob("tmp/*/*")) == [folder / "node.key"]


def test_refreshing_makes_every_file_new(tmp_path):
    (tmp_path / "session").mkdir()
    (tmp_path / "session/node.key").touch()
    paths = [tmp_path, *tmp_path.rglob("*")]
    for path in paths:
        os.utime(path, (0, 0))
    refresh(tmp_path)
    assert min(min(path.stat().st_atime, path.stat().st_mtime) for path in paths) > time.time() - 86400
