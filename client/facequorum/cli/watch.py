"""The watch command."""

import signal
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .options import setting
from .output import emit, say, start_logging, table

if TYPE_CHECKING:
    from facequorum.client.watch import Event


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--camera", "name", metavar="NAME", help="By default, the camera's host or the file's name.")
@click.option("--rotation", type=int, help="Degrees clockwise: 90, 180 or 270.")
@click.option("--zone", type=float, nargs=4, metavar="LEFT TOP RIGHT BOTTOM", help="Where faces count, from 0 to 1.")
@click.option("--smallest-face", type=float, metavar="PIXELS", help="Narrower faces are ignored.  [default: 20]")
@click.option("--cooldown", type=float, metavar="SECONDS", help="Out of sight for less is not leaving.  [default: 5]")
@click.option(
    "--false-alarm-rate", type=float, help="The share of strangers' visits that may be named.  [default: 0.001]"
)
@click.option(
    "--liveness",
    type=options.LIVENESS_MODES,
    help="`refuse` gives a spoof no name, and `require` names only the live.  [default: the key's mode, or refuse]",
)
@click.option("--draw", type=options.FILE, help="Write an annotated video, as .mp4, .mkv or .mov.")
@options.certificate
@click.option("--log", type=options.FILE, help="Append events to this file, as JSON Lines.")
@setting("--webhook", metavar="URL", help="POST each event here.")
@setting("--webhook-secret", help="What signs each POST: whsec_ and then base64.")
@setting("--webhook-ca", type=options.FILE, help="A private authority's certificate, for https://.")
@setting("--mqtt", metavar="URL", help="mqtt://USER:PASSWORD@HOST:PORT, with Home Assistant discovery.")
@setting("--mqtt-ca", type=options.FILE, help="A private authority's certificate, for mqtts://.")
@click.option("--summary", is_flag=True, help="At the end, list who was present and when.")
@options.connected
def watch(
    connect: Any,
    sources: tuple[str, ...],
    log: Path | None,
    webhook: str | None,
    webhook_secret: str | None,
    webhook_ca: Path | None,
    mqtt: str | None,
    mqtt_ca: Path | None,
    summary: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Report each visit to a camera, until Ctrl-C or SIGTERM.

    SOURCE is a camera's address (rtsp, rtsps, http, https or tcp), a USB camera's number, a video file, or a .toml
    file of several cameras.
    """
    import cv2

    from facequorum.client.watch import Camera, JsonLines, Mqtt, Webhook
    from facequorum.client.watch.cameras import slug
    from facequorum.client.watch.config import Config, read_config

    start_logging()
    cv2.setNumThreads(1)
    given = {key: value for key, value in settings.items() if value is not None}
    configs = [read_config(Path(s)) if s.lower().endswith(".toml") else Config([Camera(s)]) for s in sources]
    cameras = [replace(camera, **given) for config in configs for camera in config.cameras]
    if len(cameras) > 1 and (draw := given.get("draw")):
        cameras = [replace(camera, draw=draw.with_stem(f"{draw.stem}-{slug(camera.name)}")) for camera in cameras]
    sinks = [sink for config in configs for sink in config.sinks]
    sinks += [JsonLines(log)] if log else []
    sinks += [Mqtt(mqtt, str(mqtt_ca or ""))] if mqtt else []
    sinks += [Webhook(webhook, webhook_secret or "", str(webhook_ca or ""))] if webhook else []
    live = {camera.name: camera.video.is_live for camera in cameras}

    def clock(event: "Event", seconds: float) -> str:
        if live[event.camera]:
            return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
        return f"{int(seconds // 60)}:{seconds % 60:04.1f}"

    visits = []
    connection = {
        key: connect.keywords.get(key) or value for config in configs for key, value in config.connection.items()
    }
    with connect(**connection) as client, client.watch(*cameras, sinks=sinks) as watcher:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: watcher.stop())
        for event in watcher:
            if as_json:
                emit(asdict(event))
            else:
                facts = f"{event.reason}, liveness {event.liveness}, decision {event.decision_id or 'none'}"
                detail = "" if event.event == "left" else f" ({facts})"
                what = f"{event.event} {event.name}" if event.name else event.event
                say(f"{clock(event, event.time)}  {event.camera} #{event.track}  {what}{detail}")
            if summary and event.event == "left":
                visits.append(event)
    visits.sort(key=lambda visit: visit.arrived)
    if summary and as_json:
        present = [{"camera": v.camera, "name": v.name, "from": v.arrived, "to": v.time} for v in visits]
        emit({"event": "summary", "visits": present})
    elif summary:
        table(
            ["Who", "Camera", "From", "To"],
            [(v.name or "unknown", v.camera, clock(v, v.arrived), clock(v, v.time)) for v in visits],
            "\nPresent:",
        )


COMMANDS = [watch]
