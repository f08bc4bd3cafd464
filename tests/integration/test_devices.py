"""What a device's key lets it learn and do. test_recovery.py has TLS, which needs a server of its own."""

import json
import queue

import grpc
import pytest

from facequorum.client import AuthError, Client, NotFound
from facequorum.v1 import face_pb2, recognition_pb2_grpc
from facequorum.v1 import recognition_pb2 as pb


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


def test_a_devices_feedback_moves_only_its_own_votes_shows_in_status_and_can_be_reset(server, client, key, enrolled):
    def ask(caller):
        return caller.identify(enrolled["s5"][4], camera="hall", all_votes=True)[0]

    def shown(caller, **camera):
        found = caller.status(**camera).feedback
        return [(each.key, each.answers, each.threshold_offset) for each in found if each.camera == "hall"]

    def drop(caller):
        return pytest.approx(before - ask(caller).score, abs=0.02)

    with Client(server.address, key("liar")) as liar, Client(server.address, key("hall")) as hall:
        before = ask(hall).score
        for _ in range(4):
            liar.feedback(ask(liar).decision_id, stranger=True)
        assert [drop(liar), drop(hall), drop(client)] == [0.2, 0, 0]

        answered = ask(liar).decision_id
        client.feedback(answered, stranger=True)
        with pytest.raises(AuthError, match="admin has answered"):
            liar.feedback(answered, "s5")
        assert [drop(liar), drop(hall), drop(client)] == [0.25, 0.05, 0.05]
        assert shown(client) == shown(liar, camera="hall") == [(None, 1, 0.05), ("liar", 4, 0.25)]
        assert (shown(hall, camera="hall"), shown(hall)) == ([(None, 1, 0.05)], [])
        table = [line.split() for line in server.run("status").stdout.splitlines()]
        assert ["hall", "key", "liar", "that", "key", "4", "+0.25", "none"] in table

        assert json.loads(server.run("reset-feedback", "hall", "--json").stdout) == {"camera": "hall", "answers": 5}
        assert (drop(liar), shown(client), client.reset_feedback("hall")) == (0, [], 0)
        assert [(entry.actor, entry.action) for entry in client.audit("camera:hall")] == [("owner", "reset_feedback")]

        liar.feedback(ask(liar).decision_id, stranger=True)
        client.revoke_key("liar")
        assert client.reset_feedback("hall") == 0


def test_a_reset_that_names_no_camera_is_refused(server, channel):
    stub = recognition_pb2_grpc.RecognitionServiceStub(channel)
    with pytest.raises(grpc.RpcError, match="Name the camera"):
        stub.ResetFeedback(pb.ResetFeedbackRequest(), **signed(server.token))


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
