"""Commands on what is kept: export, audit, backup, restore."""

import os
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import click

from facequorum.client import local

from . import options
from .gallery import Connect
from .output import emit, say, table, when


@click.command()
@click.argument("name")
@click.argument("file", type=options.FILE)
@options.connected
def export(connect: Connect, name: str, file: Path, as_json: bool) -> None:
    """Write all that is kept about one person to a new ZIP file."""
    if file.exists():
        raise click.BadParameter(f"{file} exists already.", param_hint="FILE")
    with connect() as client:
        content = client.export(name)
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as archive:
        archive.write(content)
    if as_json:
        emit({"name": name, "file": str(file)})
    else:
        say(f"Wrote {file}")


@click.command()
@click.argument("subject", default="", metavar="[ID]")
@options.connected
def audit(connect: Connect, subject: str, as_json: bool) -> None:
    """Show who enrolled, changed, exported or forgot whom. ID is a person's or a key's."""
    with connect() as client:
        entries = client.audit(subject)
        if as_json:
            for entry in entries:
                emit(asdict(entry))
            return
        names = {person.id: person.name for person in client.people()} | {k.id: k.name for k in client.list_keys()}
    rows = [(when(e.time), names.get(e.actor, e.actor), e.action, e.subject, names.get(e.subject, "")) for e in entries]
    table(["Time", "Who", "Did", "To", "Now named"], rows)


@click.command()
@click.argument("file", type=options.FILE)
@options.data
@options.database
@options.as_json
def backup(file: Path, data: Path | None, database: str | None, as_json: bool) -> None:
    """Copy the database to a new FILE, whether or not a server is running. The file holds faces: guard it."""
    from facequorum.server.app.data_folder import database_in
    from facequorum.server.store import Database
    from facequorum.server.store.backups import back_up

    own = database_in(data or local.default_data())
    if not (database or own.exists()):
        raise click.UsageError(f"There is no {own}. Give the server's --data or --database.")
    with closing(Database(database or own)) as opened:
        people = back_up(opened, file)
    if as_json:
        emit({"file": str(file), "people": people})
    else:
        say(f"Wrote {file}. People: {people}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--replace", is_flag=True, help="Go ahead although people are enrolled. Changes since the backup are lost."
)
@click.option("--leave-out", multiple=True, metavar="NAME", help="Forget this person in the backup. May be repeated.")
@click.option("--keep-all", is_flag=True, help="If the restore asks who was forgotten: none of those that it lists.")
@options.data
@options.database
@options.as_json
def restore(
    file: Path,
    replace: bool,
    leave_out: tuple[str, ...],
    keep_all: bool,
    data: Path | None,
    database: str | None,
    as_json: bool,
) -> None:
    """Put a backup in the database's place, leaving out anyone forgotten since. Running servers follow at once."""
    from facequorum.server.app.data_folder import database_in
    from facequorum.server.store import Database, backups

    if leave_out and keep_all:
        raise click.UsageError("Give either --leave-out or --keep-all.")
    folder = data or local.default_data()
    if not database:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(Database(database or database_in(folder))) as opened:
        restored = backups.restore(opened, file, replace, leave_out if leave_out or keep_all else None)
    if as_json:
        emit(asdict(restored))
        return
    say(f"People restored: {restored.people}. Left out, as forgotten since: {restored.left_out}.")
    if restored.calibrations_dropped:
        say("The cameras' calibrations were dropped, as they may hold a forgotten person's face. Calibrate again.")


COMMANDS = [export, audit, backup, restore]
