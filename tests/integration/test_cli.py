import json
import os
import shutil
import sys
import time
import zipfile
from subprocess import CompletedProcess

import pytest
from PIL import Image

from facequorum.cli import main
from facequorum.client.local import Target, admin_token
from tools.testkit.processes import wait_for


@pytest.fixture
def run(server, monkeypatch, capsys):
    """Like `server.run`, but in this process, which saves a second of imports each time."""
    monkeypatch.setattr(os, "environ", dict(server.env))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["facequorum", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return CompletedProcess(sys.argv, ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def album(tmp_path, orl):
    for name in list(orl)[:6]:
        (tmp_path / "album" / name).mkdir(parents=True)
        for photo in orl[name][:3]:
            Image.open(photo).save(tmp_path / "album" / name / f"{photo.stem}.JPG", quality=95)
    (tmp_path / "album/s1/.DS_Store").write_bytes(b"\0")
    (tmp_path / "album/s1/Thumbs.db").write_bytes(b"\0")
    return tmp_path / "album"


def test_a_folder_import_can_be_run_again(run, album, json_lines):
    for duplicate in (False, True):
        done = run("enroll", album, "--json")
        assert done.returncode == 0
        assert [(line["error"], line["duplicate"]) for line in json_lines(done)] == [(None, duplicate)] * 18
    assert [person["samples"] for person in json_lines(run("people", "--json"))] == [3] * 6


def test_one_bad_file_does_not_stop_the_others(run, album, json_lines):
    (album / "s5/empty.jpg").touch()
    Image.new("RGB", (200, 200)).save(album / "s5/wall.png")
    shutil.copy(album / "s5/wall.png", album / "loose.png")
    enrolled, identified = run("enroll", album, "--json"), run("identify", album / "s5", "--json")
    assert (enrolled.returncode, identified.returncode) == (2, 2)
    codes = [line["error"]["code"] for line in json_lines(enrolled) if line["error"]]
    assert codes == ["INVALID_REQUEST", "UNREADABLE_PICTURE", "NO_FACE"]
    found = [(line["error"] is None, [face["name"] for face in line["faces"]]) for line in json_lines(identified)]
    assert found == [(True, ["s5"])] * 3 + [(False, []), (True, [])]


def test_identify_verify_feedback_and_forget(run, enrolled, orl, json_lines):
    photo = enrolled["s5"][4]
    known, stranger = (
        line["faces"][0] for line in json_lines(run("identify", photo, orl["s40"][0], "--all-votes", "--json"))
    )
    assert (known["name"], len(known["box"]), set(known["votes"]["svm"])) == ("s5", 4, {"name", "confidence", "weight"})
    assert stranger["name"] is None
    assert stranger["candidates"][0]["score"] < known["candidates"][0]["score"]
    verdicts = [run("verify", name, photo, "--json") for name in ("s5", "s6", "Nobody")]
    assert [(v.returncode, json_lines(v)[0].get("match")) for v in verdicts] == [(0, True), (1, False), (2, None)]
    for command in (
        ["feedback", known["decision_id"], "--name", "s5"],
        ["feedback", stranger["decision_id"], "--stranger"],
        ["rename", "s5", "[bold]李明"],
        ["rate", "s6", "0.05"],
        ["forget", "s1"],
    ):
        assert run(*command).returncode == 0
    shown = run("identify", photo, "--all-votes").stdout
    assert all(text in shown for text in ("[bold]李明", "fisherface", "Liveness was not checked"))
    people = {person["name"]: person["false_alarm_rate"] for person in json_lines(run("people", "--json"))}
    assert ("s1" in people, people["s6"]) == (False, 0.05)


def test_drawing_never_overwrites(run, enrolled, tmp_path):
    Image.open(enrolled["s5"][4]).save(original := tmp_path / "a.jpg")
    before = original.read_bytes()
    assert run("identify", original, "--draw", tmp_path).returncode == 0
    assert original.read_bytes() == before
    assert max(g - r for r, g, _ in Image.open(tmp_path / "a-2.jpg").get_flattened_data()) > 80


def test_consent_export_backup_forget_restore_and_audit(run, server, client, enrolled, orl, tmp_path, json_lines):
    name, photo = "Zo\u00eb Unmistakable", orl["s40"][0]
    enrol = "enroll", "--name", name, photo, "--consent", "Form 12, signed"
    assert [run(*enrol, "--expires", day).returncode for day in ("2001-01-01", "soon", "2999-01-01T00:00Z")] == [
        2,
        2,
        0,
    ]
    assert json_lines(run("consent", name, "--json"))[0]["expires"] == 32_472_144_000
    (person,) = json_lines(run("consent", name, "--expires", "never", "--json"))
    assert (person["consent"], person["expires"]) == ("Form 12, signed", None)
    client.identify(photo, camera="hall")
    assert [run("export", name, tmp_path / "her.zip").returncode for _ in range(2)] == [0, 2]
    with zipfile.ZipFile(tmp_path / "her.zip") as archive:
        summary, picture = json.loads(archive.read("person.json")), archive.read("pictures/1.png")
    assert (summary["name"], [sighting["camera"] for sighting in summary["sightings"]]) == (name, ["hall"])

    def on_disk():
        content = b"".join(path.read_bytes() for path in server.data.rglob("*") if path.is_file())
        return {trace in content for trace in (name.encode(), b"Form 12", picture[500:540])}

    assert json_lines(run("backup", tmp_path / "backup", "--json"))[0]["people"] == 11
    assert on_disk() == {True}
    client.forget(name)
    assert on_disk() == {False}
    client.rename("s5", "Ana")
    assert [run("restore", tmp_path / "backup", *more).returncode for more in ([], ["--replace"])] == [2, 0]
    assert (client.identify(enrolled["s5"][4])[0].name, client.identify(photo)[0].name) == ("s5", None)
    assert on_disk() == {False}
    deeds = [(line["actor"], line["action"]) for line in json_lines(run("audit", person["id"], "--json"))]
    assert deeds == [("owner", action) for action in ("enrolled", "updated", "exported", "forgot")]
    assert "Unmistakable" not in run("audit").stdout


def test_an_idle_server_forgets_someone_whose_time_has_come(server, client, orl):
    client.enroll("Brief Visitor", orl["s5"][0])
    client.set_consent("Brief Visitor", expires=time.time() + 3)
    wait_for(lambda: not any(b"Brief" in path.read_bytes() for path in server.data.glob("facequorum.db*")))
    assert client.people() == []


def test_the_token_is_found_from_the_port_alone(server, tmp_path):
    assert server.run("people", "--server", server.address, FACEQUORUM_DATA=str(tmp_path)).returncode == 0
    refused = server.run("people", FACEQUORUM_TOKEN="wrong")
    assert (refused.returncode, "token" in refused.stderr, "Traceback" in refused.stderr) == (2, True, False)


def test_the_local_token_is_not_offered_to_another_machine(tmp_path, monkeypatch):
    monkeypatch.delenv("FACEQUORUM_TOKEN", raising=False)
    token = admin_token(tmp_path)
    assert [Target.find(address, None, tmp_path).token for address in ("localhost:1", "far.invalid:1")] == [token, ""]
