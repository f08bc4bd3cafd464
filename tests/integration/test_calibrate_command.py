"""Calibrating a camera through a real server."""

import io
import json
import os
import signal
import sqlite3
import zipfile
from contextlib import closing

from PIL import Image

from tools.testkit.processes import Server, wait_for


def test_from_the_command_line_through_a_kill(tmp_path, no_models, orl, cast, json_lines):
    known, newcomer, others = cast
    (folder := tmp_path / "footage").mkdir()
    for name in others[:8]:
        for photo in orl[name][:2]:
            Image.open(photo).reduce(2).save(folder / f"{name}-{photo.stem}.png")

    def state(client):
        return [each.state for each in client.status().calibrations]

    with Server(tmp_path, "--models", no_models) as server:
        with server.client() as client:
            for name in known:
                client.enroll(name, orl[name][0])
        (folder / "broken.jpg").write_text("no picture")
        (begun,) = json_lines(done := server.run("calibrate", folder, "--camera", "door", "--no-wait", "--json"))
        assert (done.returncode, "broken.jpg" in done.stderr) == (2, True)
        assert (begun["state"], begun["faces"] >= 12) == ("working", True)
        server.process.send_signal(signal.SIGKILL)
        server.process.wait()
        with server.start().client() as client:
            assert client.identify(orl[known[0]][0], camera="door")[0].name == known[0]
            client.enroll(newcomer, orl[newcomer][0])
            wait_for(lambda: state(client) == ["ready"])
            assert "door" in server.run("status").stdout

            def ask():
                return client.identify(orl[newcomer][0], camera="door", all_votes=True)[0]

            first = ask()
            assert (first.name, first.missing_experts) == (newcomer, [])
            (victim,) = next(expert for expert in client.status().experts if expert.name == "svm").replicas
            os.kill(victim.pid, signal.SIGKILL)
            wait_for(lambda: ask().missing_experts)
            assert wait_for(lambda: (again := ask()) and not again.missing_experts and again).score == first.score

        server.stop()
        with server.start().client() as client:
            assert (state(client), ask().score) == (["ready"], first.score)
            with zipfile.ZipFile(io.BytesIO(client.export(newcomer))) as archive:
                assert json.loads(archive.read("person.json"))["cameras"] == [{"camera": "door", "folder": "cameras/1"}]
                assert archive.read("cameras/1/templates/svm.float32") != archive.read("templates/svm.float32")
        assert server.run("contact-sheet", newcomer, tmp_path / "sheet.png", "--camera", "door").returncode == 0
        assert Image.open(tmp_path / "sheet.png").width > 256
        assert server.run("calibrate", "--undo", "--camera", "door").returncode == 0
    with closing(sqlite3.connect(server.data / "facequorum.db")) as db:
        assert not [line for line in db.iterdump() if line.startswith('INSERT INTO "calibration')]
