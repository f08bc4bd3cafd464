"""Sinks alone, against mosquitto and a webhook on loopback."""

import json
import time
from contextlib import closing

import pytest
import standardwebhooks

from facequorum.client import InvalidInput
from facequorum.client.watch import Event, Mqtt, Webhook, mqtt
from tools.testkit.cameras import broker, certificate, http_server, subscribed
from tools.testkit.processes import wait_for

SECRET = "whsec_" + "c2VjcmV0" * 4


def send(sink, name, kind="identified"):
    sink.send(Event(kind, "door", 1, 0, name, None, "recognised", None, 0), time.monotonic() + 60)


@pytest.fixture
def home_made(tmp_path, needs):
    """An authority with no key usage extension, which Python 3.13 refuses by default, and a certificate from it."""
    needs("openssl")
    authority = certificate(tmp_path / "ca.pem", "Home")
    extensions = "subjectAltName=IP:127.0.0.1", "basicConstraints=CA:FALSE"
    return str(authority), certificate(tmp_path / "own.pem", "sink", *extensions, authority=authority)


@pytest.mark.parametrize("secret", [SECRET, "whsec_c2VjcmV0cw==", "whsec_c2VjcmV0cw"])
def test_an_https_webhook_with_a_home_made_authority_verifies(home_made, secret):
    (authority, own), names = home_made, []

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        names.append(standardwebhooks.Webhook(secret).verify(body, dict(self.headers))["name"])
        self.send_response(204)
        self.end_headers()

    with http_server(own, do_POST=do_POST) as url:
        with pytest.raises(OSError, match="--webhook-ca"):
            send(Webhook(url, secret), "untrusted")
        with pytest.raises(OSError, match="mismatch"):
            send(Webhook(url.replace("127.0.0.1", "localhost"), secret, authority), "another host")
        send(Webhook(url, secret, authority), "Ana")
    assert names == ["Ana"]


@pytest.mark.parametrize("secret", ["", "hunter2!", "c2VjcmV0", "whsec_", "whsec_not base64", "whsec_a-_b", "whsec_a"])
def test_a_secret_that_receivers_would_read_differently_is_refused(secret):
    with pytest.raises(InvalidInput, match="whsec_ and then base64"):
        Webhook("http://127.0.0.1", secret)


def present(messages):
    return [json.loads(text)["text"] for topic, text in messages if topic.endswith("/door/present")]


def test_mqtts_with_a_home_made_authority(home_made, tmp_path, needs, caplog):
    needs("mosquitto")
    authority, own = home_made
    with broker(tmp_path, own) as mosquitto, subscribed(mosquitto.port) as messages:
        with closing(Mqtt(mosquitto.tls_url)) as sink:
            sink.open({"door": True})
            wait_for(lambda: "--mqtt-ca" in caplog.text)
        assert messages == []
        with closing(Mqtt(mosquitto.tls_url, authority)) as sink:
            sink.open({"door": True})
            send(sink, "Ana")
            wait_for(lambda: "Ana" in present(messages))


def test_the_present_sensor_never_reads_as_having_no_data(tmp_path, needs, monkeypatch):
    needs("mosquitto")
    monkeypatch.setattr(mqtt, "_DISCOVERY_SECONDS", 0)
    with (
        broker(tmp_path) as mosquitto,
        subscribed(mosquitto.port) as messages,
        closing(Mqtt(f"mqtt://127.0.0.1:{mosquitto.port}")) as sink,
    ):
        sink.open({"door": True})
        wait_for(lambda: present(messages) == ["nobody"] * 2)  # again, for a sensor that was still subscribing
        send(sink, None, "unknown")
        for name in ("unknown", "None", "unavailable", "Nobody", "stranger", "Ana"):
            send(sink, name)
        wait_for(lambda: "Ana" in present(messages))
    assert present(messages)[2:] == [
        "stranger",
        '"unknown"',
        '"None"',
        '"unavailable"',
        '"Nobody"',
        '"stranger"',
        "Ana",
    ]
