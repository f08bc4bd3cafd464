"""Every RPC in the protos, over every transport: who may call it, and what bad requests get."""

import math
import random
import time
from contextlib import closing, contextmanager

import psutil
import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.json_format import MessageToJson
from google.protobuf.message_factory import GetMessageClass

from facequorum import vision
from facequorum.server.gateway.calls import MAX_MESSAGE
from tools.testkit.transports import RPCS, Transports

FOR_DEVICES = {
    "Vote",
    "BatchVote",
    "StreamVotes",
    "Decide",
    "Report",
    "Feedback",
    "GetGate",
    "GetDetector",
    "GetLiveness",
    "StartChallenge",
    "GetStatus",
}
FOR_ENROLLERS = FOR_DEVICES | {"Enroll", "BatchEnroll"}
CLEAN = {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "UNAVAILABLE"}
ROUNDS = 40
BOMBS = [b"P5 60000 60000 255 ", b"P5 10000 10000 255 \0"]
"""Pictures that claim to be huge."""


@pytest.fixture
def transports(server, client):
    with closing(Transports(server)) as transports:
        yield transports
    for key in client.list_keys():
        client.revoke_key(key.name)
    for calibration in client.status().calibrations:
        client.forget_calibration(calibration.camera)


@contextmanager
def capped(server, more):
    """The server can take only so many more bytes. On leaving, it must be well and have logged no failure."""
    process, logged = psutil.Process(server.process.pid), len(server.log.read_text())
    before = process.rlimit(psutil.RLIMIT_DATA)
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + more, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, before)
    assert "ERROR" not in server.log.read_text()[logged:]
    with server.client() as client:
        assert client.status().ready


def test_every_rpc_refuses_a_missing_revoked_or_too_weak_key(client, transports):
    def statuses(token):
        return [(rpc.name, send(rpc, b"", token)) for rpc in RPCS for send in transports.carrying(rpc)]

    for token in (None, "", "wrong"):
        assert {status for _, status in statuses(token)} == {"UNAUTHENTICATED"}
    everything = {rpc.name for rpc in RPCS}
    for role, allowed in {"device": FOR_DEVICES, "enroller": FOR_ENROLLERS, "admin": everything}.items():
        token = client.add_key(role, role)
        for name, status in statuses(token):
            assert status in (CLEAN if name in allowed else ["PERMISSION_DENIED"]), (role, name)
        client.revoke_key(role)
        assert {status for _, status in statuses(token)} == {"UNAUTHENTICATED"}


class Fuzzer:
    """Fills any message from its descriptor, often with values good enough to get past the first checks."""

    def __init__(self, texts, pictures):
        self.random, self.texts, self.pictures = random.Random(), texts, pictures

    def message(self, descriptor):
        message = GetMessageClass(descriptor)()
        for field in descriptor.fields:
            if self.random.random() < 0.35 and field.name != "camera":  # so that the unnamed camera learns nothing
                continue
            if field.message_type and field.message_type.GetOptions().map_entry:
                continue
            if field.is_repeated:
                getattr(message, field.name).extend(self.value(field) for _ in range(self.random.choice([0, 1, 1, 3])))
            elif field.message_type:
                getattr(message, field.name).CopyFrom(self.value(field))
            else:
                setattr(message, field.name, self.value(field))
        if descriptor.name == "Query" and self.is_tame():
            message.ClearField(self.random.choice(["faces", "photo"]))
        if descriptor.name in ("Query", "Sample") and self.is_tame():
            message.ClearField("challenge")
            message.ClearField("face_liveness")
        return message

    def request(self, descriptor):
        self.wildness = self.random.choice([0.05, 0.2, 0.6])
        return self.message(descriptor)

    def is_tame(self):
        return self.random.random() > self.wildness

    def value(self, field):
        choose, tame = self.random.choice, self.is_tame()
        odd = ["\0", "a" * 5000, "%s{0}'\"\\;--", "../../x", "\u202e\U0001f600", " ", "nan x", "-1", "9" * 30, "\u00b2"]
        match field.cpp_type:
            case Field.CPPTYPE_MESSAGE:
                return self.message(field.message_type)
            case Field.CPPTYPE_STRING if field.type == Field.TYPE_BYTES:
                picture = b"" if "digest" in field.name else choose(self.pictures)
                return picture if tame else choose([self.damaged(picture), self.random.randbytes(20), *BOMBS])
            case Field.CPPTYPE_STRING:
                return choose(self.texts.get(field.name, self.texts["name"]) if tame else odd)
            case Field.CPPTYPE_FLOAT | Field.CPPTYPE_DOUBLE:
                return 0 if tame else choose([-1, 0.01, 84, 1e-40, 3e38, math.nan, math.inf, time.time() + 1e6])
            case Field.CPPTYPE_BOOL:
                return choose([False, True])
            case Field.CPPTYPE_UINT32 | Field.CPPTYPE_UINT64:
                return choose([0, 1, 2, 2**32 - 1])
        return choose([0, 1, 2, 3] if tame else [99, -1, 2**31 - 1, -(2**31)])

    def damaged(self, data):
        data = bytearray(data[: self.random.choice([None, self.random.randint(0, len(data))])])
        for _ in range(self.random.randint(1, 4) if data else 0):
            data[self.random.randrange(min(len(data), self.random.choice([40, 10**6])))] = self.random.randrange(256)
        return bytes(data)


def test_fuzzed_requests_end_in_clean_errors_only(server, client, transports, orl, probes):
    names = list(orl)[:4]
    for name in names:
        client.enroll(name, orl[name][:1])
    decisions = [client.identify(orl[name][1], camera="fuzz")[0].decision_id for name in names]
    crops = [
        vision.encode_crop(probes[name][2].portrait.crop, lossless) for name in names for lossless in (True, False)
    ]
    fuzzer = Fuzzer(
        {"name": names, "decision_id": decisions, "camera": ["fuzz"], "request_id": ["", "one", "two"]},
        [*crops, orl["s5"][3].read_bytes()],
    )
    seen = set()
    with capped(server, 2**30):
        for rpc in sorted(RPCS, key=lambda rpc: rpc.name == "Forget"):
            fuzzer.random.seed(rpc.name)  # so that a new RPC changes nothing for the others
            for _ in range(ROUNDS if rpc.input_type.fields else 4):
                message, send = fuzzer.request(rpc.input_type), fuzzer.random.choice(transports.carrying(rpc))
                body = message.SerializeToString()
                if send == transports.connect and fuzzer.random.random() < 0.5:
                    send, body = transports.json, MessageToJson(message).encode()
                status = send(rpc, fuzzer.damaged(body) if fuzzer.random.random() < 0.2 else body, server.token)
                assert status in CLEAN, (rpc.name, send.__name__, str(message)[:1000])
                seen.add((rpc.name, status))
    for names in (
        {"Vote", "Decide"},
        {"Enroll", "BatchEnroll"},
        {"UpdatePerson"},
    ):  # it got past the checks, and was stopped by them
        assert {status for name, status in seen if name in names} >= {"OK", "INVALID_ARGUMENT"}, names


def test_huge_requests_are_refused_without_being_unpacked(server, transports):
    (enroll,) = (rpc for rpc in RPCS if rpc.name == "Enroll")
    empty_samples = b"\x12\x00" * (MAX_MESSAGE // 2)
    with capped(server, 2**29):
        for send in transports.carrying(enroll):
            assert send(enroll, empty_samples, server.token) == "INVALID_ARGUMENT"
        assert transports.grpc(enroll, empty_samples + b"\x12\x00", server.token) == "INVALID_ARGUMENT"
        in_json = b'{"samples": [' + b"{}," * (MAX_MESSAGE // 4) + b"{}]}"
        assert transports.json(enroll, in_json, server.token) == "INVALID_ARGUMENT"
