"""Clears up after a server that was killed: Ray's agents would stay for a minute, and its folder for good.

Run as `reaper.py PID FOLDER`, with a pipe from that server as standard input. The server writes a byte once Ray is up,
and the pipe closes however the server ends.
"""

import select
import shutil
import signal
import sys
from contextlib import suppress

import psutil

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager may signal every process at once
    descendants, is_starting = set[psutil.Process](), True  # psutil notices a reused process id
    with suppress(psutil.Error):
        server, me = psutil.Process(int(sys.argv[1])), psutil.Process()
        while is_starting:
            is_starting = not select.select([sys.stdin], [], [], 0.25)[0]
            for child in server.children():
                with suppress(psutil.Error):
                    if child != me and child.create_time() >= me.create_time():  # an earlier one is not Ray's
                        descendants.update([child, *child.children(recursive=True)])
    sys.stdin.read()
    for process in descendants:
        with suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.Error):
                    member.kill()
    shutil.rmtree(sys.argv[2], ignore_errors=True)
