"""Clears up after a server that was killed: Ray's agents would stay for a minute, and its folder for good.

Run as `janitor.py FOLDER PID...`, with a pipe from the server as standard input. The pipe closes however that ends.
"""

import shutil
import sys
from contextlib import suppress

import psutil

if __name__ == "__main__":
    processes = []
    for pid in sys.argv[2:]:
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(pid)))  # remembers when it started, in case its id is reused
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(sys.argv[1], ignore_errors=True)
