"""The web port: the console's files, and the services over Connect and gRPC-Web."""

from .endpoint import ConsoleEndpoint, WebSettings
from .server import serving

__all__ = ["ConsoleEndpoint", "WebSettings", "serving"]
