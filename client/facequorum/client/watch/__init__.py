"""Watching cameras: one decision for each visit."""

from facequorum.client.watch.cameras import Camera
from facequorum.client.watch.events import Event
from facequorum.client.watch.mqtt import Mqtt
from facequorum.client.watch.sinks import JsonLines, Sink, Webhook
from facequorum.client.watch.watcher import Watcher

__all__ = ["Camera", "Event", "JsonLines", "Mqtt", "Sink", "Watcher", "Webhook"]
