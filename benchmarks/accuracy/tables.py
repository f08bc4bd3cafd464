"""What each study puts on the accuracy page. A study takes an embedder, and yields the parts that it has measured."""

import io
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure
from PIL import Image

from benchmarks import report
from benchmarks.accuracy import studies
from facequorum.server.evaluation.metrics import percent, tabulate, with_count, with_interval
from tools.testkit.embedders import KINDS, SFACE, STANDIN

PAGE = "reference/accuracy.md"
COLUMNS = {SFACE: "SFace", STANDIN: "Stand-in", None: "No models"}
PROTOCOLS = ["lfw-1", "lfw-5", "orl-1", "orl-5", "orl-open", "yale-1", "yaleb-1", "lfw-far", "frmdb-pose", "frmdb-cctv"]
OPEN = ["lfw-1", "lfw-5", "orl-open", "lfw-far"]
HOMES = [*studies.BFW, "lfw-1", "cfp-profile"]
BY_EMBEDDER = ["lfw-1", "orl-open"]
PEERS = {"FaceRecognition": "face_recognition", "OpenCv": "OpenCV", "Lbph": "LBPH"}


class Cells(NamedTuple):
    table: str
    cells: dict
    """By row and column."""
    page: str = PAGE

    def publish(self):
        report.update(self.page, self.table, self.cells)


class Table(NamedTuple):
    name: str
    headers: list
    rows: list

    def publish(self):
        report.publish(PAGE, *self)


class FeedbackPanel(NamedTuple):
    """One embedder's third of the plot."""

    kind: str | None
    curves: dict
    probes: int

    def publish(self):
        figure = Figure(figsize=(4.5, 5.5), layout="constrained")
        upper, lower = figure.subplots(2, sharex=True)
        for row, (axes, label) in enumerate([(upper, "Wrong best candidate"), (lower, "Not given the right name")]):
            for gate, errors in self.curves.items():
                axes.plot(studies.FEEDBACK_STEPS, [100 * error[row] for error in errors], marker="o", label=gate)
            axes.set(ylabel=f"{label}, %", ylim=0)
        upper.set_title(f"{COLUMNS[self.kind]}, {self.probes} probes")
        upper.legend()
        lower.set_xlabel("Answers received")
        figure.savefig(drawn := io.BytesIO(), dpi=80)
        panel, plot = Image.open(drawn), Image.open(file := report.DOCS / "reference/feedback.png").convert("RGB")
        plot.paste(panel, (list(COLUMNS).index(self.kind) * panel.width, 0))
        plot.save(file, optimize=True)


def protocol(name, kind):
    found, column = studies.ours(name, kind), COLUMNS[kind]
    if name in HOMES:
        row = f"`{name}`"
        yield Cells("homes-strangers", {(row, column): with_count(found, "strangers_named", 2)})
        yield Cells("homes-named", {(row, column): with_count(found, "named")})
    if name in ("bfw-mixed", "cfp-profile"):
        keys = {"rank1": "rank-1", "open_set": "open-set"}
        yield Cells("homes-ranking", {(f"`{name}`, {keys[key]}", column): with_interval(found, key) for key in keys})
    if name in PROTOCOLS:
        yield from _beside_rivals(name, column, found)
    if name in OPEN:
        yield Cells("named", {(name, column): _naming(found)})
    if name in BY_EMBEDDER and kind:
        yield Cells("embedders", {(kind, name): _naming(found)})
    if name == "lfw-1" and kind != STANDIN:
        yield _headline(f"FaceQuorum, {'with' if kind else 'no'} models", found)


def groups(kind):
    found = {name.replace("_", " ").capitalize(): figures for name, figures in studies.groups(kind).items()}
    for table, key, digits in [("groups-strangers", "strangers_named", 2), ("groups-named", "named", 1)]:
        yield Cells(table, {(name, COLUMNS[kind]): with_count(each, key, digits) for name, each in found.items()})


def claims(kind):
    found, column = studies.look_alike_claims(kind), COLUMNS[kind]
    cells = {
        ("False claims accepted", column): with_count(found, "false_accepts", 2),
        ("True claims accepted", column): percent(found["true_accepts"]),
    }
    yield Cells("homes-claims", cells)


def flawed_claims(kind):
    for flaw, row in {"eyes": "Eyes covered", "mouth": "Mouth covered", "blur": "Blurred"}.items():
        found = studies.look_alike_claims(kind, flaw)
        cell = f"{with_count(found, 'false_accepts', 2)}; {percent(found['true_accepts'])}"
        yield Cells("flawed-claims", {(row, COLUMNS[kind]): cell})


def mistakes(kind):
    found = studies.with_mistakes(kind)
    yield Cells("mistakes", {(row, COLUMNS[kind]): percent(each["named"]) for row, each in found.items()})


def live(kind):
    found, keys = studies.live_clips(kind), {"named": "Given the right name", "misnamed": "Given a wrong name"}
    yield Cells("homes-live", {(row, COLUMNS[kind]): with_count(found, key) for key, row in keys.items()})


def verification(kind):
    found = studies.ours("lfw-1", kind, compared=True)
    keys = {
        "true_accepts": "True claims accepted",
        "false_accepts": "False claims accepted",
        "hter": "HTER",
        "eer": "EER",
    }
    yield Cells("verification", {(COLUMNS[kind], column): percent(found[key], 2) for key, column in keys.items()})
    if kind == SFACE:
        yield Table("lfw-1", *tabulate(found))


def experts(kind):
    for name in PROTOCOLS * (kind != STANDIN):
        yield _versus_best(name, kind, studies.ours(name, kind, compared=True))


def covered(kind):
    for part in [*studies.COVERS] * (kind != STANDIN):
        yield _versus_best(f"lfw-5, {part} covered", kind, studies.covered("lfw-5", part, kind))


def small_galleries(kind):
    found = {f"ORL, {size} enrolled": studies.small_galleries(size, kind) for size in (1, 3)}
    yield Cells("named", {(row, COLUMNS[kind]): _naming(each) for row, each in found.items()})


def reshaped_embedders(kind):
    for variant in (each for each in KINDS if each.startswith(f"{kind}, ")):
        yield Cells("embedders", {(variant, name): _naming(studies.ours(name, variant)) for name in BY_EMBEDDER})


def orl_split(kind):
    if kind == SFACE:
        split = studies.orl_split()
        published = {"eigenface": 9.0, "fisherface": 12.8, "egm": 6.0, "gmm": "1.0; 0.1 with ISV"}
        systems = split["experts"] | {"committee": split}
        rows = [[n, percent(s["hter"], 2), percent(s["eer"], 2), published.get(n, "")] for n, s in systems.items()]
        yield Table("orl-split", ["Expert", "HTER, threshold fixed beforehand", "EER", "Published"], rows)


def feedback(kind):
    yield FeedbackPanel(kind, *studies.feedback_curves(kind))


def rival(which, python):
    figures = studies.peer(which, PROTOCOLS, python)
    for name, found in figures.items():
        yield from _beside_rivals(name, "OpenCV, SFace" if which == "OpenCv" else PEERS[which], found)
    yield _headline(PEERS[which], figures["lfw-1"])


def _beside_rivals(name, column, found):
    for key, counted in [("rank1", "probes"), ("open_set", "probes"), ("strangers_named", "strangers")]:
        if key == "rank1" or name in OPEN:
            size = {(name, counted.title()): found[counted]} if counted in found else {}
            yield Cells(key, size | {(name, column): with_interval(found, key)})


def _headline(row, found):
    keys = {"rank1": "Rank-1", "open_set": "Open-set", "strangers_named": "Strangers named"}
    return Cells("headline", {(row, column): percent(found[key]) for key, column in keys.items()}, "../README.md")


def _naming(found):
    return " / ".join(percent(found[key]) for key in ("named", "misnamed", "strangers_named"))


def _versus_best(row, kind, found):
    name, best = max(found["experts"].items(), key=lambda item: item[1]["rank1"])
    cells = {
        (row, COLUMNS[kind]): with_interval(found, "rank1"),
        (row, f"{COLUMNS[kind]}: best expert"): f"{percent(best['rank1'])} ({name})",
    }
    return Cells("best-expert", cells)


# In the order of running. A study that asks every expert comes before those that can reuse its run, and studies of the
# same photos come together, while those are cached.
STUDIES = {
    "claims": claims,
    **{name.removesuffix("-*"): partial(protocol, name) for name in studies.BFW},
    "groups": groups,
    "mistakes": mistakes,
    "flawed-claims": flawed_claims,
    "live": live,
    "verification": verification,
    "experts": experts,
    **{name: partial(protocol, name) for name in ("cfp-profile", *PROTOCOLS)},
    "small-galleries": small_galleries,
    "covered": covered,
    "orl-split": orl_split,
    "feedback": feedback,
    "embedders": reshaped_embedders,
}
SETS = {
    "homes": [*(name.removesuffix("-*") for name in HOMES), "groups", "claims", "mistakes", "flawed-claims", "live"],
    "protocols": PROTOCOLS,
}
