"""The limit on the experts' background work."""

import threading

import pytest

from facequorum.server.cluster import throttle


@pytest.mark.parametrize(("cores", "recognising", "limit"), [(4, False, 4), (4, True, 2), (1, True, 1)])
def test_background_calls_fill_their_share_of_the_cores_and_no_more(monkeypatch, cores, recognising, limit):
    monkeypatch.setattr(throttle, "ACTIVE_SECONDS", 600)
    limiter, together, running, seen = throttle.Throttle(lambda: cores), threading.Barrier(limit), set(), []
    if recognising:
        limiter.note_recognition()

    def call(expert):
        running.add(expert)
        together.wait(60)
        threading.Event().wait(0.01)
        seen.append(len(running))
        running.remove(expert)
        return expert.upper()

    assert limiter.map(call, "abcdefgh") == dict(zip("abcdefgh", "ABCDEFGH", strict=True))
    assert max(seen) == limit
