"""Every verb at its usual size and at ten times that: as a command, and as the function behind it.

Usage: python benchmarks/verbs_speed.py [VERB ...]

The baseline is a Python process that only loads the same input, with pandas, NumPy or nibabel. The other
scripts set the computations beside their peers. All data are simulated.
"""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from credit_speed import observer_trials
from searchlight_speed import simulated
from template_speed import experiment
from threadpoolctl import threadpool_limits
from timing import COMMAND, run

import idealobserver as ido
from idealobserver.cli.main import main

LOADERS = {
    ".csv": "import pandas; pandas.read_csv('{}')",
    ".npy": "import numpy, pandas; numpy.load('{}')",
    ".nii": "import nibabel, pandas; nibabel.load('{}').get_fdata(dtype='f')",
}


def weights(size):
    trials = observer_trials(size, 10)
    pd.DataFrame(trials.features, columns=trials.names).assign(
        state=trials.state, said=trials.response
    ).to_csv("t.csv", index=False)


def images(size):
    trials = experiment(size, 64)
    pd.DataFrame({"state": trials.state, "said": trials.response}).to_csv("t.csv", index=False)
    np.save("x.npy", trials.features.reshape(-1, 64, 64))


def levels(size):
    rng = np.random.default_rng(0)
    level = rng.choice(np.geomspace(0.03, 0.5, 7), size)
    correct = rng.random(size) < 0.98 - 0.48 * np.exp(-((level / 0.15) ** 2))
    pd.DataFrame({"who": np.arange(size) // 500, "level": level, "correct": correct}).to_csv(
        "t.csv", index=False
    )


def cues(size):
    task = ido.cues.CueConflict(np.linspace(-4, 4, 9), [-1.5, 0, 1.5])
    trials = ido.simulate(task, ido.cues.FusionObserver([1.0, 2.0]), n_trials=size)
    pd.DataFrame(trials.features, columns=["a", "b"]).assign(
        who=np.arange(size) // 1500, said=trials.response
    ).to_csv("t.csv", index=False)


def scans(size):
    image, labels = simulated((20, 20, size // 400), n_classes=2)
    image.to_filename("x.nii")
    labels.to_csv("t.csv", index=False)


def reports(size):
    dots = ido.dots.RandomDots(50, (0.0, 0.1, 0.4), task="report")
    trials = ido.simulate(dots, ido.dots.SlowSmooth(report_noise_deg=25), n_trials=size)
    np.save("x.npy", trials.positions)
    table = {
        "trial": np.arange(size) + 1,
        "coherence": trials.table["coherence"],
        "direction_deg": trials.state,
    }
    pd.DataFrame({**table, "said": trials.response}).to_csv("t.csv", index=False)


def movies(size):
    np.save("x.npy", ido.energy.FilteredNoise(ido.energy.planar(), 3000).sample_movies(size).movies)


def video(size):
    picture = np.random.default_rng(0).integers(256, size=(96, 128), dtype=np.uint8)
    np.save("x.npy", [np.roll(picture, frame, axis=1) for frame in range(size)])


def nothing(_):
    pass


# Each verb's usual size, what that counts, what writes its input, and its words.
VERBS = {
    "credit": (5000, "trials of 10 features", weights, "t.csv --features x* --response said --state state"),
    "template": (2000, "images of 64²", images, "t.csv --stimuli x.npy --response said --state state"),
    "threshold": (5000, "trials, 500 an observer", levels, "t.csv --level level --correct correct --by who"),
    "fuse": (7500, "trials, 1,500 an observer", cues, "t.csv --cues a b --response said --by who"),
    "check": (100_000, "rows", weights, "t.csv"),
    "decode": (8000, "voxels", scans, "x.nii --labels t.csv"),
    "searchlight": (8000, "voxels", scans, "x.nii --labels t.csv"),
    "dots make": (500, "trials of 100 dots", nothing, "--n-trials {}"),
    "dots threshold": (500, "dots", nothing, "--observer sdt bayes --n-dots {} --positions 100000"),
    "dots predict": (600, "trials of 50 dots", reports, "x.npy --responses t.csv --response said"),
    "dots fit": (300, "trials of 50 dots", reports, "x.npy --responses t.csv --response said"),
    "energy make": (100, "trials", nothing, "--n-trials {}"),
    "energy bands": (100, "trials", movies, "x.npy --velocity 1 0"),
    "energy velocity": (20, "trials", movies, "x.npy"),
    "energy features": (1500, "frames of 96 × 128", video, "x.npy --fps 24"),
    "demo": (None, "", nothing, ""),
    "reproduce": (None, "", nothing, "lu"),
}


def function_seconds(words):
    """The time from the parsed arguments to the result, in this process: no start-up and no report."""
    with mock.patch.object(ido, "save_report"), contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        main(words)
        return time.perf_counter() - start


def measured(verb, size):
    _, _, write, flags = VERBS[verb]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write(size)
        words = [*verb.split(), *flags.format(size).split(), "--out", "out"]
        loads = [LOADERS[file.suffix].format(file) for file in Path().iterdir()] or ["import pandas"]
        baseline = run(sys.executable, "-c", ";".join(loads))[0]
        function = min(function_seconds(words) for _ in range(1 + (size == VERBS[verb][0] is not None)))
        return function, *run(*COMMAND, *words), baseline


if __name__ == "__main__":
    print(
        "| Verb | Size | Function | Command | Baseline | Memory | At ten times the size |\n"
        + "|---" * 7
        + "|"
    )
    with threadpool_limits(1):
        for verb, (size, unit, *_) in VERBS.items():
            if sys.argv[1:] and verb not in sys.argv:
                continue
            function, command, peak, baseline = measured(verb, size)
            what, growth = "", ""
            if size:
                large = measured(verb, 10 * size)
                what = f"{size:,} {unit}"
                growth = f"{large[0]:.2g} s ({large[0] / function:.1f}×); {large[1]:.1f} s, {large[2]:.2f} GB"
            print(
                f"| `{verb}` | {what} | {function:.2g} s | {command:.1f} s | {baseline:.1f} s | "
                f"{peak:.2f} GB | {growth} |",
                flush=True,
            )
