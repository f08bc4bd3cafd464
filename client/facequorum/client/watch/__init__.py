"""Watching cameras: one decision for each visit."""

from .cameras import Camera
from .events import Event
from .mqtt import Mqtt
from .sinks import JsonLines, Sink, Webhook
from .watcher import Watcher

__all__ = ["Camera", "Event", "JsonLines", "Mqtt", "Sink", "Watcher", "Webhook"]
