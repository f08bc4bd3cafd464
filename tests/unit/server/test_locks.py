"""The read-write lock."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from facequorum.server.locks import ReadWriteLock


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
