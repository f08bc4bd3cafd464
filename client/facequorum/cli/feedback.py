"""Commands on feedback: feedback, reset-feedback; and its table in `status`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from . import options
from .gallery import Connect
from .output import emit, say, table

if TYPE_CHECKING:
    from facequorum.client import CameraFeedback


@click.command()
@click.argument("decision_id")
@click.option("--name", help="It was this enrolled person.")
@click.option("--stranger", is_flag=True, help="It was nobody enrolled.")
@options.connected
def feedback(connect: Connect, decision_id: str, name: str | None, stranger: bool, as_json: bool) -> None:
    """Say who a face really was, so that its camera learns which experts to trust."""
    if stranger == bool(name):
        raise click.UsageError("Give either --name or --stranger.")
    with connect() as client:
        trust = client.feedback(decision_id, name, stranger=stranger)
    if as_json:
        emit({"decision_id": decision_id, "trust": trust})
    else:
        say("Feedback recorded.")


@click.command("reset-feedback")
@click.argument("camera")
@options.connected
def reset_feedback(connect: Connect, camera: str, as_json: bool) -> None:
    """Delete all the feedback on a camera, whoever gave it. Give "" for the unnamed camera."""
    with connect() as client:
        deleted = client.reset_feedback(camera)
    if as_json:
        emit({"camera": camera, "answers": deleted})
    else:
        say(f"Answers deleted: {deleted}." if deleted else f'The camera "{camera}" has no feedback.')


def show_feedback(found: Sequence["CameraFeedback"]) -> None:
    rows = [
        (
            each.camera or "(unnamed)",
            f"key {each.key}" if each.key else "admins",
            "that key" if each.key else "every key",
            each.answers,
            f"+{each.threshold_offset:.2f}",
            ", ".join(f"{expert} {trust:.2f}" for expert, trust in each.lowered_trust.items()) or "none",
        )
        for each in found
    ]
    if rows:
        table(["Camera", "Feedback from", "Counts for", "Answers", "Threshold", "Lowered trust"], rows)


COMMANDS = [feedback, reset_feedback]
