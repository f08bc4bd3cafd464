"""The server: gateway, experts on Ray, store, training and evaluation. Needs `facequorum[server]`."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # the hub's client reads this on import
