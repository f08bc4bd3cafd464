"""Commands of the server's side: serve, status, evaluate, models, background."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import wraps
from pathlib import Path
from typing import Any

import click

from facequorum.client import AuthError, Unavailable, local

from . import console, options
from .calibration import show_calibrations
from .feedback import show_feedback
from .gallery import Connect, show_findings
from .options import setting
from .output import announce, emit, progress, say, start_logging, table

POSITIVE = click.FloatRange(1, 1e6)
models_folder = setting(
    "--models", type=options.FOLDER, metavar="DIR", help="A folder with models.toml. By default, the hub's models."
)


def engine_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `background` and `policy`, and `models` as a folder or None."""

    @models_folder
    @setting("--background", type=options.FILE, help="A background model from `background train`.")
    @setting("--gate", type=options.GATES, default="network", help="How to weight the experts.")
    @setting("--identify-rate", type=options.RATE, default=0.01, help="How often a stranger may be named.")
    @setting("--verify-rate", type=options.RATE, default=0.001, help="How often a false claim may be accepted.")
    @wraps(command)
    def wrapper(background: Path | None, gate: str, identify_rate: float, verify_rate: float, **rest: Any) -> Any:
        from facequorum.experts import Background
        from facequorum.server.recognition.requests import Policy
        from facequorum.server.recognition.validation import check_rate
        from facequorum.v1 import committee_pb2

        start_logging()
        try:
            loaded = Background.load(background) if background else Background.load()
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--background") from error
        kind = getattr(committee_pb2, f"GATE_KIND_{gate.upper()}")
        return command(
            background=loaded, policy=Policy(kind, check_rate(identify_rate), check_rate(verify_rate)), **rest
        )

    return wrapper


@click.command()
@options.data
@setting("--listen", default=local.DEFAULT_ADDRESS, metavar="HOST:PORT", help="Port 0 picks a free one.")
@setting(
    "--web-listen",
    metavar="HOST:PORT",
    help="The web console, or `off`. HTTPS beyond loopback. By default 127.0.0.1:50580, or any port if that is busy.",
)
@setting("--web-host", multiple=True, metavar="NAME[:PORT]", help="Another name by which browsers reach the console.")
@setting("--keep-pictures", is_flag=True, help="Show faces with recent decisions. They stay in memory, a day at most.")
@setting("--token", help="An admin's token to accept, beside the one that is kept in the data folder.")
@setting("--tls", type=options.FOLDER, metavar="DIR", help="A folder from `facequorum certs`. Needed beyond loopback.")
@setting("--mutual-tls", is_flag=True, help="Also require each client to have a certificate.")
@options.database
@setting("--ray", metavar="HOST:PORT", help="The head of a Ray cluster. By default, a private Ray is started.")
@setting("--ray-secrets", type=options.FOLDER, metavar="DIR", help="A folder from `facequorum node-secrets`.")
@setting(
    "--replicas",
    default="",
    metavar="[EXPERT=]LEAST[:MOST],...",
    help="Each expert's replicas. By default from 1 to half the cores, while a core is free.",
)
@setting("--shrink-after", type=POSITIVE, default=60.0, metavar="SECONDS", help="How long a spare replica is kept.")
@setting("--expert-deadline", type=POSITIVE, default=5.0, metavar="SECONDS", help="How long to wait for an expert.")
@setting("--rate-limit", type=POSITIVE, default=5000.0, metavar="N", help="Requests a second, for each key.")
@options.monitor
@options.log_format
@engine_options
def serve(
    data: Path | None,
    token: str | None,
    web_listen: str | None,
    web_host: tuple[str],
    keep_pictures: bool,
    log_format: str,
    **settings: Any,
) -> None:
    """Run the server until Ctrl-C or SIGTERM."""
    from facequorum.server.app.logs import log_as
    from facequorum.server.app.serve import Settings, serve
    from facequorum.server.web import WebSettings

    log_as(log_format)
    web = None if web_listen == "off" else WebSettings(console.FILES, web_listen, web_host, keep_pictures)
    folder = data or local.default_data()
    kept = local.admin_token(folder)
    with ExitStack() as stack:

        def on_ready(address: str, link: str) -> None:
            if link:
                stack.enter_context(console.announced(folder, link))
            stack.enter_context(local.announced(folder, address, settings["tls"]))
            announce(f"FaceQuorum is ready on {address}, with its data in {folder}", log_format)
            if link and log_format == "text":  # a log that is collected gets no secret
                console.show_link(link)

        serve(Settings(data=folder, tokens=[kept, token or kept], web=web, **settings), on_ready)


@click.command()
@click.option(
    "--wait", type=click.FloatRange(0), default=0.0, metavar="SECONDS", help="Wait for the server to be ready."
)
@options.camera
@options.connected
def status(connect: Connect, wait: float, camera: str, as_json: bool) -> int:
    """Show whether the server is ready, its experts, cameras' calibrations and feedback, and doubtful enrolments."""
    deadline = time.monotonic() + wait
    while True:
        last_try = time.monotonic() >= deadline
        try:
            with connect() as client:  # afresh each time: a starting server has yet to leave its address and token
                found = client.status(camera=camera)
            if found.ready or last_try:
                break
        except (Unavailable, AuthError):
            if last_try:
                raise
        time.sleep(0.2)
    if as_json:
        emit(asdict(found))
    else:
        say(f"FaceQuorum {found.version} is {'ready' if found.ready else 'not ready'}. People: {found.people}.")
        say(f"Detector: {found.detector}. Gate: {found.gate}.")
        say(f"Liveness checks: {', '.join(found.liveness_checks) or 'none, so a printed photo can get a name'}.")
        say(f"False-alarm rates: {found.identify_rate:g} to identify, {found.verify_rate:g} to verify.")
        rows = [
            (
                e.name,
                ", ".join(str(r.pid) for r in e.replicas) or "down",
                f"{e.trust:.2f}",
                f"{1000 * e.latency:.1f} ms",
            )
            for e in found.experts
        ]
        table(["Expert", "Process", "Trust", "A call takes"], rows)
        show_calibrations(found.calibrations)
        show_feedback(found.feedback)
        show_findings(found.findings, found.unreviewed_people)
        for note in found.notes:
            say(note)
    return 0 if found.ready else 2


@click.command()
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--group", default="", metavar="REGEX", help="Report by what this matches in each person or path.")
@click.option("--scores", type=options.FILE, metavar="FILE.csv", help="Also write each probe's scores.")
@click.option("--report", type=options.FILE, metavar="FILE.html", help="Also write plots and the worst mistakes.")
@click.option("--liveness", is_flag=True, help="Also measure liveness on the probes and strangers, as live faces.")
@options.cropped
@options.as_json
@engine_options
def evaluate(
    sources: tuple[Path, ...],
    group: str,
    scores: Path | None,
    report: Path | None,
    as_json: bool,
    models: Path | None,
    **settings: Any,
) -> None:
    """Measure accuracy on a PROTOCOL.csv, or by cross-validation on a FOLDER with a subfolder for each person.

    Several are pooled, each with its own gallery. It needs no server, and leaves the live gallery alone.
    """
    from facequorum.server import evaluation
    from facequorum.server.models.hub import find_models

    for option, file in {"--report": report, "--scores": scores}.items():
        if file and not file.parent.is_dir():
            raise click.BadParameter(f"There is no folder {file.parent}.", param_hint=option)
        if file and file.exists() and any(map(file.samefile, sources)):
            raise click.BadParameter(f"{file} is a protocol, and would be overwritten.", param_hint=option)
    if scores and not evaluation.may_replace(scores):
        raise click.BadParameter(f"{scores} holds something else, which would be overwritten.", param_hint="--scores")
    if report and scores and report.resolve() == scores.resolve():
        raise click.UsageError("--report and --scores need a file each.")
    protocols = evaluation.read_protocols(*sources, group=group)
    run = evaluation.run(protocols, find_models(models), progress=progress, **settings)
    summary = evaluation.summarise(run)
    for problem in run.problems:
        say(problem, err=True)
    if as_json:
        emit(summary)
    else:
        if run.cases:
            table(*evaluation.tabulate(summary), title=evaluation.headline(summary))
        if summary.get("groups"):
            table(*evaluation.tabulate_groups(summary), title="\n" + evaluation.GROUPS_TITLE)
        if run.presentations:
            title = "\n" * bool(run.cases) + evaluation.liveness_headline(summary)
            table(*evaluation.tabulate_liveness(summary), title=title)
    if scores:
        evaluation.write_scores(run, scores)
    if report:
        title = ", ".join(source.name for source in sources)
        report.write_text(evaluation.html_report(title, run, summary), encoding="utf-8")


@click.group("models")
def models_group() -> None:
    """The pretrained detector, embedder and liveness networks."""


@models_group.command()
@click.argument("folder", type=options.FOLDER, required=False)
def pull(folder: Path | None) -> None:
    """Download YuNet, SFace and two MiniFASNets into FOLDER, by default where `serve` looks for them.

    A folder that has no liveness networks gets them. For a machine with no internet, copy the folder there and give it
    to `serve --models`.
    """
    from facequorum.server.models.hub import default_folder, pull, pull_liveness

    start_logging()
    pull(folder := folder or default_folder())
    pull_liveness(folder)
    say(f"The models are in {folder}")


@click.group()
def background() -> None:
    """What the experts and the gate know about faces in general."""


@background.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--cropped",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of tight faces.",
)
@click.option("--output", "-o", type=options.FILE, default="background.npz", show_default=True)
@setting(
    "--models",
    multiple=True,
    type=options.FOLDER,
    metavar="DIR",
    help="A folder with models.toml. Repeat it for several.",
)
@click.option(
    "--group", default="", metavar="REGEX", help="Finds in a subfolder's name a group who look broadly alike."
)
def train(folders: tuple[Path], cropped: tuple[Path], output: Path, models: tuple[Path], group: str) -> None:
    """Fit a background model on FOLDERS, each with a subfolder for each person, for `serve --background`."""
    from facequorum.server.models.hub import find_models
    from facequorum.server.training import train_background

    if not output.parent.is_dir():
        raise click.BadParameter(f"There is no folder {output.parent}.", param_hint="--output")
    start_logging()
    sources = [(folder, False) for folder in folders] + [(folder, True) for folder in cropped]
    train_background(sources, [find_models(each) for each in models or [None]], progress, group).save(output)
    say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")


COMMANDS = [serve, console.console, status, evaluate, models_group, background]
