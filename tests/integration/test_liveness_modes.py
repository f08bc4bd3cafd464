"""Liveness modes and keys on a server that has no liveness networks."""

import base64

import pytest

from facequorum.client import AuthError, Client, InvalidInput, NotFound
from tools.testkit.browser import call, web_address
from tools.testkit.cameras import film


@pytest.fixture
def door(server, client):
    with Client(server.address, token := client.add_key("door", "enroller", liveness="require")) as device:
        yield device, lambda rpc, **request: call(web_address(server), token, rpc, **request)
    client.revoke_key("door")


def test_require_will_not_start_and_refuse_warns(server, client, orl, tmp_path, json_lines):
    client.enroll("Ana", orl["s5"][:3])
    clip = film(tmp_path / "ana.mp4", 1, lambda t: [(orl["s5"][4], 250, 150)])
    done = server.run("watch", clip, "--liveness", "require", "--json")
    assert (done.returncode, [line["error"]["code"] for line in json_lines(done)]) == (2, ["NO_LIVENESS_CHECK"])
    done = server.run("watch", clip, "--json")
    assert [(line["name"], line["liveness"]) for line in json_lines(done)] == [("Ana", "not_checked")] * 2
    assert "Liveness is not checked" in done.stderr


def test_a_key_is_held_to_its_mode_until_an_admin_frees_it(server, client, door, orl, json_lines):
    device, rpc = door
    client.enroll("Ana", orl["s5"][:3])
    photo = {"data": base64.b64encode(orl["s5"][4].read_bytes()).decode()}

    def reason():
        query = {"photo": photo, "livenessMode": "LIVENESS_MODE_OFF"}
        return rpc("Recognition/Decide", query=query)["decisions"][0]["reason"]

    assert reason() == "REASON_NOT_LIVE"
    (result,) = rpc("Gallery/Enroll", name="Ana", samples=[{"photo": photo}])["results"]
    assert (result["error"]["code"], result["forceable"]) == ("NOT_LIVE", False)
    with pytest.raises(InvalidInput, match="no liveness networks"):
        device.identify(orl["s5"][4], liveness="off")
    with pytest.raises(AuthError):
        device.set_key_liveness("door", None)
    assert [key.liveness for key in client.list_keys() if key.name == "door"] == ["require"]
    assert json_lines(server.run("keys", "liveness", "door", "--json"))[0]["liveness"] is None
    assert (reason(), client.audit()[-1].action) == ("REASON_RECOGNISED", "updated_key")


def test_bad_input_is_refused(client, door, orl):
    rpc, photo = door[1], {"data": base64.b64encode(orl["s5"][4].read_bytes()).decode()}
    crop = {"image": photo["data"]}
    for query in [
        {"photo": photo, "livenessMode": 9},
        {"faces": [crop], "faceLiveness": ["LIVENESS_LIVE"] * 2},
        {"faces": [crop], "challenge": {"photos": [photo] * 4}},
        {"photo": photo, "challenge": {"photos": [photo]}},
    ]:
        assert rpc("Recognition/Decide", query=query) == {"refused": "INVALID_REQUEST"}
    with pytest.raises(InvalidInput, match="liveness modes"):
        client.identify(orl["s5"][4], liveness="strict")
    with pytest.raises(NotFound):
        client.set_key_liveness("no such key", "refuse")
