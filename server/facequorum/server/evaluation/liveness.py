"""Liveness as the error rates of ISO/IEC 30107-3. docs/reference/liveness.md defines them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from facequorum.committee.liveness import liveness_veto, on_the_wire
from facequorum.v1 import liveness_pb2 as pb
from facequorum.vision.liveness import Liveness

from .intervals import rate_interval
from .presentations import Presentation, SeenFace

MODES = {"off": pb.LIVENESS_MODE_OFF, "refuse": pb.LIVENESS_MODE_REFUSE, "require": pb.LIVENESS_MODE_REQUIRE}


def liveness_figures(presentations: Sequence[Presentation]) -> dict[str, Any]:
    """What each subject was first called, and each mode's rates, in which only presentations with a face count."""
    kinds = {
        "bona_fide": [each for each in presentations if each.row.role != "print"],
        "attacks": [each for each in presentations if each.row.role == "print"],
    }
    answers = {
        kind: dict(Counter(each.faces[0].answers[0].value if each.faces else "no_face" for each in own))
        for kind, own in kinds.items()
    }
    bona_fide, attacks = ([each for each in own if each.faces] for own in kinds.values())
    return {"answers": answers, "modes": {name: _rates(mode, bona_fide, attacks) for name, mode in MODES.items()}}


def _rates(mode: int, bona_fide: Sequence[Presentation], attacks: Sequence[Presentation]) -> dict[str, Any]:
    """One bad moment is enough to make a video an error, of either kind."""

    def passes(face: SeenFace) -> bool:
        return not all(liveness_veto(mode, on_the_wire(answer)) for answer in face.answers)

    def is_named(each: Presentation) -> bool:
        return any(face.name and passes(face) and each.row.person in ("", face.name) for face in each.faces)

    def is_rejected(each: Presentation) -> bool:
        has_spoof = any(Liveness.SPOOF in face.answers for face in each.faces)
        return not passes(each.faces[0]) or (has_spoof and mode >= pb.LIVENESS_MODE_REFUSE)

    trials = {
        "apcer": (attacks, [passes(each.faces[0]) or is_named(each) for each in attacks]),
        "bpcer": (bona_fide, list(map(is_rejected, bona_fide))),
        "prints_named": (attacks, list(map(is_named, attacks))),
        "live_named": (bona_fide, list(map(is_named, bona_fide))),
    }
    figures: dict[str, Any] = {"counts": {}, "intervals": {}}
    for key, (own, hits) in trials.items():
        figures[key] = float(np.mean(hits)) if hits else None
        if hits:
            people = np.array([each.row.person or str(each.row.path) for each in own])
            figures["counts"][key] = [sum(hits), len(hits)]
            figures["intervals"][key] = rate_interval(np.array(hits), people)
    return figures
