"""A real server on real Ray, through the SDK and through raw gRPC."""

import asyncio
import base64
import ipaddress
import json
import re
import socket
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from facequorum.client import AsyncClient, AuthError, Client, InvalidInput, NotFound, Unavailable
from facequorum.experts.registry import installed_experts
from facequorum.v1 import face_pb2, gallery_pb2, gallery_pb2_grpc, recognition_pb2_grpc
from facequorum.v1 import recognition_pb2 as pb


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as channel:
        yield channel


@pytest.fixture
def signed(server):
    return {"metadata": [("authorization", f"Bearer {server.token}")], "timeout": 60}


def photo_query(path, **fields):
    return pb.Query(photo=face_pb2.Photo(data=path.read_bytes()), **fields)


def test_each_expert_is_a_process_of_its_own(server, client):
    status = client.status()
    pids = {replica.pid for expert in status.experts for replica in expert.replicas}
    assert status.ready
    assert len(pids) == len(status.experts) == len(installed_experts())
    assert pids < {child.pid for child in psutil.Process(server.process.pid).children(recursive=True)}


def test_missing_models_are_mentioned_once_and_in_the_status(server, client):
    assert server.log.read_text().count("without pretrained networks") == 1
    assert "without pretrained networks" in client.status().notes[0]


def test_nothing_is_open_beyond_loopback_and_ray_has_a_token_and_spills_nothing(server):
    family = psutil.Process(server.process.pid).children(recursive=True)
    for process in [psutil.Process(server.process.pid), *family]:
        for address in (a for link in process.net_connections() for a in (link.laddr, link.raddr) if a):
            assert ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback
    ((gcs, options),) = ((p.environ(), " ".join(p.cmdline())) for p in family if p.name() == "gcs_server")
    settings = json.loads(base64.b64decode(re.search(r"--config_list=(\S+)", options)[1]))
    assert settings["automatic_object_spilling_enabled"] is False
    assert (gcs["RAY_AUTH_MODE"], len(gcs["RAY_AUTH_TOKEN"]), gcs["RAY_USAGE_STATS_ENABLED"]) == ("token", 64, "0")
    assert not [process for process in family if "dashboard.py" in " ".join(process.cmdline())]


def test_the_data_folder_is_private(server):
    private = [server.data, server.data / "admin.token", *server.data.glob("facequorum.db*")]
    assert {path.stat().st_mode & 0o077 for path in private} == {0}


def test_health_and_reflection(channel):
    for service in ("", "liveness"):
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=30)
        assert answer.status == health_pb2.HealthCheckResponse.SERVING
    reflected = ProtoReflectionDescriptorDatabase(channel)
    assert "facequorum.v1.RecognitionService" in reflected.get_services()
    assert reflected.FindFileContainingSymbol("facequorum.v1.GalleryService").service[0].method[0].name == "Enroll"


def test_identify_verify_feedback_rename_forget(client, enrolled, orl):
    photo = enrolled["s5"][4]
    (face,) = client.identify(photo)
    assert (face.name, face.reason, face.liveness) == ("s5", "recognised", "not_checked")
    assert set(client.identify(photo, all_votes=True)[0].votes) == {each.name for each in client.status().experts}
    assert all(expert.latency > 0 for expert in client.status().experts)
    assert sum(vote.weight for vote in face.votes.values()) == pytest.approx(1, abs=0.01)
    (stranger,) = client.identify(orl["s40"][0])
    assert (stranger.name, stranger.reason, len(stranger.candidates)) == (None, "unknown", 5)
    assert (client.verify("s5", photo).match, client.verify("s6", photo).match) == (True, False)
    assert set(client.feedback(face.decision_id, "s5")) == set(client.feedback(stranger.decision_id, stranger=True))
    client.rename("s5", "Ana")
    assert client.identify(photo)[0].name == "Ana"
    client.forget("Ana")
    assert "Ana" not in [candidate.name for candidate in client.identify(photo)[0].candidates]


def test_client_server_and_stream_reach_the_same_decision(client, enrolled, orl, channel, signed):
    stub, photos = recognition_pb2_grpc.RecognitionServiceStub(channel), [enrolled["s5"][4], orl["s40"][0]]
    queries = [photo_query(photos[0]), pb.Query(photo=face_pb2.Photo(data=b"junk")), photo_query(photos[1])]
    first, refused, last = stub.StreamVotes((pb.StreamVotesRequest(query=query) for query in queries), **signed)
    assert refused.error.code == "UNREADABLE_PICTURE"
    for photo, streamed in zip(photos, (first, last), strict=True):
        (ours,) = client.identify(photo)
        (theirs,) = stub.Decide(pb.DecideRequest(query=photo_query(photo)), **signed).decisions
        assert (theirs.person.name or None, theirs.candidates[0].score) == (
            ours.name,
            pytest.approx(ours.score, abs=0.1),  # the SDK sends its crop as JPEG
        )
        assert (
            streamed.votes.polls[0].ballots
            == stub.Vote(pb.VoteRequest(query=photo_query(photo)), **signed).polls[0].ballots
        )


def test_concurrent_and_async_answers_equal_serial_ones(server, client, enrolled, orl):
    photos = [photos[-1] for photos in orl.values()]

    def outcome(answers):
        return [(face.name, pytest.approx(face.score, abs=0.01)) for (face,) in answers]

    async def together():
        async with AsyncClient(server.address, server.token) as other:
            with pytest.raises(NotFound):
                await other.forget("Nobody")
            return await asyncio.gather(*map(other.identify, photos))

    serial = [(face.name, face.score) for (face,) in map(client.identify, photos)]
    with ThreadPoolExecutor(8) as pool:
        assert outcome(pool.map(client.identify, photos)) == serial
    assert outcome(asyncio.run(together())) == serial


def test_names_stay_text(client, orl, channel, signed):
    names = ["Zoë", "李明", "C.G.B. Spender", "a/b", "'); DROP TABLE people; --", "<img onerror=x>", "100%_"]
    for name, photos in zip(names, orl.values(), strict=False):
        client.enroll(unicodedata.normalize("NFD", name), photos[0])
        assert client.verify(name, photos[0]).name == name
    listed, token = [], ""
    while not listed or token:
        request = gallery_pb2.ListPeopleRequest(page_size=2, page_token=token)
        page = gallery_pb2_grpc.GalleryServiceStub(channel).ListPeople(request, **signed)
        listed, token = listed + [person.name for person in page.people], page.next_page_token
    assert listed == sorted(names, key=str.casefold)


def test_refusals_name_their_cause(server, client, enrolled):
    photo, blank = enrolled["s5"][4], np.zeros((200, 200, 3), np.uint8)
    assert client.identify(blank) == []
    assert [r.error and r.error.code for r in client.enroll("s5", [blank, b"", photo])] == [
        "NO_FACE",
        "UNREADABLE_PICTURE",
        None,
    ]
    for kind, cause, call in [
        (InvalidInput, "1 to 200", lambda: client.enroll(" ", photo)),
        (InvalidInput, "control", lambda: client.enroll("a\x1b[2Jb", photo)),
        (InvalidInput, "Unicode", lambda: client.enroll("Zo\udceb", photo)),
        (InvalidInput, "already named", lambda: client.rename("s5", "s6")),
        (InvalidInput, "must lie between", lambda: client.set_false_alarm_rate("s5", float("nan"))),
        (InvalidInput, "No face", lambda: client.verify("s5", blank)),
        (NotFound, "Nobody named", lambda: client.verify("Nobody", photo)),
        (NotFound, "no decision", lambda: client.feedback("0", "s5")),
        (AuthError, "does not accept", Client(server.address, "wrong").people),
    ]:
        with pytest.raises(kind, match=cause):
            call()


def test_malformed_requests_are_refused_cleanly(channel, signed, enrolled):
    vote = channel.unary_unary("/facequorum.v1.RecognitionService/Vote")
    crop = face_pb2.FaceCrop(image=enrolled["s5"][0].read_bytes())
    queries = [pb.Query(), pb.Query(faces=[crop]), pb.Query(faces=[crop] * 257), photo_query(enrolled["s5"][0], gate=9)]
    for request in [b"\xff\xff", *(pb.VoteRequest(query=query).SerializeToString() for query in queries)]:
        with pytest.raises(grpc.RpcError) as caught:
            vote(request, **signed)
        assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_server_that_is_down_or_silent(tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with (
            Client(address, "token") as client,
            pytest.raises(Unavailable, match=f"Cannot reach the server at {address}"),
        ):
            client.people()
        silent.listen()
        with Client(address, "token", timeout=0.3) as client, pytest.raises(Unavailable, match="did not answer"):
            client.people()
