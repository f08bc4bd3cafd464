"""Queues, limits, locks and scaling: the rules, apart from any server."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facequorum.server.errors import Refusal
from facequorum.server.gateway import batcher, limits
from facequorum.server.locks import ReadWriteLock
from facequorum.server.scaling import Scaler, Scaling, best_node, worth_moving
from facequorum.v1 import gallery_pb2


def flood(asks, lanes=1, read=lambda index: None):
    """Asks (device, cost, seconds) while the lanes are held. Gives the batches, those refused at once, and each end."""
    batches, gate = [], threading.Event()

    def question(index):
        read(index)
        return SimpleNamespace(index=index, probes=[None] * asks[index][1])

    def vote(questions):
        batches.append([question.index for question in questions])
        gate.wait()
        return [SimpleNamespace(decisions=[], to=question.index) for question in questions]

    async def run():
        queue = batcher.Batcher(vote, lambda: lanes)
        tasks = [asyncio.create_task(queue.ask(partial(question, i), *ask)) for i, ask in enumerate(asks)]
        await asyncio.sleep(0)
        refused = [index for index, task in enumerate(tasks) if task.done()]
        gate.set()
        return batches, refused, await asyncio.gather(*tasks, return_exceptions=True)

    return asyncio.run(run())


def test_a_busy_device_is_refused_at_once_and_does_not_delay_a_quiet_one():
    batches, refused, ends = flood([("busy", 1, 300)] * 1000 + [("quiet", 1, 300)])
    assert refused == list(range(batcher.MAX_WAITING, 1000))
    assert {ends[index].code for index in refused} == {"OVERLOADED"}
    assert 1000 in [question for batch in batches for question in batch][:3]


def test_large_questions_earn_no_larger_share_and_short_deadlines_a_shorter_queue():
    batches, _, _ = flood([("crowd", 32, 300)] * 10 + [("door", 1, 300)] * 64)
    order = [question for batch in batches for question in batch]
    assert order.index(73) < order.index(4)
    assert len(flood([("busy", 1, 1)] * 300)[1]) > len(flood([("busy", 1, 300)] * 300)[1]) == 0


def test_pictures_that_prove_slow_to_open_do_not_hold_up_a_quiet_device(monkeypatch):
    monkeypatch.setattr(batcher, "_READING_SECONDS", 0.005)
    asks = [("busy", 1, 300)] * 20 + [("quiet", 1, 300)]
    batches, _, ends = flood(asks, read=lambda index: index < 20 and threading.Event().wait(0.01))
    assert [question for batch in batches for question in batch] == [0, 20, *range(1, 20)]
    assert [answer.to for _, answer in ends] == list(range(21))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 40), st.just(300)), max_size=60), st.integers(1, 3))
def test_each_question_is_answered_once_with_its_own_answer(asks, lanes):
    batches, _, ends = flood(asks, lanes)
    assert [(question.index, answer.to) for question, answer in ends] == [(index, index) for index in range(len(asks))]
    assert sorted(question for batch in batches for question in batch) == list(range(len(asks)))
    assert all(sum(asks[question][1] for question in batch[:-1]) < batcher.BATCH_FACES for batch in batches)


def test_each_key_has_its_own_rate_and_room(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: clock.now))
    held = limits.Limits(rate=10)

    def admitted(key, size=0):
        count = 0
        with pytest.raises(Refusal) as caught:
            while True:
                held.admit(key, size)
                count += 1
        assert caught.value.code == "OVERLOADED"
        return count

    assert (admitted("one"), admitted("two")) == (20, 20)
    clock.now = 0.5
    assert (admitted("one"), admitted("large", limits.MOST_BYTES // 4)) == (5, 4)
    held.release("large", limits.MOST_BYTES // 4)
    assert admitted("large", limits.MOST_BYTES // 4) == 1


def test_fields_are_counted_at_every_depth_but_not_inside_pictures():
    def check(request):
        limits.check_binary(request.SerializeToString(), request.DESCRIPTOR)

    check(gallery_pb2.EnrollRequest(samples=[{"photo": {"data": b"\x12\x00" * limits.MOST_FIELDS}}] * 3))
    with pytest.raises(Refusal, match="fields"):
        check(gallery_pb2.EnrollRequest(samples=[{"face": {"box": {"x": 1, "y": 1}}}] * (limits.MOST_FIELDS // 4)))


def test_readers_share_and_a_writer_is_alone():
    lock, both, state = ReadWriteLock(), threading.Barrier(2), [0, 0]

    def read(_):
        with lock.reading, lock.reading:
            both.wait(60)

    def mixed(index):
        with lock.writing if index % 4 == 0 else lock.reading:
            assert state[0] == state[1]
            for half in (0, 1):
                state[half] += index % 4 == 0
                threading.Event().wait(0.0005)
            with lock.reading:
                assert state[0] == state[1]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(read, range(2)))
        list(pool.map(mixed, range(200)))
    assert state == [50, 50]
    with lock.reading, pytest.raises(RuntimeError), lock.writing:
        pass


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
def test_moves_end_with_each_experts_replicas_spread_over_living_nodes(seats, cores):
    for _ in range(200):
        if (index := worth_moving(seats, cores)) is None:
            break
        expert, _ = seats.pop(index)
        seats.append((expert, best_node(expert, seats, cores)))
    assert index is None
    assert {node for _, node in seats} <= cores.keys()
    for expert, _ in seats:
        spread = [Counter(seats)[expert, node] for node in cores]
        assert max(spread) - min(spread) <= 1
