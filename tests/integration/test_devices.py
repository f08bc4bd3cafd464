"""What a device's key lets it learn and do. test_recovery.py has TLS, which needs a server of its own."""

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
