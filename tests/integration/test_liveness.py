"""Real prints, live faces and turns of the head, against a server with the liveness networks."""

import base64
import io

import pytest
from PIL import Image

from facequorum.client import Client
from facequorum.client.watch import Camera, Mqtt
from facequorum.vision.video import Source
from tools.testkit.browser import call, web_address
from tools.testkit.cameras import broker, encode, subscribed
from tools.testkit.datasets import sface_folder
from tools.testkit.prints import london_turns
from tools.testkit.processes import Server, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory, shared):
    with Server(tmp_path_factory.mktemp("liveness"), "--models", sface_folder(liveness=True)) as server:
        with server.client() as client:
            client.enroll("Ana", shared / "data/prints/0001/still.jpg")
            client.enroll("Eve", shared / "data/london/001/smiling_front.jpg")
        yield server


@pytest.fixture(scope="module")
def frames(shared):
    """Two seconds each of Ana, of a print of her, and of her in such dim light that liveness is unsure."""
    live, held_up = (
        [frame.picture().pixels for frame in Source(str(shared / f"data/prints/0001/{clip}.mp4")).frames()]
        for clip in ("live_00_00_01_0", "print_00_01_03_0")
    )
    return {"live": live, "print": held_up, "dark": [frame // 4 for frame in live]}


@pytest.fixture
def story(client, frames, tmp_path):
    def story(*parts, watcher=client, sinks=(), **camera):
        clip = encode(tmp_path / "clip.mp4", [frame for part in parts for frame in frames[part]], fps=10)
        events = watcher.watch(Camera(clip, **camera), sinks=sinks)
        return [(e.event, e.name, e.reason, e.liveness) for e in events if e.event != "left"]

    return story


ANA, SPOOF = ("identified", "Ana", "recognised", "live"), ("unknown", None, "spoof", "spoof")


def as_photo(source, quality=90):
    image = Image.open(source) if hasattr(source, "suffix") else Image.fromarray(source)
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return {"data": base64.b64encode(file.getvalue()).decode()}


@pytest.mark.parametrize(
    ("mode", "parts", "events"),
    [
        (None, ["live", "print"], [ANA, SPOOF]),
        (None, ["print", "live"], [SPOOF, ANA]),
        (None, ["dark"], [("identified", "Ana", "recognised", "unsure")]),
        ("require", ["dark"], [("unknown", None, "not_live", "unsure")]),
        ("require", ["dark", "live"], [ANA]),
        ("report", ["live", "print"], [ANA, ("identified", "Ana", "recognised", "spoof")]),
        ("off", ["print"], [("identified", "Ana", "recognised", "not_checked")]),
    ],
)
def test_visits_in_each_mode(story, mode, parts, events):
    assert story(*parts, liveness=mode) == events


def test_a_spoof_reaches_home_assistant_and_the_console_whatever_the_device_asks(
    server, client, story, tmp_path, needs
):
    needs("mosquitto")
    with (
        Client(server.address, client.add_key("gate", liveness="refuse")) as device,
        broker(tmp_path) as mosquitto,
        subscribed(mosquitto.port) as messages,
    ):
        sinks = [Mqtt(f"mqtt://127.0.0.1:{mosquitto.port}")]
        assert story("print", watcher=device, sinks=sinks, liveness="off", name="gate") == [SPOOF]
        sent = wait_for(lambda: [text for topic, text in messages if topic.endswith("/gate/event")])[0]
    assert all(part in sent for part in ('"event_type": "unknown"', '"reason": "spoof"', '"name": null'))
    recent = call(web_address(server), server.token, "Console/ListDecisions", camera="gate")["decisions"]
    assert {(each["decision"]["reason"], each["decision"]["liveness"]) for each in recent} == {
        ("REASON_SPOOF", "LIVENESS_SPOOF")
    }


def test_files_are_checked_only_when_asked(server, client, frames, tmp_path, json_lines):
    live, held_up = frames["live"][0], frames["print"][5]
    answers = {mode: client.identify(held_up, liveness=mode)[0] for mode in (None, "report", "refuse")}
    assert {mode: (face.name, face.liveness) for mode, face in answers.items()} == {
        None: ("Ana", "not_checked"),
        "report": ("Ana", "spoof"),
        "refuse": (None, "spoof"),
    }
    assert client.verify("Ana", live, liveness="require").match
    assert client.enroll("Ana", held_up, liveness="refuse", force=True)[0].error.code == "NOT_LIVE"
    Image.fromarray(held_up).save(tmp_path / "print.png")
    done = server.run("verify", "Ana", tmp_path / "print.png", "--liveness", "refuse", "--json")
    assert (done.returncode, json_lines(done)[0]["reason"]) == (1, "spoof")


def test_the_server_checks_photos_and_tells_a_device_no_name_for_a_spoof(server, client, frames):
    token = client.add_key("kiosk", liveness="refuse")
    live, held_up = (
        call(web_address(server), token, "Recognition/Vote", query={"photo": as_photo(pixels)})["polls"][0]
        for pixels in (frames["live"][0], frames["print"][5])
    )
    assert (live["liveness"], held_up["liveness"]) == ("LIVENESS_LIVE", "LIVENESS_SPOOF")
    (ana,) = (person.id for person in client.people() if person.name == "Ana")
    outcomes = [{"decisionId": poll["decisionId"], "personId": ana} for poll in (live, held_up)]
    assert call(web_address(server), token, "Recognition/Report", outcomes=outcomes)["names"] == ["Ana", ""]


def test_a_challenge_is_accepted_once_from_its_own_key_and_one_person(server, client, shared):
    phone, other = (client.add_key(name, liveness="require") for name in ("phone", "other phone"))
    eve, someone = (
        dict(zip(("TURN_FRONT", "TURN_LEFT", "TURN_RIGHT"), london_turns(shared / "data/london" / person), strict=True))
        for person in ("001", "002")
    )

    def answer(quality, turning=eve):
        asked = call(web_address(server), phone, "Recognition/StartChallenge")
        photos = [as_photo((eve if turn == "TURN_FRONT" else turning)[turn], quality) for turn in asked["turns"]]
        challenge = {"challengeId": asked["challengeId"], "photos": photos}
        return {"photo": as_photo(eve["TURN_FRONT"], quality), "challenge": challenge}

    def decide(query, token=phone):
        found = call(web_address(server), token, "Recognition/Decide", query=query)
        return found.get("refused") or [(each["person"]["name"], each["liveness"]) for each in found["decisions"]]

    first = answer(90)
    assert decide(first, other) == "CHALLENGE_FAILED"
    assert decide(first) == [("Eve", "LIVENESS_LIVE")]
    fresh = answer(91)
    reused_id = fresh | {"challenge": fresh["challenge"] | {"challengeId": first["challenge"]["challengeId"]}}
    for query in (first, reused_id, answer(90), answer(92, turning=someone)):
        assert decide(query) == "CHALLENGE_FAILED"
    assert decide(fresh) == [("Eve", "LIVENESS_LIVE")]
