"""A run's figures. docs/guides/evaluation.md defines them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats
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
    """One system's results as arrays. A missed face is wrong, and has the lowest score."""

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

    def intervals(self) -> dict[str, dict[str, list[float]]]:
        """At 95%. `bootstrap_intervals` come from resampling people, and `intervals` also span an exact binomial one.

        The bootstrap sees only the variation in the sample, so alone it has no width at 0% or 100%, and too little
        with few people.
        """
        rng = np.random.default_rng(0)
        groups = [np.flatnonzero(self.people == person) for person in np.unique(self.people)]
        draws = [
            self.identification(
                np.concatenate([groups[index] for index in rng.integers(len(groups), size=len(groups))])
            )
            for _ in range(RESAMPLES)
        ]
        values = {key: [value for draw in draws if (value := draw[key]) is not None] for key in draws[0]}
        bootstrap = {key: np.quantile(found, [0.025, 0.975]).tolist() for key, found in values.items() if found}
        intervals = {}
        for key, rate in self.identification().items():
            if rate is not None:
                counted = ~self.probe if key == "strangers_named" else self.probe
                low, high = _exact_interval(rate, _effective_size(rate, values[key], self.people[counted]))
                intervals[key] = [min(low, bootstrap[key][0]), max(high, bootstrap[key][1])]
        return {"intervals": intervals, "bootstrap_intervals": bootstrap}


def _effective_size(rate: float, resampled: Sequence[float], people: Array) -> float:
    """How many independent trials the photos of `people` are worth: at least one a person, and at most one a photo.

    It is the number for which a binomial rate would vary as the resampled one does. Where
    that did not vary, nothing shows that one person's photos are independent, so each person counts once.
    """
    count, variance = len(set(people)), float(np.var(resampled))
    if variance < 1e-12 or count < 2:
        return count
    few_people = (stats.t.ppf(0.975, len(people) - 1) / stats.t.ppf(0.975, count - 1)) ** 2
    return float(np.clip(rate * (1 - rate) / variance * few_people, count, len(people)))


def _exact_interval(rate: float, trials: float) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    hits, misses = rate * trials, (1 - rate) * trials
    low = stats.beta.ppf(0.025, hits, misses + 1) if hits else 0
    high = stats.beta.ppf(0.975, hits + 1, misses) if misses else 1
    return float(low), float(high)


def summarise(run: Run) -> dict[str, Any]:
    """The committee's figures, with those of each gate and expert nested under them. Rates are fractions."""
    outcomes = {system: Outcomes(run.cases, system) for system in run.systems}
    figures = {name: o.identification() | o.verification(run.policy.verify_rate) for name, o in outcomes.items()}
    committee = outcomes["committee"]
    videos = {}
    if run.tracks:
        watched = {case.row for case in run.tracks}
        for name, cases in {"frames": [c for c in run.cases if c.row in watched], "tracks": run.tracks}.items():
            videos[name] = Outcomes(cases, "committee").identification() | {"count": len(cases)}
    if len(outcomes) == 1:
        return committee.identification() | videos | {"probes": int(committee.probe.sum())} | committee.intervals()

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
            **committee.intervals(),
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
