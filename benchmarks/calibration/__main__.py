"""Measure calibration on ../shared, and rewrite the tables of docs/guides/calibration.md. See `make calibration`."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from benchmarks.accuracy import studies
from benchmarks.accuracy.studies import one_thread
from benchmarks.calibration import ablations, papers
from benchmarks.report import publish
from facequorum.server.evaluation.metrics import percent, with_interval
from tools.testkit.embedders import SFACE

COLUMNS = {SFACE: "With models", None: "No models"}
ABLATED = ("lfw-far", "yaleb-1", "frmdb-pose", "frmdb-cctv")
FOOTAGE = {"Not calibrated": None, "Calibrated": 0.0, "A fifth of the footage enrolled": 0.2}


def end_to_end(name, kind, enrolled_share):
    """Through the engine. Enrolled people's footage is made of the very probes that are then tested."""
    protocols = ablations.split_by_person(name) if name.startswith("frmdb") else [studies.protocol(name)]
    for rows in protocols:
        footage, probes = ([row for row in rows if row.role == role] for role in ("calibrate", "probe"))
        if enrolled_share is None:
            rows[:] = [row for row in rows if row.role != "calibrate"]
        elif count := round(enrolled_share * len(footage)):
            kept = [footage[index] for index in np.linspace(0, len(footage) - 1, len(footage) - count).astype(int)]
            seen = [replace(probes[i], role="calibrate") for i in np.linspace(0, len(probes) - 1, count).astype(int)]
            rows[:] = [row for row in rows if row.role != "calibrate"] + kept + seen
    return studies.measure(protocols, kind, name.startswith("yaleb"), compared=False)


def write(results):
    rows = []
    for name in ABLATED:
        for kind, title in COLUMNS.items():
            found = [results[end_to_end, name, kind, share] for share in FOOTAGE.values()]
            keys = ("rank1", "open_set", "named", "strangers_named") if name == "lfw-far" else ("rank1",)
            cells = [
                " / ".join(percent(each[key]) for key in keys) if keys[1:] else with_interval(each, "rank1")
                for each in found
            ]
            rows.append([f"{name}, {title.lower()}", *cells])
    publish("guides/calibration.md", "calibrated", ["Protocol", *FOOTAGE], rows)

    def cell(name, title):
        found, part = results[ablations.ablations, name][title], int(name == "lfw-far")
        alone = np.mean([v[0] / v[2] for e, v in found.items() if e not in ("with", "without", "embedding", "convnet")])
        return " / ".join(map(percent, [*(found[pool][part] / found[pool][2] for pool in ("with", "without")), alone]))

    rows = [[title, *(cell(name, title) for name in ABLATED)] for title in ablations.VARIANTS]
    publish("guides/calibration.md", "methods", ["", *ABLATED], rows)

    rows = [[title, *map(percent, figures)] for title, figures in results[papers.eesvm_schemes,].items()]
    publish("guides/calibration.md", "eesvm", ["Negatives", "**Ranked by distance**", "Ranked by validation"], rows)

    table = results[papers.distances,]
    rows = [
        [
            f"{method}, {trained}",
            *(" / ".join(map(percent, table[method, trained, tested])) for tested in papers.WIDTHS),
        ]
        for method in ("PCA", "LDA")
        for trained in papers.WIDTHS
    ]
    publish(
        "guides/calibration.md", "distances", ["Trained at", *(f"Tested at {width}" for width in papers.WIDTHS)], rows
    )


def jobs():
    asked = [(ablations.ablations, name) for name in ABLATED] + [(papers.eesvm_schemes,), (papers.distances,)]
    return asked + [(end_to_end, n, kind, share) for n in ABLATED for kind in COLUMNS for share in FOOTAGE.values()]


if __name__ == "__main__":
    with ProcessPoolExecutor(initializer=one_thread) as pool:
        running = {job: pool.submit(*job) for job in jobs()}
    write({job: future.result() for job, future in running.items()})
