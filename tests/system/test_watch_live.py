"""Live cameras and sinks: MediaMTX fed by ffmpeg, an MJPEG server, mosquitto and a webhook, all on loopback."""

import asyncio
import itertools
import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest
import standardwebhooks

from facequorum.client import AsyncClient
from facequorum.client.watch import Camera, Mqtt, Sink, Webhook
from tools.testkit.cameras import (
    PASSWORD,
    broker,
    certificate,
    film,
    http_server,
    mjpeg_camera,
    publisher,
    rtsp_server,
    subscribed,
)
from tools.testkit.processes import COMMAND, free_port, wait_for

SECRET = "whsec_" + "c2VjcmV0" * 4


@pytest.fixture
def clip(enrolled, tmp_path):
    return film(tmp_path / "clip.mp4", 2, lambda t: [(enrolled["s5"][4], 250, 150)])


@contextmanager
def watching(server, folder, *arguments, **environment):
    """The command, and functions that give its events and its log so far."""
    out, err = folder / "out", folder / "err"
    with out.open("w") as stdout, err.open("w") as stderr:
        command = [*COMMAND, "watch", *map(str, arguments), "--json", "--cooldown", "1"]
        process = subprocess.Popen(command, env=server.env | environment, stdout=stdout, stderr=stderr)
    try:
        yield process, lambda: [json.loads(line).get("event") for line in out.read_text().splitlines()], err.read_text
    finally:
        process.kill()
        process.wait()


def test_rtsp_recovers_from_a_late_stalled_and_restarted_camera(server, clip, tmp_path, needs):
    needs("mediamtx", "ffmpeg")
    with rtsp_server(tmp_path) as rtsp, watching(server, tmp_path, rtsp.url) as (process, events, log):
        wait_for(lambda: "Reconnecting" in log())
        with publisher(clip, rtsp.url) as camera:
            wait_for(lambda: events() == ["identified"])
            camera.process.send_signal(signal.SIGSTOP)
            wait_for(lambda: events() == ["identified", "left"] and log().count("Reconnecting") > 1)
        rtsp.stop()
        with publisher(clip, rtsp.start().url):
            wait_for(lambda: events() == ["identified", "left", "identified"])
            process.terminate()
            assert process.wait(30) == 0
        assert events() == ["identified", "left"] * 2
        assert PASSWORD not in log() + (tmp_path / "out").read_text()


def test_a_wrong_camera_password_is_named_and_not_shown(server, tmp_path, needs):
    needs("mediamtx")
    with (
        rtsp_server(tmp_path) as rtsp,
        watching(server, tmp_path, rtsp.url.replace(PASSWORD, "hunter2")) as (process, _, log),
    ):
        wait_for(lambda: "401" in log())
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert "hunter2" not in log()


@pytest.fixture
def mjpeg(clip):
    with mjpeg_camera(clip) as camera:
        yield camera


def test_mjpeg_outlasts_a_silent_server_and_ends_on_a_revoked_key(server, client, mjpeg, tmp_path):
    url, in_view = mjpeg
    with watching(server, tmp_path, url, FACEQUORUM_TOKEN=client.add_key("pi")) as (process, events, log):
        wait_for(lambda: "connected" in log())
        os.kill(server.process.pid, signal.SIGSTOP)
        try:
            in_view.set()
            wait_for(lambda: "Nobody is named" in log())
            assert events() == []
        finally:
            os.kill(server.process.pid, signal.SIGCONT)
        wait_for(lambda: events() == ["identified"])
        in_view.clear()
        wait_for(lambda: events() == ["identified", "left"])
        client.revoke_key("pi")
        in_view.set()
        assert process.wait(30) == 2
        assert "revoked" in log()


def test_a_slow_live_camera_reports_a_strangers_one_visit(client, enrolled, orl, tmp_path):
    """Its frames are further apart than a face may be hidden, and than the cooldown."""
    clip = film(tmp_path / "clip.mp4", 0.1, lambda t: [(orl["s40"][0], 250, 150)])
    with mjpeg_camera(clip, fps=0.6) as (url, in_view), client.watch(Camera(url, cooldown=0)) as watcher:
        in_view.set()
        events = iter(watcher)
        arrival = next(events)
        in_view.clear()
        assert (arrival.event, arrival.reason, next(events).event) == ("unknown", "unknown", "left")
        assert arrival.time - arrival.arrived > 1.5  # it took several frames of one track


def test_watch_and_calibrate_take_a_cameras_certificate(server, clip, tmp_path, needs):
    needs("openssl")
    own = certificate(tmp_path / "own.pem", "IP Camera")
    with mjpeg_camera(clip, tls=own) as (url, in_view):
        calibrate = ["calibrate", url, "--camera", "door", "--seconds", 1]
        assert "--certificate" in server.run(*calibrate).stderr
        assert "No face was found" in server.run(*calibrate, "--certificate", own).stderr
        in_view.set()
        with watching(server, tmp_path, url, "--certificate", own) as (_, events, _):
            assert wait_for(events) == ["identified"]


def test_async_with_ends_the_watch_and_its_visits(server, mjpeg):
    url, in_view = mjpeg
    in_view.set()

    async def events():
        async with AsyncClient(server.address, server.token) as client:
            async with client.watch(url) as watcher:
                first = await anext(stream := aiter(watcher))
            assert not any(watcher.online.values())
            return [first.event, *[event.event async for event in stream]]

    assert asyncio.run(events()) == ["identified", "left"]


def test_webhooks_are_signed_and_retried(client, clip):
    received, statuses = [], itertools.chain([503], itertools.repeat(204))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        received.append((self.headers["webhook-id"], standardwebhooks.Webhook(SECRET).verify(body, dict(self.headers))))
        self.send_response(next(statuses))
        self.end_headers()

    with http_server(do_POST=do_POST) as url:
        list(client.watch(clip, sinks=[Webhook(url, SECRET)]))
    assert [event["event"] for _, event in received] == ["identified", "identified", "left"]
    assert received[0] == received[1]
    assert received[1][0] != received[2][0]


def test_a_stuck_sink_holds_up_nothing(client, clip):
    release = threading.Event()

    class Stuck(Sink):
        def send(self, event, deadline):
            release.wait(60)

    with client.watch(clip, sinks=[Stuck()]) as watcher:
        assert [event.event for event in itertools.islice(watcher, 2)] == ["identified", "left"]
        release.set()


def test_mqtt_discovery_availability_and_a_broker_that_restarts(client, mjpeg, tmp_path, needs):
    needs("mosquitto")
    url, in_view = mjpeg
    client.rename("s5", "a/b+# 李明")

    def discovered(messages):
        wait_for(lambda: sum(topic.endswith("/config") for topic, _ in messages) >= 2)
        return {topic.split("/")[1]: json.loads(text) for topic, text in messages if topic.endswith("/config")}

    def availability(messages, config):
        return [dict(messages).get(entry["topic"]) for entry in config["availability"]]

    with broker(tmp_path) as mosquitto:
        camera, sink = Camera(url, "C.G.B. door/+#"), Mqtt(f"mqtt://127.0.0.1:{mosquitto.port}")
        with client.watch(camera, sinks=[sink]):
            with subscribed(mosquitto.port) as messages:
                discovered(messages)
            mosquitto.stop()
            with subscribed(mosquitto.start().port) as messages:
                configs = discovered(messages)
                wait_for(lambda: availability(messages, configs["event"]) == ["online"] * 2)
                in_view.set()
                event = json.loads(wait_for(lambda: dict(messages).get(configs["event"]["state_topic"])))
                wait_for(lambda: json.loads(dict(messages).get(configs["sensor"]["state_topic"], "{}")).get("people"))
        assert (event["event_type"], event["name"]) == ("identified", "a/b+# 李明")
        assert event["event_type"] in configs["event"]["event_types"]
        with subscribed(mosquitto.port) as retained:
            wait_for(lambda: availability(retained, discovered(retained)["event"])[0] == "offline")
        assert not [text for _, text in retained if "a/b" in text]
        assert {topic.count("/") for topic, _ in retained if topic.startswith("homeassistant")} == {4}


def test_a_broker_that_is_away_does_not_block_the_end(client, mjpeg):
    with client.watch(mjpeg[0], sinks=[Mqtt(f"mqtt://127.0.0.1:{free_port()}")]) as watcher:
        mjpeg[1].set()
        assert next(iter(watcher)).name == "s5"
