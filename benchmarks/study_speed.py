"""A simulated study of 200 people × 1,000 trials, from one file each to its report.

Usage: python benchmarks/study_speed.py [JOB ...]

The job `cluster` needs the extra of that name, and runs on 127.0.0.1.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from timing import COMMAND, report

import idealobserver as ido

N_PEOPLE = 200
N_TRIALS = 1000
N_FEATURES = 8
VERBS = {
    "credit": "--features x* --response said --state state --by group",
    "threshold": "--level level --correct correct --by group",
}
# dask finds its own address by way of an outside one, and opens a dashboard to the network. Neither here.
ON_LOOPBACK = """
import asyncio, sys
import distributed

def loopback_only(event, arguments):
    if event in ("socket.connect", "socket.bind") and arguments[1][0] != "127.0.0.1":
        raise RuntimeError(f"{event} to {arguments[1]}")

distributed.utils._get_ip = lambda *arguments, **options: "127.0.0.1"
sys.addaudithook(loopback_only)
"""
NODE = """
async def serve(scheduler=None):
    local = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    node = distributed.Worker(scheduler, nthreads=1, **local) if scheduler else distributed.Scheduler(**local)
    async with node:
        print(node.address, flush=True)
        await node.finished()

asyncio.run(serve(*sys.argv[1:]))
"""


def write_study(folder):
    """People differ in their weights, their biases and their lapse rates, which run from 0 to 6%."""
    rng = np.random.default_rng(0)
    shift = np.linspace(0.6, 0.1, N_FEATURES)
    for person in range(N_PEOPLE):
        state = rng.integers(2, size=N_TRIALS)
        features = rng.normal(size=(N_TRIALS, N_FEATURES)) + np.outer(2 * state - 1, shift)
        weights = (shift + rng.normal(0, 0.1, N_FEATURES)) * rng.lognormal(0.3, 0.2)
        lapsed = rng.random(N_TRIALS) < rng.uniform(0, 0.06)
        guess = rng.random(N_TRIALS) < 0.5
        said = features @ weights + rng.normal(rng.normal(0, 0.2), 1, N_TRIALS) > 0
        level = rng.choice(2.0 ** np.arange(-3, 3), N_TRIALS)
        correct = level * rng.lognormal(0, 0.3) + rng.normal(size=N_TRIALS) > 0
        table = pd.DataFrame(features.round(4)).add_prefix("x")
        table.assign(
            subject=f"s{person:03}",
            group="ab"[person % 2],
            state=state,
            said=np.where(lapsed, guess, said).astype(int),
            level=level,
            correct=np.where(lapsed, guess, correct).astype(int),
        ).to_csv(folder / f"s{person:03}.csv", index=False)


@contextmanager
def study():
    with tempfile.TemporaryDirectory() as scratch:
        write_study(Path(scratch))
        yield Path(scratch)


def analyse(folder, verb, *options, program=COMMAND):
    """A command's result, seconds, peak gigabytes with its workers, and each process's CPU seconds."""
    words = [*program, verb, f"{folder}/s*.csv", *VERBS[verb].split(), *options, "--out", f"{folder}/out"]
    start = time.perf_counter()
    command = psutil.Popen(words, stdout=subprocess.DEVNULL)
    peak = 0
    cpu = {}
    while command.poll() is None:
        try:
            family = [command, *command.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    if command.returncode:
        sys.exit(f"{verb} failed.")
    return ido.load(folder / "out"), seconds, peak / 1e9, list(cpu.values())


def same(first, second):
    return all(table.equals(second.tables[name]) for name, table in first.tables.items())


def workers():
    with study() as folder:
        for verb in VERBS:
            alone, one, peak, cpu = analyse(folder, verb, "--jobs", "1")
            yield f"{verb}, one worker: {one:.1f} s ({sum(cpu):.1f} s of CPU), {peak:.2f} GB"
            shared, two, peak, (own, *others) = analyse(folder, verb, "--jobs", "2")
            yield (
                f"{verb}, two workers: {two:.1f} s, {one / two:.2f}×, {peak:.2f} GB; CPU {own:.1f} s in the "
                f"command and {sum(others):.1f} s in the workers; the same numbers: {same(alone, shared)}"
            )


def cluster():
    def start(*scheduler):
        words = [sys.executable, "-c", ON_LOOPBACK + NODE, *scheduler]
        node = stack.enter_context(
            subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        )
        stack.callback(node.kill)
        return node.stdout.readline().strip()

    client = [
        sys.executable,
        "-c",
        ON_LOOPBACK + "import runpy; runpy.run_module('idealobserver', None, '__main__')",
    ]
    with study() as folder, ExitStack() as stack:
        scheduler = start()
        start(scheduler)
        start(scheduler)
        for verb in VERBS:
            remote, seconds, *_ = analyse(folder, verb, "--cluster", scheduler, program=client)
            alone, *_ = analyse(folder, verb, "--jobs", "1")
            yield f"{verb}, two nodes: {seconds:.1f} s; the same numbers as one worker: {same(alone, remote)}"


if __name__ == "__main__":
    report(workers, cluster)
