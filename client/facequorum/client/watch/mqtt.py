"""Events over MQTT, announced to Home Assistant."""

import json
import logging
import math
import socket
import ssl
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any
from urllib.parse import unquote, urlsplit

from facequorum.common.errors import Code

from ..errors import error_for
from .cameras import slug
from .events import Event
from .sinks import Sink, certificate_refused, tls_context

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MAX_STATE = 255
"""Home Assistant refuses a longer state."""
_NOBODY, _STRANGER = "nobody", "stranger"
_RESERVED = {"unknown", "unavailable", "none", _NOBODY, _STRANGER}
"""States with a meaning of their own. Home Assistant reads the first three as a lack of data."""
_DISCOVERY_SECONDS = 5.0
"""Time enough for Home Assistant to subscribe to an entity that was just announced."""


class Mqtt(Sink):
    """Topics hold only slugs. Names are in payloads, and no message with a name is retained."""

    def __init__(self, url: str, ca: str = "", node: str = "", discovery_prefix: str = "homeassistant") -> None:
        """`url` is mqtt://USER:PASSWORD@HOST:PORT, or mqtts:// with the authority's file in `ca` if it is private."""
        try:
            self._url = urlsplit(url)
            self._address = self._url.hostname or "", self._url.port or _PORTS[self._url.scheme]
            if not self._address[0] or self._url.scheme not in _PORTS or set(discovery_prefix) & set("#+"):
                raise ValueError
        except (KeyError, ValueError):
            message = "An MQTT address is mqtt://USER:PASSWORD@HOST:PORT or mqtts://..., and a prefix has no # or +."
            raise error_for(Code.INVALID_REQUEST, message) from None
        self._tls = tls_context(ca) if self._url.scheme == "mqtts" else None
        self._node, self._prefix = slug(node or socket.gethostname()), discovery_prefix
        self._present = defaultdict[str, dict[int, str]](dict)
        self._connected, self._closed, self._lock = threading.Event(), threading.Event(), threading.Lock()
        self._warned, self._repeat_at = False, math.inf

    def open(self, cameras: Mapping[str, bool]) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self._cameras, self._announced = cameras, dict[str, bool]()
        # A connection has one last will, so all its cameras share this topic. The cameras' names are in it so that
        # two watchers on one machine have different topics.
        self._alive = f"facequorum/{self._node}/{slug(' '.join(sorted(cameras)))}/watcher"
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if self._url.username:
            client.username_pw_set(unquote(self._url.username), unquote(self._url.password or ""))
        if self._tls:
            client.tls_set_context(self._tls)
        client.will_set(self._alive, "offline", retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_message = self._on_connect, lambda *_: self._announce()
        client.on_disconnect = lambda *_: self._connected.clear()
        client.on_connect_fail = self._on_connect_fail
        client.connect_async(*self._address, keepalive=15)
        client.loop_start()
        threading.Thread(target=self._report_cameras, name="mqtt", daemon=True).start()

    def send(self, event: Event, deadline: float) -> None:
        with self._lock:
            if event.event == "left":
                self._present[event.camera].pop(event.track, None)
            else:
                self._present[event.camera][event.track] = _state_word(event.name)
        # QoS 0, because at QoS 1 the library would resend an event however late it was.
        if time.monotonic() > deadline or not self._connected.wait(deadline - time.monotonic()):
            raise OSError(f"an event did not reach {self._address[0]} in time")
        self._client.publish(
            self._topic(event.camera, "event"), json.dumps(asdict(event) | {"event_type": event.event})
        )
        self._publish_present(event.camera)

    def close(self) -> None:
        self._closed.set()
        with suppress(RuntimeError):  # not connected, so the broker has already sent the last will
            self._client.publish(self._alive, "offline", retain=True).wait_for_publish(2)
        self._client.disconnect()

    def _topic(self, camera: str, leaf: str) -> str:
        return f"facequorum/{self._node}/{slug(camera)}/{leaf}"

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            return self._warn_once(str(reason))
        client.subscribe(f"{self._prefix}/status")  # Home Assistant says there when it has restarted
        self._announce()
        self._warned = False
        return self._connected.set()

    def _on_connect_fail(self, *_: object) -> None:
        error = sys.exception()  # the library passes no cause, but calls this while it handles the exception
        untrusted = isinstance(error, ssl.SSLCertVerificationError) and certificate_refused(error, "--mqtt-ca")
        self._warn_once(untrusted or "it cannot be reached")

    def _warn_once(self, problem: str) -> None:
        if not self._warned:
            log.warning("The MQTT broker at %s: %s. Retrying.", self._address[0], problem)
        self._warned = True

    def _announce(self) -> None:
        for camera in self._cameras:
            device = f"facequorum_{self._node}_{slug(camera)}"
            common = {
                "device": {"identifiers": [device], "name": f"FaceQuorum {camera}"},
                "availability": [{"topic": self._alive}, {"topic": self._topic(camera, "availability")}],
                "availability_mode": "all",
            }
            visit = {"state_topic": self._topic(camera, "event"), "event_types": ["identified", "unknown", "left"]}
            present = {"state_topic": self._topic(camera, "present"), "value_template": "{{ value_json.text }}"}
            present["json_attributes_topic"] = present["state_topic"]
            for kind, name, entity in (("event", "Visit", visit), ("sensor", "Present", present)):
                config = {**common, **entity, "name": name, "unique_id": f"{device}_{name.lower()}"}
                self._client.publish(
                    f"{self._prefix}/{kind}/{device}/{name.lower()}/config", json.dumps(config), retain=True
                )
            self._publish_present(camera)
        self._client.publish(self._alive, "online", retain=True)
        self._publish_availability(everything=True)
        # Who is present is not retained, so a sensor that missed it would read "unknown" until the next visit.
        self._repeat_at = time.monotonic() + _DISCOVERY_SECONDS

    def _publish_present(self, camera: str) -> None:
        with self._lock:
            people = sorted(self._present[camera].values())
            state = {"text": (", ".join(people) or _NOBODY)[:_MAX_STATE], "people": people}
            self._client.publish(self._topic(camera, "present"), json.dumps(state))

    def _publish_availability(self, everything: bool = False) -> None:
        with self._lock:
            for camera, online in list(self._cameras.items()):
                if everything or self._announced.get(camera) != online:
                    self._client.publish(
                        self._topic(camera, "availability"), "online" if online else "offline", retain=True
                    )
                    self._announced[camera] = online

    def _report_cameras(self) -> None:
        while not self._closed.wait(0.5):
            self._publish_availability()
            if time.monotonic() >= self._repeat_at:
                self._repeat_at = math.inf
                for camera in self._cameras:
                    self._publish_present(camera)


def _state_word(name: str | None) -> str:
    """How the Present sensor shows someone. A name that could be taken for a reserved state is put in quotes."""
    return _STRANGER if name is None else f'"{name}"' if name.casefold() in _RESERVED else name
