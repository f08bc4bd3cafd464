"""How this device checks liveness: with the server's networks, and in the mode that its key allows."""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from facequorum import vision
from facequorum.committee.liveness import liveness_veto, on_the_wire
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2, liveness_pb2, recognition_pb2
from facequorum.vision.liveness import Liveness, LivenessChecker, LivenessNetwork, open_checker

from .errors import error_for
from .steps import Steps

LivenessMode = Literal["off", "report", "refuse", "require"]

REFRESH_SECONDS = 10.0
"""How soon a client learns that its key's mode has changed, or that the server has got the networks."""


def mode_on_the_wire(mode: LivenessMode | None) -> liveness_pb2.LivenessMode:
    if mode not in (None, *get_args(LivenessMode)):
        message = f'The liveness modes are "off", "report", "refuse" and "require", not {mode!r}.'
        raise error_for(Code.INVALID_REQUEST, message)
    return getattr(liveness_pb2, f"LIVENESS_MODE_{mode or 'unspecified'}".upper())


@dataclass(frozen=True)
class LivenessPolicy:
    mode: liveness_pb2.LivenessMode
    checker: LivenessChecker
    """It has no checks if the mode is off."""

    def judge(self, picture: vision.Picture, face: vision.Face) -> committee_pb2.Liveness:
        return on_the_wire(self.checker.judge(picture, face))

    def veto(self, answer: Liveness) -> committee_pb2.Reason:
        return liveness_veto(self.mode, on_the_wire(answer))


OFF = LivenessPolicy(liveness_pb2.LIVENESS_MODE_OFF, LivenessChecker())


class LivenessSettings:
    """What the server last said. The networks are fetched only when they are to be used."""

    def __init__(self) -> None:
        self._said, self._ask_again = recognition_pb2.GetLivenessResponse(), -math.inf
        self._opened: tuple[str, LivenessChecker] | None = None

    def refresh(self) -> Steps[None]:
        if time.monotonic() > self._ask_again:
            self._said = yield recognition_pb2.GetLivenessRequest()
            self._ask_again = time.monotonic() + REFRESH_SECONDS

    def policy(self, asked: LivenessMode | None, default: LivenessMode = "off") -> Steps[LivenessPolicy]:
        """The stricter of the mode `asked` for and the key's, or `default` if there is neither."""
        wanted = mode_on_the_wire(asked)
        yield from self.refresh()
        if (mode := max(wanted, self._said.key_mode) or mode_on_the_wire(default)) == OFF.mode:
            return OFF
        if self._opened is None or self._opened[0] != self._said.version:
            sent = yield recognition_pb2.GetLivenessRequest(with_networks=True)
            networks = [LivenessNetwork(each.model, each.context) for each in sent.networks]
            self._opened = sent.version, (yield partial(open_checker, networks))
            self._said.version = sent.version
        if mode == liveness_pb2.LIVENESS_MODE_REQUIRE and not self._opened[1].names:
            message = (
                "Liveness is required, but the server has no liveness networks, and no other check is installed here. "
                "See `facequorum models pull --help`."
            )
            raise error_for(Code.NO_LIVENESS_CHECK, message)
        return LivenessPolicy(mode, self._opened[1])
