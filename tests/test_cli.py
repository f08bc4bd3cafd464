import shutil

import pytest
from PIL import Image

from facequorum.client.local import Target, admin_token


@pytest.fixture
def album(tmp_path, orl):
    for name in list(orl)[:6]:
        (tmp_path / "album" / name).mkdir(parents=True)
        for photo in orl[name][:3]:
            Image.open(photo).save(tmp_path / "album" / name / f"{photo.stem}.JPG", quality=95)
    (tmp_path / "album/s1/.DS_Store").write_bytes(b"\0")
    (tmp_path / "album/s1/Thumbs.db").write_bytes(b"\0")
    return tmp_path / "album"


def test_a_folder_import_can_be_run_again(server, album, json_lines):
    for duplicate in (False, True):
        done = server.run("enroll", album, "--json")
        assert done.returncode == 0
        assert [(line["error"], line["duplicate"]) for line in json_lines(done)] == [(None, duplicate)] * 18
    assert [person["samples"] for person in json_lines(server.run("people", "--json"))] == [3] * 6


def test_one_bad_file_does_not_stop_the_others(server, album, json_lines):
    (album / "s5/empty.jpg").touch()
    Image.new("RGB", (200, 200)).save(album / "s5/wall.png")
    shutil.copy(album / "s5/wall.png", album / "loose.png")
    enrolled, identified = server.run("enroll", album, "--json"), server.run("identify", album / "s5", "--json")
    assert (enrolled.returncode, identified.returncode) == (2, 2)
    codes = [line["error"]["code"] for line in json_lines(enrolled) if line["error"]]
    assert codes == ["INVALID_REQUEST", "UNREADABLE_PICTURE", "NO_FACE"]
    found = [(line["error"] is None, [face["name"] for face in line["faces"]]) for line in json_lines(identified)]
    assert found == [(True, ["s5"])] * 3 + [(False, []), (True, [])]


def test_identify_verify_feedback_and_forget(server, enrolled, orl, json_lines):
    photo = enrolled["s5"][4]
    known, stranger = (line["faces"][0] for line in json_lines(server.run("identify", photo, orl["s40"][0], "--json")))
    assert (known["name"], len(known["box"]), set(known["votes"]["svm"])) == ("s5", 4, {"name", "confidence", "weight"})
    assert stranger["name"] is None
    assert stranger["candidates"][0]["score"] < known["candidates"][0]["score"]
    verdicts = [server.run("verify", name, photo, "--json") for name in ("s5", "s6", "Nobody")]
    assert [(v.returncode, json_lines(v)[0].get("match")) for v in verdicts] == [(0, True), (1, False), (2, None)]
    for command in (
        ["feedback", known["decision_id"], "--name", "s5"],
        ["feedback", stranger["decision_id"], "--stranger"],
        ["rename", "s5", "[bold]李明"],
        ["rate", "s6", "0.05"],
        ["forget", "s1"],
    ):
        assert server.run(*command).returncode == 0
    shown = server.run("identify", photo, "--all-votes").stdout
    assert all(text in shown for text in ("[bold]李明", "fisherface", "Liveness was not checked"))
    people = {person["name"]: person["false_alarm_rate"] for person in json_lines(server.run("people", "--json"))}
    assert ("s1" in people, people["s6"]) == (False, 0.05)


def test_drawing_never_overwrites(server, enrolled, tmp_path):
    Image.open(enrolled["s5"][4]).save(original := tmp_path / "a.jpg")
    before = original.read_bytes()
    assert server.run("identify", original, "--draw", tmp_path).returncode == 0
    assert original.read_bytes() == before
    assert max(g - r for r, g, _ in Image.open(tmp_path / "a-2.jpg").get_flattened_data()) > 80


def test_the_token_is_found_from_the_port_alone(server, tmp_path):
    assert server.run("people", "--server", server.address, FACEQUORUM_DATA=str(tmp_path)).returncode == 0
    refused = server.run("people", FACEQUORUM_TOKEN="wrong")
    assert (refused.returncode, "token" in refused.stderr, "Traceback" in refused.stderr) == (2, True, False)


def test_the_local_token_is_not_offered_to_another_machine(tmp_path, monkeypatch):
    monkeypatch.delenv("FACEQUORUM_TOKEN", raising=False)
    token = admin_token(tmp_path)
    assert [Target.find(address, None, tmp_path).token for address in ("localhost:1", "far.invalid:1")] == [token, ""]
