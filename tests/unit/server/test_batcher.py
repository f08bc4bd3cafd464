"""How the gateway queues and batches requests."""

import asyncio
import threading
from functools import partial
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from facequorum.server.gateway import batcher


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
