import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facequorum.committee import GatingNetwork, decide
from facequorum.committee.feedback import HALF_LIFE, MAX_OFFSET, FeedbackStats, learn
from facequorum.committee.gates import counted_weights, static_weights
from facequorum.server.search.fusion import FusionModel
from facequorum.v1 import committee_pb2 as pb

PLAIN = pb.Terms(gate=pb.GATE_KIND_STATIC, weights=[0.5, 0.5], location=0, decade=1, false_alarm_rate=0.01)
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def network(background):
    return FusionModel.unpack(background.sections["committee"]).network


def poll(*rows, experts="ab", **fields):
    return pb.Poll(
        candidates=[pb.Candidate(person_id=f"p{index}") for index in range(len(rows[0]))],
        ballots=[pb.Ballot(expert=e, scores=row, result=np.argmax(row)) for e, row in zip(experts, rows, strict=False)],
        conditions=[0] * 9,
        **fields,
    )


@pytest.mark.parametrize(
    ("asked", "person", "reason"),
    [
        (poll([0, 3], [1, 2]), "p1", pb.REASON_RECOGNISED),
        (poll([0, 3], [1, 0.9]), "", pb.REASON_UNKNOWN),
        (poll([3, 3], [3, 3.2]), "", pb.REASON_AMBIGUOUS),
        (poll([0, 9], [0, 9], veto=pb.REASON_TOO_SMALL), "", pb.REASON_TOO_SMALL),
        (poll([0, 3], [1, 2], claim=0), "", pb.REASON_UNKNOWN),
        (poll([3, 9], [3, 9], claim=0), "", pb.REASON_UNKNOWN),
        (poll([0, 3], [1, 2], claim=1), "p1", pb.REASON_RECOGNISED),
        (pb.Poll(), "", pb.REASON_UNKNOWN),
    ],
)
def test_the_merge_rule(network, asked, person, reason):
    (decision,) = decide([asked], PLAIN, network)
    assert (decision.person.person_id, decision.reason, decision.liveness) == (person, reason, pb.LIVENESS_NOT_CHECKED)


@given(seeds)
def test_no_name_is_given_twice_and_the_best_face_keeps_it(network, seed):
    scores = np.random.default_rng(seed).normal(2, 3, (6, 2, 3))
    decisions = decide([poll(*face) for face in scores], PLAIN, network)
    named = {d.person.person_id: d.person.score for d in decisions if d.HasField("person")}
    assert len(named) == sum(d.reason == pb.REASON_RECOGNISED for d in decisions)
    for taken in (d.candidates[0] for d in decisions if d.reason == pb.REASON_NAME_TAKEN):
        assert named[taken.person_id] >= taken.score


@given(seeds)
def test_the_order_of_experts_and_candidates_changes_nothing(network, seed):
    rng = np.random.default_rng(seed)
    experts = np.array([*rng.choice(network.experts, 5, replace=False), "someone's own"])
    scores, rows, columns = rng.normal(0, 3, (1, 6, 7)), rng.permutation(6), rng.permutation(7)
    conditions = rng.normal(size=(1, 9))
    weights = network.weights(experts, conditions, scores)
    sent = GatingNetwork.from_proto(network.to_proto())
    assert (weights > 0).all()
    np.testing.assert_allclose(sent.weights(experts[rows], conditions, scores[:, rows][..., columns]), weights[:, rows])


def test_counted_weights_start_static_and_follow_the_counts():
    accuracy = np.array([0.6, 0.5])
    np.testing.assert_allclose(counted_weights(accuracy, np.zeros(2), np.zeros(2)), static_weights(accuracy))
    assert static_weights(accuracy)[0] > 0.5
    assert counted_weights(accuracy, np.array([5, 45]), np.array([50, 50]))[0] < 0.02


def lessons(count, useless, rng, time=0.0, people=5):
    def scores(works):
        return rng.normal(size=people) + 4 * works * (np.arange(people) == 0)

    return [learn(poll(scores(True), scores(not useless)), "p0", True, time) for _ in range(count)]


@pytest.mark.parametrize("people", [3, 16])
def test_fifty_answers_silence_a_useless_expert(people):
    """A useless expert can have a lucky run, so the rule is about most cameras."""
    rng = np.random.default_rng(0)
    good, useless = np.transpose(
        [FeedbackStats.gather(lessons(50, True, rng, people=people), "ab", 0).trust for _ in range(200)]
    )
    assert good.min() == 1
    assert np.median(useless) < 0.02
    assert np.quantile(useless, 0.95) < 0.1


def test_five_of_the_worst_wrong_answers_do_little():
    worst = learn(poll([5, -5], [-5, 5]), "p1", True, 0)
    assert FeedbackStats.gather([worst] * 5, "ab", 0).trust.min() > 0.65
    assert FeedbackStats.gather(lessons(30, False, np.random.default_rng(0)) + [worst] * 5, "ab", 0).trust.min() == 1


def test_evidence_fades_with_age_and_with_newer_answers():
    rng = np.random.default_rng(0)
    old = lessons(50, True, rng)
    assert FeedbackStats.gather(old, "ab", HALF_LIFE).trials[0] == pytest.approx(25)
    assert FeedbackStats.gather(old, "ab", 4 * HALF_LIFE).trust[1] == 1
    assert FeedbackStats.gather(old + lessons(100, False, rng), "ab", 0).trust[1] == 1


def test_named_strangers_only_ever_raise_the_threshold_and_by_a_bounded_amount():
    def threshold_offset(count, named):
        return FeedbackStats.gather([learn(poll([5], [5]), None, named, 0)] * count, "ab", 0).threshold_offset

    assert threshold_offset(200, False) == 0 < threshold_offset(1, True) < threshold_offset(200, True) == MAX_OFFSET
