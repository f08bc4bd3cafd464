"""Fusion along a track."""

import numpy as np
import pytest
from scipy.special import ndtr

from facequorum.committee.track import MAX_LOOKS, TrackFusion
from facequorum.v1 import committee_pb2 as pb

TERMS = pb.Terms(gate=pb.GATE_KIND_STATIC, weights=[1], location=0, decade=1, false_alarm_rate=0.1)


def inquire(fusion, frames, quality=1.0):
    """Each frame has a score for each person. Gives the verdict and the number of frames sent."""
    sent = 0
    for index, scores in enumerate(frames):
        if fusion.wants(index / 10, quality):
            poll = pb.Poll(
                candidates=[pb.Candidate(person_id=p) for p in scores],
                ballots=[pb.Ballot(expert="e", scores=scores.values())],
            )
            fusion.add(poll, TERMS, None, index / 10, quality)
            sent += 1
        if verdict := fusion.verdict(index / 10):
            return verdict.person.person_id, sent
    return None, sent


def test_clear_evidence_decides_early_and_doubt_is_bounded():
    assert inquire(TrackFusion(), [{"ana": 6.0}] * 99) == ("ana", 1)
    assert inquire(TrackFusion(), [{"ana": -1.0}] * 99) == ("", 3)
    assert inquire(TrackFusion(), [{"ana": 2.9}] * 99) == ("", MAX_LOOKS)
    assert inquire(TrackFusion(), [{"ana": -1.0}] * 90, quality=0.2) == (None, 4)


def test_someone_forgotten_is_dropped_from_a_track():
    assert inquire(TrackFusion(), [{"ana": 3.55, "ben": 0.0}] + [{"ben": 0.0}] * 99)[0] == ""


@pytest.mark.parametrize("correlation", [0, 0.6, 0.95])
def test_lingering_strangers_are_named_no_more_often_than_the_rate(correlation):
    """Each frame's score passes s once in 10^s, as the server's do. Frames share a part that is the stranger's own."""
    rng, rate, visits = np.random.default_rng(0), 0.05, 1500
    latent = correlation**0.5 * rng.normal(size=(visits, 1, 1)) + (1 - correlation) ** 0.5 * rng.normal(
        size=(visits, 4, 40)
    )
    named = [
        any(
            inquire(TrackFusion(rate, "" if repeat else None, repeat), [{"ana": s} for s in frames])[0]
            for repeat, frames in enumerate(visit)
        )
        for visit in -np.log10(ndtr(-latent))
    ]
    assert 0 < np.mean(named) <= rate


def test_a_slow_camera_gets_eight_frames_to_show_a_clear_face():
    fusion = TrackFusion()
    poll = pb.Poll(candidates=[pb.Candidate(person_id="ana")], ballots=[pb.Ballot(expert="e", scores=[1])])
    fusion.add(poll, TERMS, None, time=0, quality=0.2)
    asked = [(12, 0.1), (12, 2), (18, 2)]
    assert [fusion.verdict(time, interval=interval) is None for time, interval in asked] == [False, True, False]
