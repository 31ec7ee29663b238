"""Measuring a function's time, and a command's time and peak memory."""

import subprocess
import sys
import time

from threadpoolctl import threadpool_limits

COMMAND = [sys.executable, "-m", "idealobserver"]


def timed(work, repeats=3):
    """The best time of a few, and the answer."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def usage(*arguments):
    """A command's seconds by the clock and of the processor, and its peak gigabytes.

    A small parent measures them, so that our own memory is not counted.
    """
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    printed = subprocess.check_output([sys.executable, "-c", parent, *map(str, arguments)])
    clock, processor, peak = map(float, printed.split())
    return clock, processor, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def run(*arguments):
    """Seconds by the clock and peak gigabytes of a command."""
    clock, _, peak = usage(*arguments)
    return clock, peak


def report(*jobs):
    """Run the jobs named on the command line, or all of them, on one thread, and print their lines."""
    with threadpool_limits(1):
        for job in jobs:
            for line in job() if job.__name__ in sys.argv[1:] or not sys.argv[1:] else []:
                print(f"{job.__name__}: {line}", flush=True)
