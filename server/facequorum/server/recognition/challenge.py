"""The liveness challenge: which turns of the head to ask for, and whether some faces show them.

`tools/fit_liveness.py` prints the limits.
"""

import secrets
from collections.abc import Callable, Sequence
from itertools import pairwise, product

from facequorum.common.errors import Code
from facequorum.v1.liveness_pb2 import TURN_FRONT, TURN_LEFT, TURN_RIGHT
from facequorum.vision import Array, Portrait
from facequorum.vision.liveness.turns import measure_turn
from facequorum.vision.pose import pose_of

from ..errors import ServiceError

STEPS = 4
ORDERS = [
    order
    for order in product((TURN_LEFT, TURN_RIGHT, TURN_FRONT), repeat=STEPS)
    if {TURN_LEFT, TURN_RIGHT} <= set(order) and all(a != b for a, b in pairwise((TURN_FRONT, *order)))
]
"""Each has both sides, and each of its steps is a move."""
MIN_DEGREES = 24.0
"""A head that is turned by less faces the camera."""
MAX_FLATNESS = 0.86
SAME_PERSON, SAME_PERSON_UNAIDED = 2.1, 1.6
"""The score that each later face needs against the first, with an embedder and with none."""
_SIGNS: dict[int, int] = {TURN_LEFT: 1, TURN_RIGHT: -1}
_WORDS: dict[int, str] = {
    TURN_LEFT: "turn to your left",
    TURN_RIGHT: "turn to your right",
    TURN_FRONT: "face the camera",
}


def pick_turns() -> Sequence[int]:
    return secrets.choice(ORDERS)


def failure(message: str) -> ServiceError:
    return ServiceError(Code.CHALLENGE_FAILED, message)


def check_answer(
    turns: Sequence[int], faces: Sequence[Portrait], compare: Callable[[Sequence[Portrait]], Array], has_embedder: bool
) -> None:
    """Raises unless the first face is frontal, and the others show the same head after each turn.

    `compare` gives the score of each face against each.
    """
    frontal, *later = faces
    if abs(pose_of(frontal.landmarks).yaw) >= MIN_DEGREES:
        raise failure("Face the camera for the first photo.")
    for step, (turn, face) in enumerate(zip(turns, later, strict=True), 1):
        degrees, flatness = measure_turn(frontal, face)
        if turn == TURN_FRONT:
            is_done = abs(degrees) < MIN_DEGREES
        else:
            is_done = _SIGNS[turn] * degrees >= MIN_DEGREES and flatness <= MAX_FLATNESS
        if not is_done:
            advice = " Turn your whole head, about halfway to your shoulder." * (turn != TURN_FRONT)
            raise failure(f"Step {step} was to {_WORDS[turn]}, and its photo does not show that.{advice}")
    if compare(faces)[0, 1:].min() < (SAME_PERSON if has_embedder else SAME_PERSON_UNAIDED):
        raise failure("The photos do not all show the same person clearly. Keep both eyes in view as you turn.")
