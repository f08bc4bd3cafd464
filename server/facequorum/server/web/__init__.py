"""The web port: the console's files, and the services over Connect and gRPC-Web."""

from .server import serving
from .site import Site, WebSettings

__all__ = ["Site", "WebSettings", "serving"]
