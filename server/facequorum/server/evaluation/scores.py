"""A run's scores as CSV, with a row for each probe and stranger, and one for each measurement of liveness."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from facequorum.v1 import committee_pb2 as pb

from .protocols import Row
from .runner import Run
from .scorers import ProbeResult, SystemResult

_COLUMNS = "protocol", "role", "person", "group", "path", "kind", "best", "score", "threshold", "reason", "claim_score"
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")
"""Where a spreadsheet could see the start of a formula, even one that splits lines at semicolons or tabs."""


def may_replace(file: Path) -> bool:
    """Whether nothing but earlier scores would be lost. `--scores *.csv` must not cost a protocol."""
    if not file.is_file():
        return True
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        start = stream.read(200).replace('"', "")
    return not start or start.startswith(",".join(_COLUMNS))


def write_scores(run: Run, file: Path) -> None:
    """The file starts with a byte order mark, by which Excel knows UTF-8."""
    experts = [system for system in run.systems if system.startswith("experts/")]
    watched = {case.row for case in run.tracks}
    cases = [(case, "frame" if case.row in watched else "photo") for case in run.cases]
    with file.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow([*_COLUMNS, *(f"{e.removeprefix('experts/')}_{c}" for e in experts for c in ("best", "score"))])
        for case, kind in cases + [(case, "track") for case in run.tracks]:
            writer.writerow(map(_safe, _cells(case, kind, experts)))
        for each in run.presentations:
            name, answers = (each.faces[0].name, " ".join(each.faces[0].answers)) if each.faces else ("", "no_face")
            cells = *_place(each.row), "liveness", name, "", "", answers, "", *("", "") * len(experts)
            writer.writerow(map(_safe, cells))


def _place(row: Row) -> tuple[str, ...]:
    return row.protocol, row.role, row.person, row.group, str(row.path)


def _cells(case: ProbeResult, kind: str, experts: Sequence[str]) -> Iterator[str | float]:
    row, decision, committee = case.row, case.decision, case.opinions.get("committee", SystemResult())
    yield from _place(row)
    yield from (kind, committee.best, committee.score)
    yield decision.threshold if decision else ""
    yield pb.Reason.Name(decision.reason).removeprefix("REASON_").lower() if decision else "no_face"
    yield committee.true_claim
    for opinion in (case.opinions.get(expert, SystemResult()) for expert in experts):
        yield from (opinion.best, opinion.score)


def _safe(cell: str | float) -> str | float:
    """An apostrophe keeps text from being run as a formula."""
    if isinstance(cell, str):
        return _FORMULA.sub("'", cell)
    return round(float(cell), 4) if math.isfinite(cell) else ""
