"""Commands that adapt the committee to a camera: calibrate, contact-sheet."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facequorum.client import FaceQuorumError, Unavailable
from facequorum.common.errors import Code

from . import options
from .gallery import Connect
from .meter import Meter
from .output import emit, say, table

if TYPE_CHECKING:
    from facequorum.client import Calibration, Client

_UPLOAD_SECONDS = 300.0
_RESTART_SECONDS = 120.0


@click.command()
@click.argument("source", required=False)
@click.option("--camera", required=True, metavar="NAME", help="The name that `watch` and `identify` are given.")
@click.option("--seconds", type=click.FloatRange(1), default=180.0, show_default=True, help="Of a live camera.")
@click.option("--rotation", type=click.Choice(["0", "90", "180", "270"]), default="0", help="Degrees clockwise.")
@click.option("--no-wait", is_flag=True, help="Return once the server has the faces. `status` shows the progress.")
@click.option("--undo", is_flag=True, help="Return the camera to no calibration, and erase its faces.")
@options.certificate
@options.cropped
@options.connected
def calibrate(
    connect: Any, source: str | None, camera: str, rotation: str, no_wait: bool, undo: bool, as_json: bool, **how: Any
) -> int:
    """Adapt the committee to a camera, from unlabelled footage of people passing it.

    SOURCE is a video file, a folder of pictures or videos, a camera's address, or a USB camera's number.
    The server keeps some of the strangers' faces until you --undo.
    """
    if undo == (source is not None):
        raise click.UsageError("Give either a SOURCE or --undo.")
    unreadable = []

    def complain(path: str, error: Exception) -> None:
        unreadable.append(path)
        say(f"{path}: {error}", err=True)

    with connect(timeout=_UPLOAD_SECONDS) as client:
        if undo:
            had_one = client.forget_calibration(camera)
            if as_json:
                emit({"camera": camera, "state": "none"})
            else:
                say(f"{camera} is no longer calibrated." if had_one else f"{camera} had no calibration.")
            return 0
        options.check_camera(client, camera)
        with Meter() as meter:
            how["on_error"] = complain
            found = client.calibrate(
                source, camera=camera, rotation=int(rotation), on_face=lambda n: meter.show(f"{n} faces found"), **how
            )
            while found.state == "working" and not no_wait:
                meter.show(found.message, found.progress)
                found = _follow(client, camera)
    if found.state == "failed":
        raise FaceQuorumError(Code.CALIBRATION_FAILED, found.message)
    emit(asdict(found)) if as_json else _show(found)
    return 2 if unreadable else 0


def _show(found: "Calibration") -> None:
    say(f"{found.camera}: {found.message} Strangers' faces kept: {found.faces}.")
    if found.domains:
        rows = [
            (f"{d.share:.0%}", round(d.yaw), round(d.pitch), round(d.size), f"{d.brightness:.0%}", f"{d.blur:.1f}")
            for d in found.domains
        ]
        table(["Share", "Yaw", "Pitch", "Pixels wide", "Brightness", "Blur"], rows)


def _follow(client: "Client", camera: str) -> "Calibration":
    """The calibration's current state. A restarted server resumes the work, so this waits through a restart."""
    deadline = time.monotonic() + _RESTART_SECONDS
    while True:
        time.sleep(0.3)
        try:
            found = [each for each in client.status(camera=camera).calibrations if each.camera == camera]
        except Unavailable:
            if time.monotonic() > deadline:
                raise
        else:
            if not found:
                raise FaceQuorumError(Code.CALIBRATION_FAILED, "The calibration was undone meanwhile.")
            return found[0]


def show_calibrations(calibrations: Sequence["Calibration"]) -> None:
    if calibrations:
        rows = [
            (c.camera, f"{c.progress:.0%}" if c.state == "working" else c.state, c.faces, time.ctime(c.created))
            for c in calibrations
        ]
        table(["Camera", "Calibration", "Strangers' faces kept", "Since"], rows)


@click.command("contact-sheet")
@click.argument("name")
@click.argument("output", type=options.FILE)
@options.camera
@options.connected
def contact_sheet(connect: Connect, name: str, output: Path, camera: str, as_json: bool) -> None:
    """Write a PNG file of a person's stills, and of the faces synthesised from them for a camera."""
    if output.exists():
        raise click.BadParameter(f"{output} exists already.", param_hint="OUTPUT")
    with connect() as client:
        output.write_bytes(client.contact_sheet(name, camera=camera))
    if as_json:
        emit({"name": name, "path": str(output)})
    else:
        say(f"Wrote {output}")


COMMANDS = [calibrate, contact_sheet]
