"""Ballots, gates, thresholds and the vote, in NumPy alone."""

from facequorum.committee.gates import GatingNetwork
from facequorum.committee.merge import decide

__all__ = ["GatingNetwork", "decide"]
