"""Gates, feedback and the vote, in NumPy alone."""

from .gates import GatingNetwork
from .merge import decide

__all__ = ["GatingNetwork", "decide"]
