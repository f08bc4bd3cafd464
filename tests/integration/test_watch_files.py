"""Visits in video files, against a real server."""

import asyncio
import itertools
import json

import av
import pytest

from facequorum.client import AsyncClient, InvalidInput
from facequorum.client.watch import Camera
from facequorum.client.watch.config import read_config
from facequorum.vision.video import Source
from tools.testkit.cameras import FPS, damaged, ffmpeg, film, retimed


@pytest.fixture
def story(client, tmp_path):
    def story(seconds, scene, fps=FPS, **camera):
        events = client.watch(Camera(film(tmp_path / "film.mp4", seconds, scene, fps=fps), **camera))
        return [(event.event, event.name) for event in events]

    return story


def visit(name):
    return [("identified" if name else "unknown", name), ("left", name)]


@pytest.fixture
def ana(enrolled):
    return enrolled["s5"][4]


@pytest.fixture
def ben(enrolled):
    return enrolled["s6"][1]


@pytest.fixture
def stranger(orl):
    return orl["s40"][0]


def test_an_empty_room(story):
    assert story(2, lambda t: []) == []


def test_one_visit_through_a_short_occlusion(story, ana):
    assert story(5, lambda t: [(ana, 50 + 70 * t, 150)] * (not 2 < t < 2.8)) == visit("s5")


@pytest.mark.parametrize(("cooldown", "visits"), [(5, 1), (1, 2)])
def test_the_cooldown_decides_whether_someone_left(story, ana, stranger, cooldown, visits):
    for photo, name in [(ana, "s5"), (stranger, None)]:
        assert (
            story(7, lambda t, p=photo: [(p, 60 * t, 150)] * (not 2 < t < 5), cooldown=cooldown) == visit(name) * visits
        )


def test_two_people_cross(story, ana, ben):
    events = story(6, lambda t: [(ana, 20 + 75 * t, 140), (ben, 470 - 75 * t, 160)])
    assert sorted(events) == sorted(visit("s5") + visit("s6"))


def test_another_person_takes_over_a_track(story, ana, ben, stranger):
    events = story(12, lambda t: [([ana, stranger, ben][int(t // 4)], 250, 150)], cooldown=0)
    assert [event for event in events if event[0] != "left"] == [visit(name)[0] for name in ("s5", None, "s6")]
    assert len(events) == 6


def test_one_name_is_not_given_to_two_tracks(story, ana):
    assert sorted(story(3, lambda t: [(ana, 50, 150), (ana, 400, 150)]), key=str) == sorted(
        visit("s5") + visit(None), key=str
    )


def test_a_stranger_who_lingers_stays_one_unknown(story, enrolled, orl):
    assert story(20, lambda t: [(orl["s40"][int(t / 2)], 250, 150)]) == visit(None)


def test_zone_and_smallest_face(story, ana, ben):
    def scene(t):
        return [(ana, 50, 150), (ben, 400, 150)]

    assert story(1, scene, zone=(0.5, 0, 1, 1)) == visit("s6")
    assert story(1, scene, smallest_face=200) == []


def test_rotation_by_setting_and_by_a_phones_tag(client, ana, tmp_path, needs):
    sideways = film(tmp_path / "sideways.mp4", 1, lambda t: [(ana, 50, 150)], turns=1)
    assert [event.name for event in client.watch(Camera(sideways, rotation=90))] == ["s5"] * 2
    needs("ffmpeg")
    tagged, upright = tmp_path / "tagged.mp4", tmp_path / "upright.mp4"
    with av.open(str(sideways)) as source, av.open(str(tagged), "w") as copy:
        stream = copy.add_stream("h264", FPS, width=480, height=640)
        stream.set_display_rotation(-90)
        for frame in source.decode():
            copy.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"), "rgb24")))
        copy.mux(stream.encode())
    ffmpeg("-i", tagged, upright)  # it applies the tag
    for video in (tagged, upright):
        assert [event.name for event in client.watch(video)] == ["s5"] * 2


def test_a_slow_camera_reports_the_same_visits(client, ana, orl, tmp_path):
    def scene(n):
        return [(ana, 30 + 40 * n, 150)] * (n < 6) + [(orl["s40"][n % 10], 250, 150)] * (12 <= n < 22)

    clip = film(tmp_path / "clip.mp4", 24 / FPS, lambda t: scene(round(t * FPS)))
    irregular = [0, *itertools.accumulate([0.2, 4, 0.2, 0.2, 7, 1] * 4)]
    for seconds in (lambda n: 2 * n, lambda n: 15 * n, irregular.__getitem__):
        events = list(client.watch(retimed(clip, tmp_path / "slow.mkv", seconds)))
        assert [(event.event, event.name) for event in events] == visit("s5") + visit(None)
        assert [(event.arrived, event.time) for event in events[1::2]] == [
            pytest.approx((seconds(first), seconds(last))) for first, last in [(0, 5), (12, 21)]
        ]


def test_on_a_slow_camera_one_frame_is_a_visit(story, ana, stranger):
    assert story(8, lambda t: [(stranger, 250, 150)] * (t == 2), fps=0.5) == visit(None)
    shown = {0: ana, 2: ana, 4: stranger}
    events = story(8, lambda t: [(shown.get(t), 250, 150)] * (t in shown), fps=0.5)
    assert sorted(events, key=str) == sorted(visit("s5") + visit(None), key=str)


def test_on_a_slow_camera_one_frame_without_the_face_is_within_the_cooldown(story, ana, stranger):
    for photo, name in [(ana, "s5"), (stranger, None)]:
        assert story(20, lambda t, p=photo: [(p, 250, 150)] * (t != 8), fps=0.5) == visit(name)


def test_a_pause_in_recording_parts_two_strangers_visits(client, enrolled, orl, tmp_path):
    strangers = list(orl.values())[-2:]
    clip = film(tmp_path / "clip.mp4", 2, lambda t: [(strangers[t < 1][0], 250, 150)])
    events = client.watch(retimed(clip, tmp_path / "paused.mp4", lambda n: n / FPS + 120 * (n >= FPS)))
    assert [(event.event, event.name) for event in events] == visit(None) * 2


def test_pixels_that_are_not_square_with_rotation(client, ana, tmp_path, needs):
    needs("ffmpeg")
    sideways = film(tmp_path / "sideways.mp4", 1, lambda t: [(ana, 50, 150)], turns=1)
    ffmpeg("-i", sideways, "-vf", "scale=240:640,setsar=2", tmp_path / "squeezed.mp4")
    assert [event.name for event in client.watch(Camera(tmp_path / "squeezed.mp4", rotation=90))] == ["s5"] * 2


def test_a_damaged_frame_gives_a_warning_and_ends_no_visit(server, ana, ben, tmp_path, json_lines):
    clip = film(tmp_path / "clip.mp4", 3, lambda t: [(ana, 50, 150) if t < 2 else (ben, 400, 150)])
    done = server.run("watch", damaged(clip, 10), "--json")
    events = [(event["event"], event["name"]) for event in json_lines(done)]
    assert events == [("identified", "s5"), ("identified", "s6"), ("left", "s5"), ("left", "s6")]
    assert (done.returncode, "clip.mp4 is damaged" in done.stderr) == (0, True)


def test_the_async_client(server, ana, tmp_path):
    async def names():
        async with AsyncClient(server.address, server.token) as client:
            return [event.name async for event in client.watch(film(tmp_path / "a.mp4", 1, lambda t: [(ana, 50, 150)]))]

    assert asyncio.run(names()) == ["s5"] * 2


def test_several_cameras_from_toml_with_log_drawing_and_summary(server, ana, stranger, tmp_path, json_lines):
    film(tmp_path / "a.mp4", 2, lambda t: [(ana, 50, 150)] * (t > 1))
    film(tmp_path / "b.mp4", 2, lambda t: [(stranger, 50, 150)])
    (tmp_path / "cameras.toml").write_text(
        '[[camera]]\nname = "Front door"\nsource = "a.mp4"\ndraw = "drawn.mp4"\n'
        '[[camera]]\nsource = "b.mp4"\n[log]\npath = "events.jsonl"\n'
    )
    done = server.run("watch", tmp_path / "cameras.toml", "--json", "--summary")
    *events, summary = json_lines(done)
    assert sorted((e["camera"], e["event"], e["name"]) for e in events) == [
        ("Front door", "identified", "s5"),
        ("Front door", "left", "s5"),
        ("b.mp4", "left", None),
        ("b.mp4", "unknown", None),
    ]
    assert summary["visits"][1] == {
        "camera": "Front door",
        "name": "s5",
        "from": pytest.approx(1.2, abs=0.2),
        "to": pytest.approx(1.9, abs=0.1),
    }
    logged = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert sorted(logged, key=str) == sorted(events, key=str)
    drawn = [frame.picture().pixels.astype(int) for frame in Source(str(tmp_path / "drawn.mp4")).frames()]
    assert [bool((pixels[..., 1] - pixels[..., 0]).max() > 80) for pixels in (drawn[0], drawn[-1])] == [False, True]
    assert len(drawn) == 2 * FPS
    assert server.run("feedback", events[0]["decision_id"], "--stranger").returncode == 0
    again = server.run("watch", tmp_path / "cameras.toml")
    assert (again.returncode, "must be a new" in again.stderr) == (2, True)


def test_a_file_that_is_no_video(server, tmp_path):
    (tmp_path / "junk.mp4").write_text("junk")
    for name, cause in [("junk.mp4", "Cannot read junk.mp4"), ("absent.mp4", "no video file")]:
        done = server.run("watch", tmp_path / name)
        assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[camera]]\nsource = "0"\nrotaton = 90', "unknown key 'rotaton' in camera"),
        ('sever = "x"\n[[camera]]\nsource = "0"', "unknown key 'sever'"),
        ('[[camera]]\nsource = "0"\n[mqtt]\nurl = "mqtt://localhost"\ntopic = "x"', "unknown key 'topic' in mqtt"),
        ('[[camera]]\nname = "door"', "needs 'source'"),
        ('[[camera]]\nsource = "0"\nzone = [0, 0, 640, 480]', "zone must be"),
        ('[[camera]]\nsource = "0"\ncooldown = "5"', "cooldown must be"),
        ('[[camera]]\nsource = "0"\n[[webhook]]\nurl = "http://localhost"', "needs 'secret'"),
        ('[[camera]]\nsource = "rtsps://localhost"\ncertificate = "c.toml"', "c.toml as a PEM certificate"),
        ('[[camera]]\nsource = "0"\n[mqtt]\nurl = "mqtts://localhost"\nca = "absent.pem"', "absent.pem as a PEM"),
        ("", "no ..camera"),
        ("[[camera", "end of document"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        read_config(tmp_path / "c.toml")


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:hunter2@cam.invalid:554/live",
        "rtsp://admin:hun/ter2@cam.invalid/live",
        "rtsp://admin:12/hun?ter2@cam.invalid/live",
        "rtsp://admin:p@hunter2@cam.invalid/live",
        "rtsp://admin:p@hunter2/x@cam.invalid/live",
        "http://cam.invalid/video?user=admin&pwd=hunter2",
        "rtsp://cam.invalid/user=admin_password=hunter2_channel=1",
        "admin:hunter2@cam.invalid/live",
    ],
)
def test_a_sources_label_has_no_password(address):
    assert Source(address).label in ("cam.invalid", "camera")
    assert "ter2" not in repr(Source(address))
