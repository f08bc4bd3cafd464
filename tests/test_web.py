"""The web port without a browser: its protocols, its guards, signing in, and what the console reads."""

import base64
import re
import struct
from functools import partial

import pytest
from browsing import call, fetch, web_address

from facequorum.v1 import status_pb2

STATUS = "/facequorum.v1.StatusService/GetStatus"


@pytest.fixture
def web(server):
    return web_address(server)


@pytest.fixture
def admin(server, web):
    return partial(call, web, server.token)


def photo(path):
    return {"data": base64.b64encode(path.read_bytes()).decode()}


def test_connect_and_grpc_web_reach_the_same_handlers(server, web, admin, enrolled):
    (decision,) = admin("Recognition/Decide", query={"photo": photo(enrolled["s5"][4])})["decisions"]
    assert decision["person"]["name"] == "s5"
    assert admin("Gallery/Forget", name="nobody") == {"refused": "NOT_FOUND"}
    assert admin("Recognition/Decide", query={"photo": {"data": "AAAA"}}) == {"refused": "UNREADABLE_PICTURE"}
    assert call(web, "wrong", "Status/GetStatus") == {"refused": "UNAUTHENTICATED"}
    signed = {"authorization": f"Bearer {server.token}"}
    body = fetch(web + STATUS, bytes(5), content_type="application/grpc-web+proto", **signed)[2]
    assert status_pb2.GetStatusResponse.FromString(body[5 : 5 + struct.unpack(">I", body[1:5])[0]]).people == 10
    assert fetch(web + STATUS, b"{", content_type="application/json", **signed)[0] == 400
    assert fetch(web + STATUS, bytes(48 * 2**20 + 1), content_type="application/proto", **signed)[0] == 429


def test_other_sites_and_other_names_are_refused(server, web):
    def status(**headers):
        signed = {"authorization": f"Bearer {server.token}", "content_type": "application/json"}
        return fetch(web + STATUS, b"{}", **signed, **headers)[0]

    port = web.rpartition(":")[2]
    assert status() == status(origin=web) == status(host=f"localhost:{port}", origin=f"http://localhost:{port}") == 200
    for origin in ("https://other.example", "null", "http://127.0.0.1:1", ""):
        assert status(origin=origin) == 403
    for host in (f"other.example:{port}", "localhost.other.example", "other.example@localhost", "localhost:x", ""):
        assert status(host=host, origin=f"http://{host}") == fetch(web, host=host)[0] == 403
    found, headers, _ = fetch(web)
    assert found == 200
    assert "default-src 'none'" in headers["content-security-policy"]
    assert not [name for name in headers if name.lower().startswith("access-control")]
    assert {fetch(web + path)[0] for path in ("/../cli/server.py", "/facequorum.crt", STATUS)} == {404}


def test_a_link_signs_in_once_and_leaves_no_lasting_secret(server, client, web):
    log = server.log.read_text()
    assert re.search(rf"{web}/#code=\S+", log)
    assert server.token not in log
    token = client.add_key("second admin", "admin")
    code = call(web, token, "Console/CreateSignInLink")["link"].partition("#code=")[2]
    assert call(web, code, "Gallery/ListPeople") == {"refused": "UNAUTHENTICATED"}
    session, other = (call(web, each, "Console/SignIn")["token"] for each in (code, token))
    assert call(web, code, "Console/SignIn") == {"refused": "UNAUTHENTICATED"}
    assert call(web, session, "Status/GetStatus")["keyName"] == "second admin"
    call(web, other, "Console/SignOut")
    assert ["refused" in call(web, each, "Status/GetStatus") for each in (session, other)] == [False, True]
    client.revoke_key("second admin")
    assert call(web, session, "Status/GetStatus") == {"refused": "UNAUTHENTICATED"}


def test_recent_decisions_are_paged_reviewed_and_forgotten(client, admin, enrolled, orl):
    listed = partial(admin, "Console/ListDecisions", camera="porch")
    faces = [client.identify(each, camera="porch")[0] for each in (*enrolled["s5"][3:6], orl["s40"][0])]
    client.feedback(faces[0].decision_id, "s5")
    client.rename("s5", "Renamed")
    first = listed(pageSize=3)
    last = listed(pageSize=3, pageToken=first["nextPageToken"])
    recent = (first["decisions"] + last["decisions"])[::-1]
    assert [each["decision"]["decisionId"] for each in recent] == [face.decision_id for face in faces]
    assert last["nextPageToken"] == ""
    assert [(each["reviewed"], each["trueName"]) for each in recent] == [(True, "Renamed")] + [(False, "")] * 3
    assert recent[1]["decision"]["candidates"][0]["name"] == "Renamed"
    assert recent[1]["decision"]["candidates"][0]["score"] == pytest.approx(faces[1].score, abs=1e-3)
    assert {each["picture"] for each in recent} == {""}
    assert len(listed(unreviewed=True)["decisions"]) == 3
    assert listed(pageToken="what") == {"refused": "INVALID_REQUEST"}

    (porch,) = (camera for camera in admin("Console/ListCameras")["cameras"] if camera["name"] == "porch")
    assert (porch["decisions"], porch["feedback"]) == (4, 1)
    assert sum(standing["weight"] for standing in porch["standings"]) == pytest.approx(1, abs=1e-4)

    person_id = recent[1]["decision"]["candidates"][0]["personId"]
    assert list(admin("Console/GetPortraits", personIds=[person_id, "nobody"])["portraits"]) == [person_id]
    client.forget("Renamed")
    after = str(listed())
    assert "Renamed" not in after
    assert person_id not in after
