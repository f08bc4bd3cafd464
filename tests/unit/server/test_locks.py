"""The fair lock."""

import threading

from facequorum.common.locks import FairLock
from tools.testkit.processes import wait_for


def test_threads_get_the_lock_in_the_order_in_which_they_asked():
    lock, order = FairLock(), []

    def take(number):
        with lock:
            order.append(number)

    threads = [threading.Thread(target=take, args=[number]) for number in range(4)]
    with lock:
        for waiting, thread in enumerate(threads, 2):
            thread.start()
            wait_for(lambda waiting=waiting: len(lock._queue) == waiting)
    take("the thread that has just released it")
    assert order == [0, 1, 2, 3, "the thread that has just released it"]
