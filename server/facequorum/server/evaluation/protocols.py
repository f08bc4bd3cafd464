"""Who is enrolled and who is tested: from a CSV file, or by cross-validation on a folder."""

import csv
import io
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from facequorum.common.errors import Code
from facequorum.vision.folders import people_in

from ..errors import ServiceError
from ..recognition.validation import clean_name
from ..training.groups import group_finder

PRESENTATIONS = ("live", "print")
"""The roles that measure liveness: someone at the camera, and a photo held up to it."""
ROLES = ("enroll", "probe", "stranger", "calibrate", *PRESENTATIONS)
COLUMNS = ("role", "person", "path")
FOLDS = 5


@dataclass(frozen=True)
class Row:
    role: str
    person: str
    path: Path
    group: str = ""
    """The user's own label, by which figures are also reported. The engine never sees it."""
    protocol: str = ""
    """Which file or fold the row is from."""


Protocol = list[Row]


def read_protocols(*sources: Path, group: str = "") -> list[Protocol]:
    """`group` is a regular expression that finds a row's group in its person or path, if no column gives one."""
    group_of = group_finder(group)
    protocols = []
    for source in {source.resolve(): source for source in sources}.values():
        protocols += _cross_validation(source, group_of) if source.is_dir() else [_read_csv(source, group_of)]
    if group and not any(row.group for rows in protocols for row in rows if row.role in ("probe", "stranger")):
        raise ServiceError(Code.INVALID_REQUEST, "The group's regular expression matches no probe or stranger.")
    return protocols


def _read_csv(path: Path, group_of: Callable[..., str]) -> Protocol:
    def refuse(problem: str) -> ServiceError:
        return ServiceError(Code.INVALID_REQUEST, f"{path}: {problem}")

    try:
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            lines = ([cell.strip() for cell in cells] for cells in reader)
            titles = ([cell.lower() for cell in cells] for cells in lines)
            if header := next((cells for cells in titles if set(COLUMNS) <= set(cells)), None):
                records = [(reader.line_num, dict(zip(header, cells, strict=False))) for cells in lines if any(cells)]
                break
        else:
            raise refuse("there is no header with the columns role, person and path.")
    except (UnicodeDecodeError, csv.Error) as error:
        raise refuse(f"it is not CSV in UTF-8. Save it as CSV UTF-8. ({error})") from error
    rows = []
    for line, record in records:
        role, person, picture = (record.get(column, "") for column in COLUMNS)
        if (role := role.lower()) not in ROLES:
            raise refuse(f"line {line} has the role {role!r}. The roles are {', '.join(ROLES)}.")
        if not (file := path.parent / (relative := picture.replace("\\", "/"))).is_file():
            raise refuse(f"line {line} names {picture!r}, which is not a file.")
        if role in ("enroll", "probe") and not person:
            raise refuse(f"line {line} names no person.")
        group = unicodedata.normalize("NFC", record.get("group") or group_of(person, relative))
        rows.append(Row(role, clean_name(person, may_be_empty=True), file, group, str(path)))
    enrolled = {row.person for row in rows if row.role == "enroll"}
    for (line, _), row in zip(records, rows, strict=True):
        if row.role == ("stranger" if row.person in enrolled else "probe"):
            state = "enrolled" if row.person in enrolled else "never enrolled"
            raise refuse(f"line {line} has {row.person!r} as a {row.role}, but that person is {state}.")
    roles = {row.role for row in rows}
    if not (enrolled if roles & {"probe", "stranger"} else roles.intersection(PRESENTATIONS)):
        raise refuse("it needs rows to enroll and rows of probes or strangers, or else live or print rows.")
    return rows


def _cross_validation(folder: Path, group_of: Callable[..., str]) -> list[Protocol]:
    """Each person is a stranger in one fold. Each of their photos is a probe in one of the others."""
    people = {clean_name(name): photos for name, photos in people_in(folder).items() if name}
    if len(people) < 2 or all(len(photos) < 2 for photos in people.values()):
        raise ServiceError(
            Code.INVALID_REQUEST, f"{folder} needs a subfolder for each of two or more people, one with two photos."
        )
    folds: list[Protocol] = [[] for _ in range(FOLDS)]
    for number, (person, photos) in enumerate(people.items()):
        for turn in range(FOLDS):
            for index, photo in enumerate(photos):
                held_out = len(photos) > 1 and index % (FOLDS - 1) == turn - 1
                role = "stranger" if turn == 0 else "probe" if held_out else "enroll"
                fold, group = (number + turn) % FOLDS, group_of(person, photo.relative_to(folder).as_posix())
                folds[fold].append(Row(role, person, photo, group, f"{folder}, fold {fold + 1}"))
    return [rows for rows in folds if any(row.role != "enroll" for row in rows)]
