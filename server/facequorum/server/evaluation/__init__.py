"""Measuring accuracy: `facequorum evaluate`."""

from .metrics import headline, summarise, tabulate
from .protocols import Protocol, Row, read_protocols
from .report import html_report
from .runner import Run, run

__all__ = ["Protocol", "Row", "Run", "headline", "html_report", "read_protocols", "run", "summarise", "tabulate"]
