"""The challenge on real turns of the head, with no pretrained network."""

from functools import partial

import pytest

from facequorum import vision
from facequorum.server.errors import ServiceError
from facequorum.server.recognition.challenge import ORDERS, check_answer, pick_turns
from facequorum.v1.liveness_pb2 import TURN_FRONT, TURN_LEFT, TURN_RIGHT
from tools.testkit.prints import held_up, london_turns

TURNS = [TURN_LEFT, TURN_FRONT, TURN_RIGHT]


def portrait(source):
    face = vision.subject(vision.find_faces(vision.load(source), vision.open_detector(b"")))
    return vision.assess(face.crop, face.size)


@pytest.fixture(scope="module")
def people(shared):
    return [london_turns(person) for person in sorted(shared.glob("data/london/*/"))[:4]]


@pytest.fixture
def check(open_engine):
    return partial(check_answer, TURNS, compare=open_engine().cross_scores, has_embedder=False)


def test_the_order_cannot_be_known_beforehand():
    assert len(ORDERS) == 14
    assert {tuple(pick_turns()) for _ in range(1000)} == set(ORDERS)


def test_real_turns_pass_only_in_order_and_by_one_person(people, check):
    heads = [list(map(portrait, photos)) for photos in people]
    for (front, left, right), other in zip(heads, heads[1:] + heads[:1], strict=True):
        check([front, left, front, right])
        for faces, cause in [
            ([front, right, front, left], "Step 1 was to turn to your left"),
            ([front, left, left, right], "Step 2 was to face the camera"),
            ([front, left, front, front], "Step 3"),
            ([left, left, front, right], "Face the camera for the first"),
            ([front, other[1], front, other[2]], "same person"),
        ]:
            with pytest.raises(ServiceError, match=cause):
                check(faces)


@pytest.mark.parametrize("shape", [{}, {"bend": 220}, {"bend": 70, "fold": True}, {"bend": 150, "axis": 90}], ids=str)
def test_a_tilted_or_bent_photo_fails(people, check, shape):
    for front, *_ in people[:2]:
        left, right = (portrait(held_up(vision.load(front).pixels, yaw, **shape)) for yaw in (35, -35))
        with pytest.raises(ServiceError, match=r"Step [13]"):
            check([portrait(front), left, portrait(front), right])
