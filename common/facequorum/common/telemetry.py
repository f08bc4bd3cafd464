"""Turning off the usage reports of the libraries that FaceQuorum uses."""

import os


def disable_telemetry() -> None:
    """Call it before importing ONNX Runtime, the hub's client or Ray. Child processes inherit the settings."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
