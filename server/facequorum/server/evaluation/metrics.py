"""A run's figures. docs/evaluation.md defines them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_curve

from facequorum.vision import Array

from .runner import Run
from .scorers import ProbeResult, SystemResult

OPEN_SET_RATE = 0.01
PARTIAL_AREA = 0.2
RESAMPLES = 1000
_LOWEST = -1e6
COLUMNS = {
    "rank1": "Rank-1",
    "open_set": "Open-set",
    "named": "Named",
    "strangers_named": "Strangers named",
    "eer": "EER",
    "hter": "HTER",
    "pauc": "pAUC(20%)",
    "aupr": "AUPR",
}


class Outcomes:
    """One system's opinions as arrays. A missed face is wrong, and has the lowest score."""

    def __init__(self, cases: Sequence[ProbeResult], system: str) -> None:
        self.opinions = [case.opinions.get(system, SystemResult()) for case in cases]
        self.people = np.array([case.row.person or str(case.row.path) for case in cases])
        self.probe = np.array([case.row.role == "probe" for case in cases])
        self.right = self.probe & (self.people == [opinion.best for opinion in self.opinions])
        self.named = np.array([opinion.named for opinion in self.opinions])
        self.scores = np.array([opinion.score for opinion in self.opinions]).clip(_LOWEST)

    def above_strangers(self, rows: Any = slice(None)) -> Array:
        strangers = self.scores[rows][~self.probe[rows]]
        level = np.quantile(strangers, 1 - OPEN_SET_RATE) if len(strangers) else np.inf
        return self.right[rows] & (self.scores[rows] > level)

    def identification(self, rows: Any = slice(None)) -> dict[str, float | None]:
        probe, right, named = self.probe[rows], self.right[rows], self.named[rows]
        return {
            "rank1": _mean(right[probe]),
            "open_set": None if probe.all() else _mean(self.above_strangers(rows)[probe]),
            "named": _mean((right & named)[probe]),
            "misnamed": _mean((~right & named)[probe]),
            "strangers_named": _mean(named[~probe]),
        }

    def claims(self) -> tuple[Array, Array]:
        """Whether each claim is true, and its score."""
        true = np.array([opinion.true_claim for opinion in self.opinions])[self.probe]
        scores = np.concatenate([true, *(opinion.false_claims for opinion in self.opinions)]).clip(_LOWEST)
        return np.arange(len(scores)) < len(true), scores

    def verification(self, rate: float) -> dict[str, float | None]:
        true, scores = self.claims()
        accepted = scores >= -np.log10(rate)
        figures = {"true_accepts": _mean(accepted[true]), "false_accepts": _mean(accepted[~true])}
        if true.all() or not true.any():
            return figures | dict.fromkeys(("eer", "hter", "pauc", "aupr"))
        false_rate, true_rate, _ = roc_curve(true, scores)
        grid = np.linspace(0, PARTIAL_AREA, 2001)
        return figures | {
            "eer": float(np.interp(1, false_rate + true_rate, false_rate)),
            "hter": float(accepted[~true].mean() + 1 - accepted[true].mean()) / 2,
            "pauc": float(np.interp(grid, false_rate, true_rate).mean()),
            "aupr": float(average_precision_score(true, scores)),
        }

    def intervals(self) -> dict[str, list[float]]:
        """95%, by resampling people."""
        rng = np.random.default_rng(0)
        groups = [np.flatnonzero(self.people == person) for person in np.unique(self.people)]
        draws = [
            self.identification(
                np.concatenate([groups[index] for index in rng.integers(len(groups), size=len(groups))])
            )
            for _ in range(RESAMPLES)
        ]
        values = {key: [value for draw in draws if (value := draw[key]) is not None] for key in draws[0]}
        return {key: np.quantile(found, [0.025, 0.975]).tolist() for key, found in values.items() if found}


def summarise(run: Run) -> dict[str, Any]:
    """The committee's figures, with those of what it is compared with nested beside them. Rates are fractions."""
    outcomes = {system: Outcomes(run.cases, system) for system in run.systems}
    figures = {name: o.identification() | o.verification(run.policy.verify_rate) for name, o in outcomes.items()}
    committee = outcomes["committee"]
    videos = {}
    if run.tracks:
        watched = {case.row for case in run.tracks}
        for name, cases in {"frames": [c for c in run.cases if c.row in watched], "tracks": run.tracks}.items():
            videos[name] = Outcomes(cases, "committee").identification() | {"count": len(cases)}
    if len(outcomes) == 1:
        return (
            committee.identification()
            | videos
            | {"probes": int(committee.probe.sum()), "intervals": committee.intervals()}
        )

    def group(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): found for name, found in figures.items() if name.startswith(prefix)}

    def any_expert(succeeds: Callable[[Outcomes], Array]) -> float | None:
        return _mean(np.any([succeeds(outcomes[f"experts/{e}"]) for e in group("experts/")], axis=0)[committee.probe])

    oracle = {"rank1": any_expert(lambda o: o.right)}
    oracle["open_set"] = None if committee.probe.all() else any_expert(Outcomes.above_strangers)
    return (
        figures["committee"]
        | videos
        | {
            "probes": int(committee.probe.sum()),
            "strangers": int((~committee.probe).sum()),
            "faces_missed": sum(case.decision is None for case in run.cases),
            "intervals": committee.intervals(),
            "gates": group("gates/"),
            "average": figures["average"],
            "experts": group("experts/"),
            "oracle": oracle,
            "liveness": "not_checked",
        }
    )


def headline(summary: dict[str, Any]) -> str:
    found = [
        f"{COLUMNS[key]} {percent(low)} to {percent(high)}"
        for key, (low, high) in summary["intervals"].items()
        if key in COLUMNS
    ]
    counts = (
        f"{summary['probes']} probes and {summary['strangers']} strangers; no face found in {summary['faces_missed']}."
    )
    return f"{counts} In percent. The committee's 95% intervals: {', '.join(found)}."


def tabulate(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    rows = {"committee": summary, **{f"{name} gate": found for name, found in summary["gates"].items()}}
    rows |= {f"{summary[key]['count']} video {key}": summary[key] for key in ("frames", "tracks") if key in summary}
    rows |= {"plain average": summary["average"], **summary["experts"], "oracle": summary["oracle"]}
    return ["", *COLUMNS.values()], [
        [name, *(percent(found.get(key)) for key in COLUMNS)] for name, found in rows.items()
    ]


def percent(fraction: float | None, digits: int = 1) -> str:
    return "-" if fraction is None else f"{100 * fraction:.{digits}f}"


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None
