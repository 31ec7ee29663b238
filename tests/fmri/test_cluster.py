"""A real scheduler and two worker processes, all on 127.0.0.1."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main

distributed = pytest.importorskip("distributed")

# dask finds its own address by way of an outside one, and opens a dashboard to the network. Neither here.
NODE = """
import asyncio, sys
import distributed

def loopback_only(event, arguments):
    if event in ("socket.connect", "socket.bind") and arguments[1][0] != "127.0.0.1":
        raise RuntimeError(f"{event} to {arguments[1]}")

async def serve(scheduler=None):
    local = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    node = distributed.Worker(scheduler, nthreads=1, **local) if scheduler else distributed.Scheduler(**local)
    async with node:
        print(node.address, flush=True)
        await node.finished()

distributed.utils._get_ip = lambda *arguments, **options: "127.0.0.1"
sys.addaudithook(loopback_only)
asyncio.run(serve(*sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def _no_outside_look_up(monkeypatch):
    monkeypatch.setattr(distributed.utils, "_get_ip", lambda *arguments, **options: "127.0.0.1")


@pytest.fixture
def start():
    """Starts a scheduler, or given its address a worker, and gives the process and its address."""
    with ExitStack() as stack:

        def node(*scheduler):
            command = [sys.executable, "-c", NODE, *scheduler]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
            )
            stack.callback(process.kill)
            address = process.stdout.readline().strip()
            assert address.startswith("tcp://127.0.0.1:")
            return process, address

        yield node


def test_workers_give_the_same_answers_even_if_one_is_killed(start, volumes, trials, experiment):
    image, labels = volumes(shape=(24, 24, 24), n_runs=12)
    image.to_filename("bold.nii")
    labels.to_csv("labels.csv", index=False)
    expected = ido.fmri.searchlight(ido.fmri.read_scans("bold.nii", labels="labels.csv"))
    _, scheduler = start()
    (doomed, doomed_address), _ = start(scheduler), start(scheduler)

    analyses = [
        lambda: ido.credit(trials, by="subject", n_permutations=99, n_resamples=100).tables["weights"],
        lambda: ido.fmri.decode(experiment(n_runs=8), permutations=99).tables["accuracy"],
    ]
    with distributed.Client(scheduler, set_as_default=False) as client:

        def finished():
            return client.run(lambda dask_worker: dask_worker.state.executed_count)

        with ido.cluster(scheduler):
            remote = [analysis() for analysis in analyses]
        before = finished()
        assert sum(before.values()) == 3 + 2 * 8  # the subjects, and the runs of accuracies and of distances
        for table, analysis in zip(remote, analyses, strict=True):
            pd.testing.assert_frame_equal(table, analysis())

        def kill_midway():
            for _ in range(3000):
                if (
                    finished()[doomed_address] > before[doomed_address]
                    and client.processing()[doomed_address]
                ):
                    return doomed.kill()
                time.sleep(0.02)
            return None

        killer = threading.Thread(target=kill_midway)
        killer.start()
        main(f"searchlight bold.nii --labels labels.csv --cluster {scheduler} --out out".split())
        killer.join()
    assert doomed.poll() is not None
    assert ido.load("out").files == expected.files


def test_a_groups_maps_of_every_kind_are_the_same_on_a_cluster(start, volumes):
    subjects = {}
    for seed in range(2):
        image, labels = volumes(seed, shape=(11, 10, 10), n_classes=5, n_runs=60, lengths=(1,))
        labels["run"] //= 10
        labels["key"] = labels["label"].where(labels.index % 2 == 0, labels["label"].shift(2, fill_value=0))
        subjects[seed] = ido.fmri.read_scans(image, labels=labels, design="estimates")
    model = pd.DataFrame([[abs(row**2 - column**2) for row in range(5)] for column in range(5)])

    def files():
        with pytest.warns(ido.IdealObserverWarning):  # two subjects are too few for sign flips
            return ido.fmri.searchlight(subjects, radius=3, model_rdm=model, response="key").files

    _, scheduler = start()
    start(scheduler)
    with ido.cluster(scheduler):
        remote = files()
    assert {"p_cluster.nii.gz", "model_p_corrected.nii.gz", "behaviour_p_corrected.nii.gz"} < set(remote)
    assert remote == files()


def test_a_scheduler_that_does_not_answer_or_has_no_workers_is_named(start):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ido.InputError, match="No scheduler answers"), ido.cluster(address, timeout=0.5):
            pass
    with pytest.raises(ido.InputError, match="No scheduler answers"), ido.cluster(address, timeout=0.5):
        pass
    with pytest.raises(ido.InputError, match="no workers"), ido.cluster(start()[1], wait=0.3):
        pass
