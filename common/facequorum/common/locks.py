"""A lock that threads get in the order in which they asked."""

import threading
from collections import deque


class FairLock:
    """First come, first served. Re-entrant.

    Long work takes it once for each short step, so that others wait for only one step. With `threading.Lock`, the
    thread that releases the lock usually takes it straight back.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue = deque[int]()
        """The owner, once for each time that it has entered, and then the threads that are waiting."""

    def __enter__(self) -> None:
        me = threading.get_ident()
        with self._changed:
            if self._queue and self._queue[0] == me:
                return self._queue.appendleft(me)
            self._queue.append(me)
            try:
                self._changed.wait_for(lambda: self._queue[0] == me)
            except BaseException:  # Ctrl-C while waiting
                self.__exit__()
                raise

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._queue.remove(threading.get_ident())
            self._changed.notify_all()
