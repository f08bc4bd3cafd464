"""How many replicas each expert gets, and where they run."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facequorum.server.cluster.autoscaling import Scaler, Scaling, best_node, worth_moving


@pytest.mark.parametrize(
    ("bounds", "cores", "others_busy", "most"), [("", 2, 0, 1), ("", 16, 0, 8), ("", 16, 15, 1), ("2,a=1:3", 2, 15, 3)]
)
def test_replicas_follow_the_queue_within_their_bounds(bounds, cores, others_busy, most):
    scaler, counts = Scaler(Scaling.parse(bounds, "ab", shrink_after=10), "ab"), []
    for now in range(200):
        load = scaler.wanted["a"] * (now < 20)
        scaler.review(now, cores, dict(scaler.wanted), {"a": load, "b": others_busy}, {"a": 2 * load, "b": 0})
        counts.append(scaler.wanted["a"])
    assert (max(counts), counts[25], counts[-1]) == (most, most, 1)


@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("wxyz")), max_size=20),
    st.dictionaries(st.sampled_from("wxyz"), st.integers(1, 8), min_size=1),
)
def test_moves_end_with_each_experts_replicas_spread_over_living_nodes(placements, cores):
    for _ in range(200):
        if (index := worth_moving(placements, cores)) is None:
            break
        expert, _ = placements.pop(index)
        placements.append((expert, best_node(expert, placements, cores)))
    assert index is None
    assert {node for _, node in placements} <= cores.keys()
    for expert, _ in placements:
        spread = [Counter(placements)[expert, node] for node in cores]
        assert max(spread) - min(spread) <= 1
