"""A run as one self-contained HTML page."""

import base64
import io
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.metrics import roc_curve

from .metrics import GROUPS_TITLE, Outcomes, headline, liveness_headline, tabulate, tabulate_groups, tabulate_liveness
from .runner import Run
from .scorers import ProbeResult

MISTAKES = 12
_DET_TICKS = np.array([0.001, 0.01, 0.05, 0.2, 0.5])
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 76rem; padding: 0 1rem }
table { border-collapse: collapse } td, th { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #ddd }
td:first-child { text-align: left } img { max-width: 100% }
figure { display: inline-block; width: 256px; margin: 0 1rem 1rem 0; vertical-align: top; overflow-wrap: anywhere }
"""


def html_report(title: str, run: Run, summary: dict[str, Any]) -> str:
    liveness = "<p>Liveness was not checked.</p>"
    if run.presentations:
        liveness = f"<p>{escape(liveness_headline(summary))}</p>{_table(*tabulate_liveness(summary))}"
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>FaceQuorum: {escape(title)}</title><style>{_STYLE}</style>
<h1>{escape(title)}</h1>
{liveness}
{_recognition(run, summary) if run.cases else ""}
</html>
"""


def _recognition(run: Run, summary: dict[str, Any]) -> str:
    groups = f"<p>{GROUPS_TITLE}</p>{_table(*tabulate_groups(summary))}" if summary["groups"] else ""
    seen = [case for case in run.cases if case.decision is not None]
    seen.sort(key=lambda case: -case.opinions["committee"].score)
    wrong = [case for case in seen if case.row.role == "stranger" or case.opinions["committee"].best != case.row.person]
    missed = [case for case in reversed(seen) if case.row.role == "probe" and not case.opinions["committee"].named]
    return f"""<p>{escape(headline(summary))} This page holds faces: share it as you would the photos.</p>
{_table(*tabulate(summary))}
{groups}
{_image(_plots(run), "png", "ROC, DET and CMC curves")}
<h2>Worst mistakes: the highest scores for a wrong person</h2>
{"".join(_figure(case, case.opinions["committee"].best, run) for case in wrong[:MISTAKES]) or "None."}
<h2>Worst misses: the lowest scores among enrolled people left unknown</h2>
{"".join(_figure(case, case.row.person, run) for case in missed[:MISTAKES]) or "None."}"""


def _table(headers: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    return "<table>" + _row("th", headers) + "".join(_row("td", row) for row in rows) + "</table>"


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _image(data: bytes, kind: str, text: str) -> str:
    return f'<img alt="{escape(text)}" src="data:image/{kind};base64,{base64.b64encode(data).decode()}">'


def _figure(case: ProbeResult, beside: str, run: Run) -> str:
    opinion = case.opinions["committee"]
    pictures = _image(case.picture, "jpeg", "The probe") + _image(run.portraits.get(beside, b""), "jpeg", beside)
    verdict = f"named {opinion.best}" if opinion.named else "left unknown"
    caption = f"{case.row.path.name} ({case.row.role}), beside {beside}. Score {opinion.score:.1f}, {verdict}."
    return f"<figure>{pictures}<figcaption>{escape(caption)}</figcaption></figure>"


def _plots(run: Run) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(14, 4.6), layout="constrained")
    roc, det, cmc = figure.subplots(1, 3)
    ranks = np.arange(1, min(len(run.portraits), 20) + 1)
    for system in (system for system in run.systems if not system.startswith("gates/")):
        outcomes = Outcomes(run.cases, system)
        style: dict[str, Any] = {"color": "black", "linewidth": 2.5} if system == "committee" else {"linewidth": 1}
        true, scores = outcomes.claims()
        if true.any() and not true.all():
            false_rate, true_rate, _ = roc_curve(true, scores)
            roc.plot(false_rate, true_rate, **style)
            det.plot(ndtri(false_rate.clip(1e-6, 1 - 1e-6)), ndtri((1 - true_rate).clip(1e-6, 1 - 1e-6)), **style)
        found = np.array([opinion.rank for opinion in outcomes.opinions])[outcomes.probe]
        cmc.plot(ranks, (found[:, None] <= ranks).sum(0) / max(len(found), 1), label=system.split("/")[-1], **style)
    roc.set(title="ROC", xscale="log", xlim=(1e-4, 1), xlabel="False claims accepted", ylabel="True claims accepted")
    limits = ndtri([0.0003, 0.6])
    det.set(title="DET", xlim=limits, ylim=limits, xlabel="False claims accepted", ylabel="True claims refused")
    for axis in (det.xaxis, det.yaxis):
        axis.set_ticks(ndtri(_DET_TICKS), [f"{tick:.1%}" for tick in _DET_TICKS])
    cmc.set(title="CMC", xlabel="Rank", ylabel="Probes found by that rank", xticks=ranks[::2])
    cmc.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    return picture.getvalue()
