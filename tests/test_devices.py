"""Keys, roles and TLS."""

import queue
import shutil

import grpc
import pytest
from harness import Server

from facequorum.client import AuthError, Client, NotFound, Unavailable
from facequorum.client.wire import RPCS
from facequorum.v1 import face_pb2, recognition_pb2_grpc
from facequorum.v1 import recognition_pb2 as pb

FOR_DEVICES = {"Vote", "StreamVotes", "Decide", "Report", "Feedback", "GetGate", "GetDetector", "GetStatus"}


@pytest.fixture
def key(client):
    yield client.add_key
    for each in client.list_keys():
        client.revoke_key(each.name)


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as channel:
        yield channel


def signed(token):
    return {"metadata": [("authorization", f"Bearer {token}")], "timeout": 60}


def test_each_role_may_call_only_its_own_rpcs(client, key, channel):
    def not_refused(token, refusal):
        for rpc in RPCS.values():
            call = channel.stream_stream(f"/{rpc.containing_service.full_name}/{rpc.name}")(
                iter([b""]), **signed(token)
            )
            if status(call) != refusal:
                yield rpc.name

    def status(call):
        try:
            list(call)
        except grpc.RpcError as error:
            return error.code()

    everything = {rpc.name for rpc in RPCS.values()}
    for role, allowed in {"device": FOR_DEVICES, "enroller": FOR_DEVICES | {"Enroll"}, "admin": everything}.items():
        token = key(role, role)
        assert set(not_refused(token, grpc.StatusCode.PERMISSION_DENIED)) == allowed
        client.revoke_key(role)
        assert set(not_refused(token, grpc.StatusCode.UNAUTHENTICATED)) == set()


def test_a_device_learns_only_accepted_names(server, client, key, channel, enrolled, orl):
    client.rename("s5", "Accepted Person")
    client.rename("s6", "Hidden Person")
    token, stub = key("door"), recognition_pb2_grpc.RecognitionServiceStub(channel)
    query = pb.Query(photo=face_pb2.Photo(data=enrolled["s5"][4].read_bytes()))
    (poll,) = stub.Vote(pb.VoteRequest(query=query), **signed(token)).polls
    assert [candidate.name for candidate in poll.candidates] == [""] * 10
    outcomes = [pb.Outcome(decision_id=poll.decision_id, person_id=c.person_id) for c in poll.candidates]
    assert set(stub.Report(pb.ReportRequest(outcomes=outcomes), **signed(token)).names) == {"", "Accepted Person"}
    (decision,) = stub.Decide(pb.DecideRequest(query=query), **signed(token)).decisions
    assert [candidate.name for candidate in decision.candidates] == ["Accepted Person", "", "", "", ""]
    with Client(server.address, token) as device:
        assert device.identify(enrolled["s5"][4])[0].name == "Accepted Person"
        (stranger,) = device.identify(orl["s40"][0])
        assert {each.name for each in [*stranger.candidates, *stranger.votes.values()]} == {None}


def test_a_device_gives_feedback_only_on_its_own_decisions(server, key, enrolled):
    with Client(server.address, key("one")) as one, Client(server.address, key("two", "enroller")) as two:
        decision_id = one.identify(enrolled["s5"][4], camera="own")[0].decision_id
        one.feedback(decision_id, "s5")
        with pytest.raises(NotFound):
            two.feedback(decision_id, "s5")
        with pytest.raises(AuthError, match="force"):
            two.enroll("Twin", enrolled["s5"][0], force=True)


def test_revoking_ends_an_idle_stream_and_tokens_are_not_on_disk(server, client, key, channel):
    token, requests = key("door"), queue.SimpleQueue()
    assert not [path for path in server.data.iterdir() if token.encode() in path.read_bytes()]
    stream = recognition_pb2_grpc.RecognitionServiceStub(channel).StreamVotes(iter(requests.get, None), **signed(token))
    requests.put(pb.StreamVotesRequest())
    assert next(stream).error.code == "INVALID_REQUEST"
    client.revoke_key("door")
    with pytest.raises(grpc.RpcError) as caught:
        next(stream)
    requests.put(None)
    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_tls_then_mutual_tls_with_keys_that_outlive_a_restart(tmp_path, no_models, json_lines):
    server = Server(tmp_path, "--models", no_models, "--tls", tmp_path / "tls")
    assert server.run("certs", tmp_path / "tls", "--host", "door.example").returncode == 0
    assert server.run("certs", tmp_path / "other", "--device", "pi").returncode == 0
    assert "door.example" in server.run("certs", tmp_path / "tls", "--device", "pi").stdout
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "tls").rglob("*.key")} == {0}
    (only_ca := tmp_path / "only-ca").mkdir()
    for folder in (only_ca, foreign := tmp_path / "other/devices/pi"):
        shutil.copy(tmp_path / "tls/ca.pem", folder)

    def reaches(tls):
        with Client(server.address, token, data=tmp_path / "nowhere", tls=tls) as device:
            try:
                return device.status().ready
            except Unavailable:
                return False

    folders = [None, tmp_path / "other", only_ca, foreign, tmp_path / "tls/devices/pi"]
    with server:
        token = json_lines(server.run("keys", "add", "pi", "--json"))[0]["token"]
        assert [reaches(tls) for tls in folders] == [False, False, True, True, True]
        server.stop()
        server.start("--mutual-tls")
        assert [reaches(tls) for tls in folders] == [False, False, False, False, True]
        assert [key["name"] for key in json_lines(server.run("keys", "list", "--json"))] == ["pi"]
