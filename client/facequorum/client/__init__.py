"""The SDK. Names are imported on first use, so that the command line starts without gRPC or OpenCV."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import AuthError, FaceQuorumError, InvalidInput, NotFound, Unavailable

if TYPE_CHECKING:
    from .clients import AsyncClient, Client
    from .results import (
        AuditEntry,
        Calibration,
        CameraFeedback,
        Candidate,
        Decision,
        Enrolled,
        ExpertStatus,
        Finding,
        Key,
        Person,
        Status,
        Vote,
    )

# gRPC's own resolver asks DNS alone. The system's also knows mDNS, and so `server.local`.
os.environ.setdefault("GRPC_DNS_RESOLVER", "native")

__all__ = [
    "AsyncClient",
    "AuditEntry",
    "AuthError",
    "Calibration",
    "CameraFeedback",
    "Candidate",
    "Client",
    "Decision",
    "Enrolled",
    "ExpertStatus",
    "FaceQuorumError",
    "Finding",
    "InvalidInput",
    "Key",
    "NotFound",
    "Person",
    "Status",
    "Unavailable",
    "Vote",
]


def __getattr__(name: str) -> Any:
    if name == "watch":
        return import_module(".watch", __name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".clients" if name.endswith("Client") else ".results", __name__), name)
