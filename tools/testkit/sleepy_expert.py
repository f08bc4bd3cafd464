"""An expert that tests can slow down, by making the file that $SLEEPY_SWITCH names."""

import os
import time
from pathlib import Path

from thumbnail_expert import Thumbnail


class Sleepy(Thumbnail):
    name = "sleepy"

    def describe(self, faces):
        if Path(os.environ["SLEEPY_SWITCH"]).exists():
            time.sleep(1)
        return super().describe(faces)


def install(folder: Path) -> dict[str, str]:
    """Gives the environment in which the expert is found."""
    (about := folder / "sleepy-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: sleepy\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[facequorum.experts]\nsleepy = {__name__}:Sleepy\n")
    root = Path(__file__).resolve().parents[2]
    path = os.pathsep.join(map(str, [folder, root, root / "docs/examples/own_expert"]))
    return {"PYTHONPATH": path, "SLEEPY_SWITCH": str(folder / "sleep")}
