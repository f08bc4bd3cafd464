"""The checks' contract, when a track is checked, and the MiniFASNets on real prints."""

from dataclasses import replace
from importlib.metadata import EntryPoint

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facequorum import vision
from facequorum.server.models.manifest import read_folder
from facequorum.vision.liveness import LivenessCheck, LivenessChecker, TrackLiveness, checks, open_checker
from facequorum.vision.liveness.minifasnet import surroundings
from facequorum.vision.liveness.tracks import FRAMES
from facequorum.vision.tracks import Sighting
from facequorum.vision.video import Source
from tools.testkit.datasets import sface_folder


class Scripted(LivenessCheck):
    name = "scripted"

    def __init__(self, says=-1):
        self.says, self.calls = says, 0

    def score(self, picture, face):
        self.calls += 1
        return self.says


def subject(pixels, detector=None):
    picture = vision.load(np.ascontiguousarray(pixels))
    return picture, vision.find_faces(picture, detector or vision.open_detector(b""))[0]


@pytest.fixture(scope="module")
def scenes(orl):
    """One face, before a dark wall and on a white sheet."""
    photo = vision.load(orl["s5"][0]).pixels
    found = [subject(np.pad(photo, ((60, 60), (60, 60), (0, 0)), constant_values=grey)) for grey in (30, 255)]
    return [(picture, Sighting(1, face, np.ones(1))) for picture, face in found]


def follow(track, check, scene, start, seconds, **options):
    """Ten frames a second. Gives each settled answer."""
    answers = []
    for frame in range(round(10 * seconds)):
        track.observe(LivenessChecker([check]), start + frame / 10, *scene, **options)
        answers += [track.answer] * track.is_settled
    return answers


@pytest.mark.parametrize(
    ("scores", "answer"),
    [
        ([], "not_checked"),
        ([1, None], "live"),
        ([9, -1], "spoof"),
        ([9, 0.9], "unsure"),
        ([None], "unsure"),
        ([float("nan"), -np.inf], "spoof"),
    ],
)
def test_the_lowest_score_counts(scores, answer):
    assert LivenessChecker([Scripted(score) for score in scores]).judge(None, None) == answer


def test_a_users_check_is_found_by_its_entry_point(monkeypatch):
    def install(value):
        monkeypatch.setattr(checks, "entry_points", lambda group: [EntryPoint("own", value, group)])

    install(f"{__name__}:Scripted")
    assert (open_checker([]).names, open_checker([]).judge(None, None)) == (["scripted"], "spoof")
    install("pathlib:Path")
    with pytest.raises(ValueError, match="not a subclass"):
        open_checker([])


def test_a_quiet_minute_takes_few_checks(scenes):
    assert set(follow(TrackLiveness(), check := Scripted(2), scenes[0], 0, 60)) == {"live"}
    assert 4 <= check.calls <= 6


def test_a_swap_is_noticed_at_once_if_the_scene_changes_and_later_if_not(scenes):
    picture, sighting = scenes[0]
    for after, seconds in [(scenes[1], 0.3), ((picture, replace(sighting, breaks=1)), 0.3), (scenes[0], 3)]:
        follow(track := TrackLiveness(), Scripted(2), scenes[0], 0, 1.5)
        assert follow(track, Scripted(-2), after, 1.5, seconds)[-1] == "spoof"


def test_another_face_is_checked_before_it_is_named_however_soon_it_comes(scenes):
    picture, sighting = scenes[0]
    follow(track := TrackLiveness(), Scripted(2), scenes[0], 0, 0.1)
    another = picture, replace(sighting, appearance=np.zeros(1))
    assert follow(track, Scripted(-2), another, 0.1, 0.3, to_be_named=True) == ["spoof"]


def test_one_bad_frame_makes_no_spoof_but_on_a_slow_camera(scenes):
    assert follow(track := TrackLiveness(), Scripted(-2), scenes[0], 0, 0.1) == []
    assert follow(track, Scripted(3), scenes[0], 0.1, 0.2) == ["live"]
    assert follow(TrackLiveness(), Scripted(-2), scenes[0], 0, 0.1, is_slow=True) == ["spoof"]


def test_a_check_under_way_ends_if_liveness_is_turned_off(scenes):
    follow(track := TrackLiveness(), Scripted(-2), scenes[0], 0, 0.1)
    track.observe(LivenessChecker(), 0.1, *scenes[0])
    assert (track.is_settled, track.answer) == (True, "not_checked")


@given(st.lists(st.floats(-5, 0.99), min_size=1, max_size=20))
def test_nothing_short_of_live_ends_a_spoof(scenes, scores):
    track = TrackLiveness(suspected=True)
    for number, score in enumerate(scores):
        assert follow(track, Scripted(score), scenes[number % 2], 2 * number, 0.1) == ["spoof"]
    assert follow(track, Scripted(1), scenes[0], 99, FRAMES / 10) == ["live"]


@given(st.integers(0, 211), st.integers(0, 231), st.floats(5, 900), st.floats(1, 10))
def test_the_surroundings_lie_in_the_picture_wherever_the_face_is(scenes, x, y, size, context):
    picture, sighting = scenes[0]
    face = replace(sighting.face, box=vision.Box(x, y, 1, 1), size=size)
    assert surroundings(picture, face, context, 80).shape == (80, 80, 3)


def test_the_networks_on_real_frames_in_good_and_poor_conditions(shared):
    models = read_folder(sface_folder(liveness=True))
    checker, detector = open_checker(models.liveness), vision.open_detector(models.detector)
    live, held_up = (
        next(Source(str(shared / f"data/prints/0001/{clip}.mp4")).frames()).picture().pixels
        for clip in ("live_00_00_01_0", "print_00_03_03_0")
    )
    grey = cv2.cvtColor(cv2.cvtColor(live, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    small = cv2.resize(live, None, fx=0.17, fy=0.17, interpolation=cv2.INTER_AREA)
    cases = {
        "live": [live, np.rot90(live), cv2.GaussianBlur(live, (0, 0), 2)],
        "spoof": [held_up, np.rot90(held_up), held_up // 2],
        "unsure": [small, live // 4, grey, (grey * [0.9, 0.6, 1]).astype(np.uint8)],
    }
    for answer, pictures in cases.items():
        assert [checker.judge(*subject(pixels, detector)) for pixels in pictures] == [answer] * len(pictures)
