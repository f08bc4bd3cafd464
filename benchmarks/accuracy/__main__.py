"""`make accuracy`: measure FaceQuorum and its rivals, and rewrite the tables of docs/reference/accuracy.md."""

import argparse
from concurrent.futures import ProcessPoolExecutor

from matplotlib.figure import Figure

from benchmarks.accuracy import studies
from benchmarks.accuracy.studies import COLUMNS, figure, one_thread
from benchmarks.report import DOCS, publish
from facequorum.server.evaluation.metrics import percent, tabulate
from tools.testkit.embedders import KINDS, SFACE

PROTOCOLS = ["lfw-1", "lfw-5", "orl-1", "orl-5", "orl-open", "yale-1", "yaleb-1", "lfw-far", "frmdb-pose", "frmdb-cctv"]
OPEN = ["lfw-1", "lfw-5", "orl-open", "lfw-far"]
PEERS = {"FaceRecognition": "face_recognition", "OpenCv": "OpenCV", "Lbph": "LBPH"}
COVERED = [("lfw-5", "eyes"), ("lfw-5", "mouth")]


def versus_best(summary):
    name, best = max(summary["experts"].items(), key=lambda item: item[1]["rank1"])
    return [figure(summary, "rank1"), f"{percent(best['rank1'])} ({name})"]


def plot_feedback(results):
    picture = Figure(figsize=(9, 5.5), layout="constrained")
    for column, ((curves, count), title) in zip(
        picture.subplots(2, 2, sharex=True).T, zip(results, COLUMNS.values(), strict=True), strict=True
    ):
        for row, (axes, label) in enumerate(
            zip(column, ["Wrong best candidate, %", "Not given the right name, %"], strict=True)
        ):
            for gate, errors in curves.items():
                axes.plot(studies.FEEDBACK_STEPS, [100 * error[row] for error in errors], marker="o", label=gate)
            axes.set(ylabel=label, ylim=0)
        column[0].set_title(f"{title}, {count} probes")
        column[1].set_xlabel("Answers received")
    picture.axes[0].legend()
    picture.savefig(DOCS / "reference/feedback.png", dpi=80)


def our_jobs():
    asked = [(studies.ours, name, kind) for name in PROTOCOLS for kind in COLUMNS]
    asked += [(studies.ours, name, kind) for name in ("lfw-1", "orl-open") for kind in KINDS[1:]]
    asked += [(studies.small_galleries, size, kind) for size in (1, 3) for kind in COLUMNS]
    asked += [(studies.covered, *cover, kind) for cover in COVERED for kind in COLUMNS]
    return asked + [(studies.feedback_curves, kind) for kind in COLUMNS] + [(studies.orl_split,)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rivals_python", help="a Python that has face_recognition and OpenCV's contrib package")
    rivals_python = parser.parse_args().rivals_python
    with ProcessPoolExecutor(initializer=one_thread) as pool:
        jobs = {which: pool.submit(studies.peer, which, PROTOCOLS, rivals_python) for which in PEERS}
        jobs |= {job: pool.submit(*job) for job in our_jobs()}
    write({key: job.result() for key, job in jobs.items()})


def write(results):
    def ours(name, kind=SFACE):
        return results[studies.ours, name, kind]

    def table(name, headers, rows):
        publish("reference/accuracy.md", name, headers, rows)

    for key, names, count in [
        ("rank1", PROTOCOLS, "probes"),
        ("open_set", OPEN, "probes"),
        ("strangers_named", OPEN, "strangers"),
    ]:
        rows = [
            [
                name,
                ours(name)[count],
                *(figure(ours(name, k), key) for k in COLUMNS),
                *(figure(results[p][name], key) for p in PEERS),
            ]
            for name in names
        ]
        table(key, ["Protocol", count.title(), *COLUMNS.values(), *PEERS.values()], rows)

    cases = {name: [ours(name, kind) for kind in COLUMNS] for name in OPEN}
    cases |= {
        f"ORL, {size} enrolled": [results[studies.small_galleries, size, kind] for kind in COLUMNS] for size in (1, 3)
    }
    keys = ("named", "misnamed", "strangers_named")
    rows = [[name, *(" / ".join(percent(s[key]) for key in keys) for s in pair)] for name, pair in cases.items()]
    table("named", ["Gallery", *COLUMNS.values()], rows)

    rows = [
        [kind, *(" / ".join(percent(ours(n, kind)[key]) for key in keys) for n in ("lfw-1", "orl-open"))]
        for kind in KINDS
    ]
    table("embedders", ["Embedder", "lfw-1", "orl-open"], rows)

    keys = ("true_accepts", "false_accepts", "hter", "eer")
    rows = [[title, *(percent(ours("lfw-1", kind)[key], 2) for key in keys)] for kind, title in COLUMNS.items()]
    table("verification", ["lfw-1", "True claims accepted", "False claims accepted", "HTER", "EER"], rows)

    systems = {f"FaceQuorum, {title.lower()}": {n: ours(n, kind) for n in OPEN} for kind, title in COLUMNS.items()}
    systems |= {title: results[which] for which, title in PEERS.items()}
    keys = ("rank1", "open_set", "strangers_named")
    rows = [[title, *(percent(found["lfw-1"][key]) for key in keys)] for title, found in systems.items()]
    publish("../README.md", "headline", ["350 people, one photo each", "Rank-1", "Open-set", "Strangers named"], rows)

    split = results[studies.orl_split,]
    published = {"eigenface": 9.0, "fisherface": 12.8, "egm": 6.0, "gmm": "1.0; 0.1 with ISV"}
    systems = split["experts"] | {"committee": split}
    rows = [[name, percent(s["hter"], 2), percent(s["eer"], 2), published.get(name, "")] for name, s in systems.items()]
    table("orl-split", ["Expert", "HTER, threshold fixed beforehand", "EER", "Published"], rows)

    table("lfw-1", *tabulate(ours("lfw-1")))
    rows = [[name, *(cell for kind in COLUMNS for cell in versus_best(ours(name, kind)))] for name in PROTOCOLS]
    for name, part in COVERED:
        pair = [results[studies.covered, name, part, kind] for kind in COLUMNS]
        rows.append([f"{name}, {part} covered", *(cell for summary in pair for cell in versus_best(summary))])
    table("best-expert", ["Protocol", "With models", "Best expert", "No models", "Best expert"], rows)
    plot_feedback([results[studies.feedback_curves, kind] for kind in COLUMNS])


if __name__ == "__main__":
    main()
