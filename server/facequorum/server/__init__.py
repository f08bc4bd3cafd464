"""The server: gateway, experts on Ray, store, training and evaluation. Needs `facequorum[server]`."""

from facequorum.common.telemetry import disable_telemetry

disable_telemetry()
