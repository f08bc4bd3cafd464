"""Commands on people: enroll, people, rename, rate, consent, forget."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facequorum.client import InvalidInput
from facequorum.client.batching import enrolment_batches
from facequorum.common.errors import Code

from . import options
from .output import emit, error_record, progress, say, table, when

if TYPE_CHECKING:
    from facequorum.client import Client, Enrolled, Finding, Person

Connect = Callable[[], "Client"]


def consent_and_expiry(command: Callable[..., Any]) -> Callable[..., Any]:
    def moment(text: str) -> float:
        return 0.0 if text == "never" else datetime.fromisoformat(text).timestamp()

    command = click.option("--consent", metavar="TEXT", help="A record of how the person agreed.")(command)
    return click.option(
        "--expires", type=moment, metavar="DATE", help="When to forget them: 2030-01-31, 2030-01-31T18:00Z or never."
    )(command)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--name", help="Whom the photos show. Without it, each subfolder's name is a person's.")
@click.option("--force", is_flag=True, help="Accept a face that seems to be someone else's, or is poor. For admins.")
@consent_and_expiry
@options.cropped
@options.liveness
@options.connected
def enroll(connect: Connect, paths: tuple[Path], name: str | None, as_json: bool, **how: Any) -> int:
    """Enrol a FOLDER with a subfolder for each person, or PHOTOS of one person with --name.

    Running it again adds only what is new.
    """
    from facequorum.vision.folders import expand, people_in

    if name is None and (stray := next((path for path in paths if not path.is_dir()), None)):
        raise click.UsageError(f"{stray} is not a folder. To enrol photos, say whom they show with --name.")
    albums: list[tuple[str | None, list[Path]]]
    albums = [a for path in paths for a in people_in(path).items()] if name is None else [(name, expand(paths))]
    if not (total := sum(len(photos) for _, photos in albums)):
        raise click.UsageError(f"There are no pictures in {', '.join(map(str, paths))}.")
    counts = Counter[str]()
    with connect() as client:
        for photo, person, result in progress(_enrol(client, albums, how), "Enrolling", total):
            counts["refused" if result.error else "already there" if result.duplicate else "enrolled"] += 1
            if as_json:
                error = error_record(result.error)
                emit({"source": str(photo), "name": person, "error": error, "duplicate": result.duplicate})
            elif result.error:
                say(f"{photo}: {result.error}", err=True)
    if not as_json:
        say("Pictures: " + ", ".join(f"{count} {what}" for what, count in counts.items()) + ".")
    return 2 if counts["refused"] else 0


def _enrol(
    client: "Client", albums: list[tuple[str | None, list[Path]]], how: dict[str, Any]
) -> Iterator[tuple[Path, str | None, "Enrolled"]]:
    """One batch at a time, as scores depend on the order of enrolment, and an import should be repeatable."""
    from facequorum.client import Enrolled

    def attempt(some: list[tuple[str | None, Path]]) -> list["Enrolled"]:
        try:
            if len(named := [(person, photo) for person, photo in some if person is not None]) < len(some):
                raise InvalidInput(
                    Code.INVALID_REQUEST, "This picture is in no person's subfolder: move it, or use --name."
                )
            return client.enroll_all(named, **how)
        except InvalidInput as error:  # one bad name must not stop the others
            parts = [list(own) for _, own in groupby(some, itemgetter(0))]
            return [each for part in parts for each in attempt(part)] if parts[1:] else [Enrolled(error)] * len(some)

    labelled = [(person, photo) for person, photos in albums for photo in photos]
    for some in enrolment_batches(labelled):
        yield from ((photo, person, result) for (person, photo), result in zip(some, attempt(some), strict=True))


@click.command()
@options.connected
def people(connect: Connect, as_json: bool) -> None:
    """List the enrolled people."""
    with connect() as client:
        _show(client.people(), as_json)


@click.command()
@click.argument("name")
@click.argument("new_name")
@options.connected
def rename(connect: Connect, name: str, new_name: str, as_json: bool) -> None:
    """Give a person another name."""
    with connect() as client:
        _show([client.rename(name, new_name)], as_json)


@click.command()
@click.argument("name")
@click.argument("rate", type=options.RATE, required=False)
@options.connected
def rate(connect: Connect, name: str, rate: float | None, as_json: bool) -> None:
    """Set how often a stranger may be named as this person. Without RATE, return to the server's."""
    with connect() as client:
        _show([client.set_false_alarm_rate(name, rate)], as_json)


@click.command("consent")
@click.argument("name")
@consent_and_expiry
@options.connected
def amend(connect: Connect, name: str, consent: str | None, expires: float | None, as_json: bool) -> None:
    """Show or change a person's record of consent, and when they are to be forgotten."""
    with connect() as client:
        _show([client.set_consent(name, consent, expires=expires)], as_json)


@click.command()
@click.argument("name")
@options.connected
def forget(connect: Connect, name: str, as_json: bool) -> None:
    """Erase a person's name, pictures and templates."""
    with connect() as client:
        client.forget(name)
    if as_json:
        emit({"name": name, "samples": 0})
    else:
        say(f"Forgot {name}.")


def _show(people: list["Person"], as_json: bool) -> None:
    if as_json:
        for person in people:
            emit(asdict(person))
    elif people:
        rows = [(p.name, p.samples, p.false_alarm_rate or "", when(p.expires), p.consent) for p in people]
        table(["Name", "Pictures", "False-alarm rate", "Expires", "Consent"], rows)
    else:
        say("Nobody is enrolled yet. Try: facequorum enroll --name NAME PHOTO")


def show_findings(findings: list["Finding"], unreviewed: int) -> None:
    if pairs := [(each.name, each.other_name) for each in findings if each.kind == "same_person"]:
        table(["Name", "Seems to be"], pairs, "People who seem to be one")
        say("If they are, `forget` one name, and `enroll` its photos under the other.")
    if strays := [(each.name, ", ".join(map(str, each.photos))) for each in findings if each.kind == "stray_photos"]:
        table(["Name", "Photos"], strays, "Photos that seem not to belong")
        say("To see them by number, `export` the person. To drop one, `forget` the person and `enroll` the others.")
    if unreviewed:
        say(f"People whose photos are still to be reviewed: {unreviewed}.")


COMMANDS = [enroll, people, rename, rate, amend, forget]
