"""Clients that are not Python's: they merge alike, and can call the server."""

import base64
import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import proto
from google.protobuf.json_format import MessageToDict, ParseDict
from PIL import ExifTags, Image

from facequorum.committee import GatingNetwork, decide
from facequorum.v1 import committee_pb2 as pb
from facequorum.v1.recognition_pb2 import DecideResponse, VoteResponse
from tools.testkit.browser import chromium, web_address
from tools.testkit.processes import program

ROOT = Path(__file__).parents[2]
VECTORS = json.loads((ROOT / "docs/merge-vectors.json").read_text())
GATE = ParseDict(VECTORS["gate"], pb.Gate())


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_json(message):
    return MessageToDict(message, always_print_fields_with_no_presence=True)


def roughly(value):
    if isinstance(value, dict):
        return {key: roughly(each) for key, each in value.items()}
    return list(map(roughly, value)) if isinstance(value, list) else pytest.approx(value, abs=1e-4)


def random_votes(rng):
    experts = rng.permutation([*GATE.experts, "new", "newer"])[: rng.integers(1, 6)].tolist()
    terms = pb.Terms(gate=int(rng.integers(1, 4)), weights=rng.uniform(0.1, 1, len(experts)).tolist())
    terms.location, terms.decade, terms.false_alarm_rate = rng.normal(), rng.uniform(0.5, 3), rng.choice([0.1, 0.01])
    terms.lowest_measured_rate = rng.choice([0, 0.005, 0.05])
    votes, people = VoteResponse(terms=terms), rng.integers(1, 8)
    for face in range(rng.integers(1, 4)):
        poll = votes.polls.add(decision_id=str(face), box={"x": face}, conditions=rng.normal(0, 2, 2).tolist())
        poll.candidates.extend(
            pb.Candidate(person_id=str(each), false_alarm_rate=rng.choice([0, 0, 0.001])) for each in range(people)
        )
        for expert, scores in zip(experts, rng.normal(0.5, 1.5, (len(experts), people)), strict=True):
            poll.ballots.add(expert=expert, scores=scores.tolist(), result=scores.argmax(), confidence=rng.random())
        poll.liveness = rng.integers(len(pb.Liveness.values()))
        if rng.random() < 0.1:
            poll.veto = rng.choice([pb.REASON_SPOOF, pb.REASON_NOT_LIVE])
        if rng.random() < 0.3:
            poll.claim = rng.integers(people)
    return votes


@pytest.fixture(scope="module")
def java(needs, tmp_path_factory):
    needs("javac", "protoc", "grpc_java_plugin")
    path = run(ROOT / "client/java/build", tmp_path_factory.mktemp("java"), ROOT / "tests/data/MergeFromInput.java")
    return "java", "-XX:TieredStopAtLevel=1", "-cp", path.decode().strip()


@pytest.fixture
def in_python():
    network = GatingNetwork.from_proto(GATE)
    return lambda votes: [list(map(as_json, decide(each.polls, each.terms, network))) for each in votes]


@pytest.fixture
def in_java(java):
    def merge(votes):
        sent = io.BytesIO()
        for message in (GATE, *votes):
            proto.serialize_length_prefixed(message, sent)
        received = io.BytesIO(run(*java, "MergeFromInput", input=sent.getvalue()))
        return [as_json(proto.parse_length_prefixed(DecideResponse, received))["decisions"] for _ in votes]

    return merge


@pytest.fixture
def in_javascript(needs, running_server):
    needs("chromium")
    script = """async (text) => {
        const [{decide}, [gate, ...votes]] = [await import("./lib/merge.js"), JSON.parse(text)];
        return JSON.stringify(votes.map((each) => decide(each, gate)));
    }"""
    with chromium() as browser:
        page = browser.new_page()
        page.goto(web_address(running_server))
        yield lambda votes: json.loads(page.evaluate(script, json.dumps(list(map(as_json, (GATE, *votes))))))


@pytest.mark.parametrize("language", ["python", "javascript", "java"])
def test_every_client_passes_the_vectors_and_agrees_on_random_ballots(language, request, in_python):
    cases, rng = VECTORS["cases"], np.random.default_rng(0)
    random = [random_votes(rng) for _ in range(200)]
    merged = request.getfixturevalue(f"in_{language}")([ParseDict(c["votes"], VoteResponse()) for c in cases] + random)
    for case, decisions in zip(cases, merged, strict=False):
        assert decisions == roughly(case["decisions"]), case["name"]
    if language != "python":
        assert merged[len(cases) :] == roughly(in_python(random))


def phone_photo(face, path):
    """As a phone held upright saves it: large, lying on its side, and with a note of how to turn it."""
    picture = Image.new("RGB", (1512, 2016), "#303030")
    picture.paste(Image.open(face).resize((736, 896), Image.Resampling.BICUBIC), (388, 500))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=95)
    return path


def test_the_java_client_enrols_identifies_verifies_and_gives_feedback(java, server, client, enrolled, orl, tmp_path):
    client.forget("s5")
    faces = enrolled["s5"][0], enrolled["s5"][4], orl["s40"][0]
    photos = [phone_photo(face, tmp_path / f"{index}.jpg") for index, face in enumerate(faces)]
    environment = os.environ | {"FACEQUORUM_TOKEN": client.add_key("android", "enroller")}
    said = run(*java, "Example", server.address.split(":")[1], "Ana", *photos, __file__, env=environment, text=True)
    client.revoke_key("android")
    assert said.splitlines() == [
        "enrolled: Ana",
        *("identified: Ana", "verified: true"),
        *("identified: REASON_UNKNOWN", "verified: false"),
        "refused: UNREADABLE_PICTURE",
    ]


def test_grpcurl_does_every_mobile_flow_through_reflection(needs, server, enrolled, tmp_path):
    needs("grpcurl")
    grpcurl = program("grpcurl"), "-plaintext", "-H", f"authorization: Bearer {server.token}"

    def call(rpc, **request):
        method = "facequorum.v1." + rpc.replace("/", "Service/")
        return json.loads(run(*grpcurl, "-d", "@", server.address, method, input=json.dumps(request), text=True))

    def photo(path):
        return {"data": base64.b64encode(path.read_bytes()).decode()}

    def decided(**query):
        return call("Recognition/Decide", query={"camera": "grpcurl", **query})["decisions"][0]

    assert b"facequorum.v1.RecognitionService" in run(*grpcurl, server.address, "list")
    good = photo(phone_photo(enrolled["s5"][4], tmp_path / "good.jpg"))
    Image.open(enrolled["s5"][5]).resize((16, 20)).save(tmp_path / "far.png")
    far = photo(tmp_path / "far.png") | {"cropped": True}
    assert decided(photo=good)["person"]["name"] == "s5"
    assert decided(photo=good, claimed_name="s6")["reason"] == "REASON_UNKNOWN"
    assert decided(photo=far)["reason"] == "REASON_TOO_SMALL"
    claim = decided(photo=good, claimed_name="s5")
    assert claim["reason"] == "REASON_RECOGNISED"
    assert call("Recognition/Feedback", decision_id=claim["decision_id"], name="s5")["camera"] == "grpcurl"
    enrolment = call("Gallery/Enroll", name="s5", samples=[{"photo": good}, {"photo": far}])
    assert [result.get("reason") for result in enrolment["results"]] == [None, "REASON_TOO_SMALL"]
    assert enrolment["person"]["samples"] == 4
