"""`make demo`: start a server, enrol some people, identify them and some strangers, give feedback, and stop.

Its gallery stays in .demo, for the console.
"""

import os
import shutil
import sys
import textwrap
from pathlib import Path

import filelock
from PIL import Image

from facequorum.cli.feedback import show_feedback
from facequorum.cli.output import say, table
from facequorum.cli.recognition import LIVENESS
from facequorum.client import Client, FaceQuorumError
from facequorum.vision.folders import people_in
from tools.testkit.datasets import orl_people
from tools.testkit.processes import Server

MAX_PEOPLE, MAX_STRANGERS = 12, 4
WIDTH = 100
HOME = Path(__file__).resolve().parents[1] / ".demo"


def own_people(folder: Path) -> dict[str, list[Path]]:
    """A subfolder is a person. Loose pictures are grouped by name: ana1.jpg and ana2.jpg are one person."""
    people = people_in(folder)
    for photo in people.pop(None, []):
        people.setdefault(photo.stem.rstrip("0123456789 _-()") or photo.stem, []).append(photo)
    if not people:
        sys.exit(f"There are no pictures in {folder}. It should hold a subfolder of photos for each person.")
    return people


def enrol(client: Client, people: dict[str, list[Path]]) -> list[tuple[str | None, Path]]:
    """Enrol each person's first usable photo. Gives the photos to try: up to two others of each."""
    trials = []
    for name, photos in people.items():
        for index, photo in enumerate(photos):
            if error := client.enroll(name, photo)[0].error:
                say(f"  {photo}: {error}")
            else:
                trials += [(name, later) for later in photos[index + 1 :][:2] or [photo]]
                break
    return trials


def show(client: Client, trials: list[tuple[str | None, Path]]) -> None:
    rows, right, ballots = [], 0, []
    for truth, photo in trials:
        try:
            faces = client.identify(photo, camera="demo", all_votes=True)
        except FaceQuorumError as error:
            say(f"  {photo}: {error}")
            continue
        if not faces or not faces[0].votes:
            rows.append([truth or "stranger", "unknown" if faces else "no face"])
            continue
        face = faces[0]
        best = face.candidates[0].name
        agreeing = sum(vote.name == best for vote in face.votes.values())
        votes = [best, f"{agreeing} of {len(face.votes)}"]
        ballots = ballots or [[e, v.name, f"{v.confidence:.0%}", f"{v.weight:.0%}"] for e, v in face.votes.items()]
        rows.append([truth or "stranger", face.name or "unknown", f"{face.score:.1f}", *votes])
        right += face.name == truth
        client.feedback(face.decision_id, truth, stranger=truth is None)
    table(["Truth", "Committee", "Score", "Nearest", "Experts agree"], rows, width=WIDTH)
    say(f"\nThe committee was right on {right} of {len(rows)} photos. A name needs a score of 2.")
    say(LIVENESS)
    table(["Expert", "Nearest", "Confidence", "Weight"], ballots, "\nEach expert's vote on the first face:", WIDTH)
    say("\nGave feedback on each decision. `facequorum status` now shows:")
    show_feedback(client.status().feedback)


def clear_home() -> None:
    (HOME / "data").mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with filelock.FileLock(HOME / "data/lock", blocking=False):
            shutil.rmtree(HOME)
    except filelock.Timeout:
        sys.exit("A server is running on the last demo's gallery. Stop it, and try again.")
    HOME.mkdir(mode=0o700)


def invite(trials: list[tuple[str | None, Path]], own_photos: bool) -> None:
    home = os.path.relpath(HOME)
    say(f"\nThe server has stopped. Its gallery is in {home}: delete that folder to erase it.")
    if not own_photos:  # a browser cannot show ORL's format
        (HOME / "photos").mkdir()
        for truth, photo in trials:
            Image.open(photo).save(HOME / f"photos/{truth or 'stranger-' + photo.parent.name}-{photo.stem}.png")
        say(f"There are photos in {home}/photos, to drop on the console's Try a photo page.")
    say("To see the console on this gallery, run this and open the link that it prints:\n")
    print(f"    {os.path.relpath(Path(sys.executable).with_name('facequorum'))} serve --data {home}/data")


def main() -> None:
    folder = os.environ.get("PHOTOS")
    people = own_people(Path(folder).expanduser()) if folder else orl_people()
    names = list(people)[: MAX_PEOPLE + MAX_STRANGERS]
    known = names[: len(names) - len(names) // 4]
    clear_home()
    say("Starting the server, with each expert as a Ray actor...")
    models = ["--models", os.environ["FACEQUORUM_MODELS"]] if "FACEQUORUM_MODELS" in os.environ else []
    with Server(HOME, *models) as server, server.client() as client:
        for note in client.status().notes:
            say(textwrap.fill(note, WIDTH))
        say(f"Enrolling {len(known)} people from one photo each, and leaving {len(names) - len(known)} as strangers.")
        say("" if folder else "The faces are from the ORL database, by AT&T Laboratories Cambridge.\n")
        trials = enrol(client, {name: people[name] for name in known})
        trials += [(None, photo) for name in names[len(known) :] for photo in people[name][:2]]
        show(client, trials)
    invite(trials, own_photos=bool(folder))


if __name__ == "__main__":
    main()
