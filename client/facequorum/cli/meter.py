"""Shows the progress of work that reports its own stages, such as a calibration on the server."""

import sys
from typing import Self

from .output import plain, say


class Meter:
    """A bar on standard error if that is a terminal, and otherwise a line for each stage whose progress is known."""

    def __enter__(self) -> Self:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
        self._task, self._stage = self._bar.add_task("Starting", total=None), ""
        self._bar.start()
        return self

    def show(self, stage: str, share: float | None = None) -> None:
        self._bar.update(self._task, description=plain(stage), completed=share, total=None if share is None else 1)
        if self._bar.disable and share is not None and stage != self._stage:
            say(f"{share:.0%} {stage}", err=True)
        self._stage = stage

    def __exit__(self, *_: object) -> None:
        self._bar.stop()
