"""Clears up after a server that was killed: Ray's agents would stay for a minute, and its folder for good.

Run as `janitor.py FOLDER`, with a pipe from the server as standard input. The server writes its processes' ids there,
and the pipe closes however the server ends.
"""

import shutil
import signal
import sys
from contextlib import suppress

import psutil

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager signals every process at once
    processes = []
    for pid in sys.stdin.readline().split():
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(pid)))  # remembers when it started, in case its id is reused
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.Error):
                    member.kill()
    shutil.rmtree(sys.argv[1], ignore_errors=True)
