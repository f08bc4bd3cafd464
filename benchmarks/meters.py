"""Seconds, on the clock and on the processor."""

import time
from collections import Counter

import psutil


def timed(work, *arguments):
    """The seconds that it took, and its result."""
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def family(server):
    return [process := psutil.Process(server.process.pid), *process.children(recursive=True)]


def cpu_seconds(server):
    """So far, by part. Clients are this process and the commands that it has run."""
    with server.client() as client:
        experts = {replica.pid: expert.name for expert in client.status().experts for replica in expert.replicas}
    spent = Counter({"client": sum(psutil.Process().cpu_times()[:4])})
    for process in family(server):
        spent[experts.get(process.pid, "gateway" if process.pid == server.process.pid else "Ray")] += sum(
            process.cpu_times()[:2]
        )
    return spent
