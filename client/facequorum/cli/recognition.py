"""Commands on faces: identify, verify, feedback."""

import os
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from more_itertools import sliced

from facequorum.client import InvalidInput

from . import options
from .gallery import Connect
from .output import emit, error_record, progress, say, table

if TYPE_CHECKING:
    from facequorum.client import Decision

LIVENESS = "Liveness was not checked: a printed photo would get the same answer."
_MAX_THREADS, _BATCH = 8, 48

gate = click.option("--gate", type=options.GATES, help="How to weight the experts. By default, as the server says.")


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--all-votes", is_flag=True, help="Ask every expert, and show their votes.")
@click.option("--draw", type=options.FOLDER, metavar="DIR", help="Write each picture here, with boxes and names.")
@options.camera
@options.cropped
@options.liveness
@gate
@options.connected
def identify(connect: Connect, paths: tuple[Path], draw: Path | None, as_json: bool, **asking: Any) -> int:
    """Name the faces in pictures, or in folders of them."""
    from facequorum.vision import PictureError, load
    from facequorum.vision.folders import expand

    if not (photos := expand(paths)):
        raise click.UsageError(f"There are no pictures in {', '.join(map(str, paths))}.")

    def look(some: list[Path]) -> list[tuple[Path, "list[Decision] | InvalidInput"]]:
        return list(zip(some, client.identify_all(some, **asking), strict=True))

    def look_and_draw(some: list[Path]) -> list[tuple[Path, "list[Decision] | InvalidInput"]]:
        from facequorum.client.drawing import annotate, save_beside_others

        assert draw
        (photo,) = some
        try:
            picture = load(photo)
        except PictureError as error:
            return [(photo, InvalidInput(error.code, error.message))]
        (faces,) = client.identify_all([picture], **asking)
        if isinstance(faces, InvalidInput):
            return [(photo, faces)]
        inside = next((photo.relative_to(p) for p in paths if p != photo and photo.is_relative_to(p)), photo.name)
        drawn = annotate(picture.enlarged(1.8), [(face.box, face.name or _verdict(face), face.match) for face in faces])
        save_beside_others(drawn, (draw / inside).with_suffix(".jpg"))
        return [(photo, faces)]

    threads = min(os.cpu_count() or 1, _MAX_THREADS) + 1
    step = 1 if draw else min(len(photos) // (4 * threads) + 1, _BATCH)
    batches = sliced(photos, step)
    failed = False
    seen: list[tuple[Path, Decision | None]] = []
    with connect() as client:
        options.check_camera(client, asking["camera"])
        looked = options.overlapped(look_and_draw if draw else look, batches, threads)
        for photo, result in progress(chain.from_iterable(looked), "Identifying", len(photos)):
            faces, error = ([], result) if isinstance(result, InvalidInput) else (result, None)
            failed |= error is not None
            if as_json:
                emit({"source": str(photo), "error": error_record(error), "faces": faces})
            elif error:
                say(f"{photo}: {error}", err=True)
            else:
                seen += [(photo, face) for face in faces] or [(photo, None)]
    if seen:
        _show(seen, asking["all_votes"])
    return 2 if failed else 0


def _verdict(face: "Decision") -> str:
    return face.name or ("unknown" if face.reason == "unknown" else f"unknown ({face.reason.replace('_', ' ')})")


def _show(seen: list[tuple[Path, "Decision | None"]], all_votes: bool) -> None:
    def row(face: "Decision") -> list[str]:
        nearest = (
            [face.candidates[0].name or "", f"{face.score:.1f} / {face.threshold:.1f}"] if face.candidates else ["", ""]
        )
        return [_verdict(face), *nearest, face.decision_id, *[face.liveness] * is_checked]

    is_checked = any(face and face.liveness != "not_checked" for _, face in seen)
    rows = [[photo, *(row(face) if face else ["no face"])] for photo, face in seen]
    table(["Picture", "Decision", "Nearest", "Score / needed", "Decision id", *["Liveness"] * is_checked], rows)
    for photo, face in seen:
        if all_votes and face and face.votes:
            votes = [
                (e, vote.name or "", f"{vote.confidence:.2f}", f"{vote.weight:.0%}") for e, vote in face.votes.items()
            ]
            table(["Expert", "Vote", "Confidence", "Weight"], votes, title=f"\n{photo}: {_verdict(face)}")
    if not is_checked:
        say(LIVENESS)


@click.command()
@click.argument("name")
@click.argument("photo", type=click.Path(path_type=Path))
@options.camera
@options.cropped
@options.liveness
@gate
@options.connected
def verify(connect: Connect, name: str, photo: Path, as_json: bool, **asking: Any) -> int:
    """Check that PHOTO shows NAME. Exits with 0 if it does, and 1 if not."""
    with connect() as client:
        face = client.verify(name, photo, **asking)
    if as_json:
        emit({"match": face.match, "score": face.score} | vars(face))
    else:
        verdict = "Match" if face.match else f"No match: {face.reason.replace('_', ' ')}"
        score = "" if face.score is None else f" Score {face.score:.1f}, needed {face.threshold:.1f}."
        liveness = LIVENESS if face.liveness == "not_checked" else f"Liveness: {face.liveness}."
        say(f"{verdict}.{score} Decision id {face.decision_id}.\n{liveness}")
    return 0 if face.match else 1


COMMANDS = [identify, verify]
