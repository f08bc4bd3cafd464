"""A run's figures. docs/guides/evaluation.md defines them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from more_itertools import map_reduce
from sklearn.metrics import average_precision_score, roc_curve

from facequorum.vision import Array

from .intervals import RESAMPLES, interval, rate_interval
from .liveness import liveness_figures
from .runner import Run
from .scorers import ProbeResult, SystemResult

OPEN_SET_RATE = 0.01
PARTIAL_AREA = 0.2
_LOWEST = -1e6
GROUPS_TITLE = "The committee by group: percent, 95% interval and count."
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
LIVENESS_COLUMNS = {"apcer": "APCER", "bpcer": "BPCER", "prints_named": "Prints named", "live_named": "Live named"}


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

    def counts(self) -> dict[str, list[int]]:
        """Each identification figure as so many, of so many."""
        totals = {key: int(self._counted(key).sum()) for key in self.identification()}
        rates = {key: rate for key, rate in self.identification().items() if rate is not None}
        return {key: [round(rate * totals[key]), totals[key]] for key, rate in rates.items()}

    def figures(self) -> dict[str, Any]:
        """The identification figures, with their counts and intervals."""
        sizes = {"probes": int(self.probe.sum()), "strangers": int((~self.probe).sum())}
        return self.identification() | sizes | {"counts": self.counts()} | self.intervals()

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
                intervals[key] = interval(rate, values[key], self.people[self._counted(key)])
        return {"intervals": intervals, "bootstrap_intervals": bootstrap}

    def false_accepts(self, rate: float) -> dict[str, Any]:
        """That figure, with its count and its interval, which resamples the people who made the claims."""
        true, scores = self.claims()
        accepted = scores[~true] >= -np.log10(rate)
        if (share := _mean(accepted)) is None:
            return {"false_accepts": None}
        people = np.repeat(self.people, [len(opinion.false_claims) for opinion in self.opinions])
        return {
            "false_accepts": share,
            "counts": {"false_accepts": [int(accepted.sum()), len(accepted)]},
            "intervals": {"false_accepts": rate_interval(accepted, people)},
        }

    def _counted(self, key: str) -> Array:
        return ~self.probe if key == "strangers_named" else self.probe


def summarise(run: Run) -> dict[str, Any]:
    """The committee's figures, with those of each gate and expert nested under them. Rates are fractions."""
    liveness = {"liveness": liveness_figures(run.presentations) if run.presentations else "not_checked"}
    if not run.cases:
        return liveness
    outcomes = {system: Outcomes(run.cases, system) for system in run.systems}
    figures = {name: o.identification() | o.verification(run.policy.verify_rate) for name, o in outcomes.items()}
    committee = outcomes["committee"]
    videos = {}
    if run.tracks:
        watched = {case.row for case in run.tracks}
        for name, cases in {"frames": [c for c in run.cases if c.row in watched], "tracks": run.tracks}.items():
            videos[name] = Outcomes(cases, "committee").identification() | {"count": len(cases)}
    summary = committee.figures() | videos | {"groups": by_group(run.cases)} | liveness
    if len(outcomes) == 1:
        return summary

    def under(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): found for name, found in figures.items() if name.startswith(prefix)}

    def any_expert(succeeds: Callable[[Outcomes], Array]) -> float | None:
        return _mean(np.any([succeeds(outcomes[f"experts/{e}"]) for e in under("experts/")], axis=0)[committee.probe])

    oracle = {"rank1": any_expert(lambda o: o.right)}
    oracle["open_set"] = None if committee.probe.all() else any_expert(Outcomes.above_strangers)
    return (
        figures["committee"]
        | summary
        | {
            "faces_missed": sum(case.decision is None for case in run.cases),
            "gates": under("gates/"),
            "average": figures["average"],
            "experts": under("experts/"),
            "oracle": oracle,
        }
    )


def by_group(cases: Sequence[ProbeResult]) -> dict[str, dict[str, Any]]:
    """The committee's figures in each group, if there are groups. Rows that have none are under the empty name."""
    groups = map_reduce(cases, lambda case: case.row.group)
    return {name: Outcomes(groups[name], "committee").figures() for name in sorted(groups)} if any(groups) else {}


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


def tabulate_groups(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    keys = ("rank1", "named", "strangers_named")
    return ["Group", *(COLUMNS[key] for key in keys)], [
        [name or "(no group)", *(with_count(found, key) for key in keys)] for name, found in summary["groups"].items()
    ]


def liveness_headline(summary: dict[str, Any]) -> str:
    def described(kind: str) -> str:
        counts = summary["liveness"]["answers"][kind]
        found = ", ".join(f"{count} {answer.replace('_', ' ')}" for answer, count in counts.items() if count)
        return f"{sum(counts.values())} {kind.replace('_', ' ')}" + f" ({found})" * bool(found)

    return f"Liveness on {described('bona_fide')} and {described('attacks')}: percent, 95% interval and count."


def tabulate_liveness(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    return ["Mode", *LIVENESS_COLUMNS.values()], [
        [mode, *(with_count(found, key) for key in LIVENESS_COLUMNS)]
        for mode, found in summary["liveness"]["modes"].items()
    ]


def with_interval(figures: dict[str, Any], key: str, digits: int = 1) -> str:
    """As "97.0 (91.5 to 99.4)", where the figure has an interval."""
    low, high = figures.get("intervals", {}).get(key, (None, None))
    bounds = "" if low is None else f" ({percent(low, digits)} to {percent(high, digits)})"
    return percent(figures[key], digits) + bounds


def with_count(figures: dict[str, Any], key: str, digits: int = 1) -> str:
    """As "97.0 (91.5 to 99.4), 97 of 100"."""
    if figures[key] is None:
        return percent(None)
    hits, total = figures["counts"][key]
    return f"{with_interval(figures, key, digits)}, {hits} of {total}"


def percent(fraction: float | None, digits: int = 1) -> str:
    return "-" if fraction is None else f"{100 * fraction:.{digits}f}"


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None
