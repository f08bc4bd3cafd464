"""The web port without a browser: its protocols, its guards, signing in, and what the console reads."""

import base64
import datetime
import re
import socket
import ssl
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import pytest
from cryptography import x509

from facequorum.cli.console import FILES
from facequorum.server.errors import ServiceError
from facequorum.server.gateway import access, recent_faces
from facequorum.server.gateway.limits import MAX_CONCURRENT_READS
from facequorum.server.recognition.requests import RecognitionRequest
from facequorum.server.store import KeyStore
from facequorum.server.tls import authority as certificates
from facequorum.server.tls import console as console_tls
from facequorum.server.web import ConsoleEndpoint, WebSettings
from facequorum.server.web import endpoint as endpoint_module
from facequorum.v1 import status_pb2
from tools.testkit.browser import call, fetch, web_address
from tools.testkit.processes import wait_for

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
    for _ in range(2 * MAX_CONCURRENT_READS):  # a refused call must give back its turn
        assert fetch(web + STATUS, b"{", content_type="application/json", **signed)[0] == 400
    assert fetch(web + STATUS, b"\xff", content_type="application/proto", **signed)[0] == 400
    swarm = b'{"x": [' + b"{}," * 100_000 + b"{}]}"
    assert fetch(web + STATUS, swarm, content_type="application/json", **signed)[0] == 400
    assert fetch(web + STATUS, bytes(48 * 2**20 + 1), content_type="application/proto", **signed)[0] == 400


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
    wait_for(lambda: f"{web}/#code=" in server.log.read_text())
    assert server.token not in server.log.read_text()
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


def test_codes_sessions_and_pictures_expire(open_engine, probes, monkeypatch):
    engine, now = open_engine(), time.time()
    doorman = access.Access(["secret"], KeyStore(engine.database))
    code, session = doorman.invite(doorman.owner), doorman.sign_in(doorman.owner)
    kept, question = (
        recent_faces.RecentFaces(True, lambda: engine.gallery.snapshot.by_id.keys()),
        RecognitionRequest(probes["s5"][:1]),
    )
    kept.keep(question, engine.vote([question])[0])

    def alive(hours):
        monkeypatch.setattr(time, "time", lambda: now + 3600 * hours)
        found = ["picture"] * len(kept.current())
        for name, token in {"code": code, "session": session}.items():
            with suppress(ServiceError):
                doorman.authorise(f"Bearer {token}", "SignIn")
                found.append(name)
        return " ".join(found)

    assert list(map(alive, (0.5, 2, 25, 200))) == ["picture code session", "picture session", "session", ""]


def test_an_unknown_face_s_picture_goes_when_they_are_enrolled_and_forgotten(open_engine, probes):
    engine, question = open_engine(), RecognitionRequest(probes["s5"][:1])
    kept = recent_faces.RecentFaces(True, lambda: engine.gallery.snapshot.by_id.keys())
    kept.keep(question, engine.vote([question])[0])
    engine.add("s5", probes["s5"][1:2])
    assert len(kept.current()) == 1
    engine.forget("s5")
    assert kept.current() == {}


def site(tmp_path, listen="0.0.0.0:0", hosts=(), **tls):
    return closing(ConsoleEndpoint(WebSettings(FILES, listen, hosts), tmp_path, **tls))


def handshake(served, authority, name, own=None):
    """The certificate that a strict client accepts for this name, or None."""
    client = ssl.create_default_context(cafile=authority)
    client.verify_flags |= ssl.VERIFY_X509_STRICT * (authority.parent.name == "web-tls")
    if own:
        client.load_cert_chain(own / "client.pem", own / "client.key")
    near, far = socket.socketpair()
    with near, far, ThreadPoolExecutor(1) as thread, suppress(OSError):
        accepting = thread.submit(served.wrap_socket, far, server_side=True)
        with client.wrap_socket(near, server_hostname=name) as secure, accepting.result():
            return x509.load_der_x509_certificate(secure.getpeercert(binary_form=True))


def test_a_busy_port_stops_the_server_only_if_it_was_asked_for(tmp_path, monkeypatch):
    with site(tmp_path, "127.0.0.1:0") as first:
        monkeypatch.setattr(endpoint_module, "DEFAULT_PORT", port := first.socket.getsockname()[1])
        with site(tmp_path, None) as second:
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+", second.address)
            assert (second.address != first.address, second.phone_addresses) == (True, [])
        for listen in (f"127.0.0.1:{port}", "127.0.0.1", "127.0.0.1:port"):
            with pytest.raises(ServiceError, match="Cannot serve the console"):
                site(tmp_path, listen)


def test_a_phone_s_trust_outlasts_restarts_and_new_addresses_and_covers_no_other_site(tmp_path, monkeypatch):
    folder, names = tmp_path / "web-tls", ["localhost", "192.168.1.5", "203.0.113.5", "laptop"]
    monkeypatch.setattr(console_tls, "own_names", lambda: names)
    with site(tmp_path) as first:
        assert [address.rpartition(":")[0] for address in first.phone_addresses] == ["https://192.168.1.5"]
        found = handshake(first.tls, folder / "ca.pem", "192.168.1.5")
        assert found.not_valid_after_utc - found.not_valid_before_utc < datetime.timedelta(days=398)
        names[1] = "10.0.0.7"
        assert not handshake(first.tls, folder / "ca.pem", "10.0.0.7")
        first.renew()
        assert handshake(first.tls, folder / "ca.pem", "10.0.0.7")
    with site(tmp_path, hosts=["faces.local"]) as second:
        assert second.authority.fingerprint == first.authority.fingerprint
        for name, allowed in {"printer.local": True, "bank.example": False, "203.0.113.5": False}.items():
            alternatives = x509.SubjectAlternativeName([certificates.alternative_name(name)])
            certificates.issue(folder, "other", "Someone with the key", folder, alternatives)
            second.tls.load_cert_chain(folder / "other.pem", folder / "other.key")
            assert bool(handshake(second.tls, folder / "ca.pem", name)) == allowed
    with site(tmp_path, hosts=["faces.example"]) as third:
        assert third.authority.fingerprint != first.authority.fingerprint
        assert handshake(third.tls, folder / "ca.pem", "faces.example")
        assert third.answers_to("faces.example:443")


def test_mutual_tls_holds_on_the_web_port_and_an_own_certificate_is_used(tmp_path):
    certificates.make_certificates(tls := tmp_path / "tls", [], [])
    with site(tmp_path, tls=tls, mutual=True) as strict:
        assert not handshake(strict.tls, strict.authority.certificate, "localhost")
        assert handshake(strict.tls, strict.authority.certificate, "localhost", own=tls)
    certificates.issue(tls, "ca", "A public authority", None, x509.BasicConstraints(ca=True, path_length=0))
    certificates.issue(tls, "server", "Faces", tls, x509.SubjectAlternativeName([x509.DNSName("faces.example")]))
    with site(tmp_path, tls=tls) as own:
        assert own.address.startswith("https://faces.example:")
        assert own.authority is None
        assert handshake(own.tls, tls / "ca.pem", "faces.example")
