"""`make accuracy`: measure FaceQuorum and its rivals, and rewrite the tables of docs/reference/accuracy.md.

Each study is published as it ends. The cells of what is not measured stay as they are.
"""

import argparse
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack

from benchmarks.accuracy.studies import one_thread
from benchmarks.accuracy.tables import COLUMNS, PEERS, SETS, STUDIES, rival

MODELS = {kind or "none": kind for kind in COLUMNS}


def arguments():
    sets = " ".join(f"`{name}` is {', '.join(members)}." for name, members in SETS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=sets)
    parser.add_argument("rivals_python", nargs="?", help="a Python with face_recognition and OpenCV's contrib package")
    choices = [*SETS, *STUDIES, "rivals"]
    parser.add_argument("--only", nargs="+", choices=choices, metavar="STUDY", help=f"any of {', '.join(choices)}")
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    asked = parser.parse_args()
    if "rivals" in (asked.only or ()) and not asked.rivals_python:
        parser.error("the rivals need their Python, as the first argument")
    only = {study for name in asked.only or choices for study in SETS.get(name, [name])}
    return only, dict.fromkeys(asked.models), asked.rivals_python


def measure(study, *arguments):
    return list(study(*arguments))


def main():
    only, models, rivals_python = arguments()
    # An embedder's studies share a process, and so what it has aligned, described and run.
    queues = [[(f"{n}, {model}", s, MODELS[model]) for n, s in STUDIES.items() if n in only] for model in models]
    if rivals_python and "rivals" in only:
        queues += [[(title, rival, which, rivals_python)] for which, title in PEERS.items()]
    with ExitStack() as stack:
        running, failed = {}, []
        for queue in queues:
            stack.callback((worker := ProcessPoolExecutor(1, initializer=one_thread)).shutdown, cancel_futures=True)
            running |= {worker.submit(measure, *job): title for title, *job in queue}
        for job in as_completed(running):
            if error := job.exception():
                traceback.print_exception(error)
                failed.append(running[job])
                continue
            print(f"{running[job]}\n", flush=True)
            for part in job.result():
                part.publish()
    if failed:
        sys.exit(f"These studies failed, and their cells are unchanged: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
