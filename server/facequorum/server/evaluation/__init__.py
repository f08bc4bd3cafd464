"""Measuring accuracy: `facequorum evaluate`."""

from .metrics import GROUPS_TITLE, headline, liveness_headline, summarise, tabulate, tabulate_groups, tabulate_liveness
from .protocols import Protocol, Row, read_protocols
from .report import html_report
from .runner import Evaluator, Run, run
from .scores import may_replace, write_scores

__all__ = [
    "GROUPS_TITLE",
    "Evaluator",
    "Protocol",
    "Row",
    "Run",
    "headline",
    "html_report",
    "liveness_headline",
    "may_replace",
    "read_protocols",
    "run",
    "summarise",
    "tabulate",
    "tabulate_groups",
    "tabulate_liveness",
    "write_scores",
]
