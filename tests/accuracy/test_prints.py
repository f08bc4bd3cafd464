"""Ceilings on the errors of liveness, on the people whom its limits were not fitted on."""

import csv
import subprocess

from facequorum.server import evaluation
from facequorum.server.models.manifest import read_folder
from facequorum.server.recognition.requests import Policy
from tools.testkit.datasets import sface_folder
from tools.testkit.processes import COMMAND


def test_prints_get_no_name_and_the_live_keep_theirs(shared, background):
    (rows,) = evaluation.read_protocols(shared / "data/prints.csv")
    held_out = sorted({row.person for row in rows})[1::2]
    rows = [row for row in rows if row.person in held_out]
    run = evaluation.run([rows], read_folder(sface_folder(liveness=True)), background, Policy())
    summary = evaluation.summarise(run)
    off, refuse = (summary["liveness"]["modes"][mode]["counts"] for mode in ("off", "refuse"))
    assert (off["apcer"], off["prints_named"][0] >= 13, off["live_named"][0] >= 13) == ([15, 15], True, True)
    assert (refuse["apcer"], refuse["prints_named"], refuse["bpcer"]) == ([0, 15], [0, 15], [0, 14])
    assert refuse["live_named"] == off["live_named"]
    assert "14 bona fide (14 live) and 15 attacks (15 spoof)" in evaluation.html_report("prints", run, summary)


def test_probes_count_as_live_when_asked_and_each_answer_is_written(shared, tmp_path):
    rows = [("enroll", "neutral_front"), ("probe", "smiling_front"), ("stranger", "../002/smiling_front")]
    lines = [
        f"{role},{'' if role == 'stranger' else 'Eve'},{shared}/data/london/001/{photo}.jpg" for role, photo in rows
    ]
    (protocol := tmp_path / "p.csv").write_text("\n".join(["role,person,path", *lines]))
    command = [*COMMAND, "evaluate", protocol, "--liveness", "--scores", tmp_path / "scores.csv", "--models"]
    done = subprocess.run([*command, tmp_path], capture_output=True, text=True, check=False)
    assert (done.returncode, "needs [[liveness]] networks" in done.stderr) == (2, True)
    shown = subprocess.run([*command, sface_folder(liveness=True)], capture_output=True, text=True, check=True).stdout
    assert all(text in shown for text in ("Rank-1", "2 bona fide (2 live) and 0 attacks", "BPCER"))
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as file:
        written = [(row["best"], row["reason"]) for row in csv.DictReader(file) if row["kind"] == "liveness"]
    assert written == [("Eve", "live"), ("", "live")]
