"""Every verb at its usual size, and at ten times that along each dimension: as a command and as a function.

Usage: python benchmarks/verbs_speed.py [VERB[:DIMENSION] ...]

Times are the processor's, on one thread. The other scripts set the computations beside their peers. All data
are simulated.
"""

import contextlib
import io
import sys
import tempfile
import time
from unittest import mock

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.special import ndtr
from template_speed import experiment
from timing import COMMAND, usage

import idealobserver as ido
from idealobserver.cli.main import main

N_RUNS = 12
FACTORS = {"cues": 3}  # where ten times is refused: `fuse` takes at most six cues


def save_study(draw, trials, participants, conditions, files):
    """``draw(n, rng, sensitivity)`` gives the trials of one person in one condition."""
    rng = np.random.default_rng(0)
    cells = []
    for participant in range(participants):
        sensitivity = rng.lognormal(0, 0.2)
        for condition in range(conditions):
            cell = pd.DataFrame(draw(trials, rng, sensitivity))
            cells.append(cell.assign(participant=f"p{participant}", condition=f"c{condition}"))
    table = pd.concat(cells).round(4)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        table.iloc[rows].to_csv(f"t{number:04}.csv", index=False)


def weights(trials=500, features=10, participants=6, conditions=2, files=12):
    def draw(n, rng, sensitivity):
        state = rng.integers(2, size=n)
        x = rng.normal(size=(n, features)) + (state[:, None] - 0.5) * 1.5 / np.sqrt(features)
        used = np.linspace(2, 0, features) * sensitivity / np.sqrt(features)
        said = (x @ used + rng.normal(size=n) > 0).astype(int)
        return {f"x{index}": column for index, column in enumerate(x.T)} | {"state": state, "said": said}

    save_study(draw, trials, participants, conditions, files)
    return "t*.csv --features x* --response said --state state --by condition"


def levels(trials=250, levels=7, participants=6, conditions=2, files=12):
    def draw(n, rng, sensitivity):
        level = rng.choice(np.geomspace(0.03, 0.5, levels), n)
        p_correct = 0.98 - 0.48 * np.exp(-((sensitivity * level / 0.15) ** 2))
        return {"level": level, "correct": rng.random(n) < p_correct}

    save_study(draw, trials, participants, conditions, files)
    return "t*.csv --level level --correct correct --by condition"


def cues(trials=900, cues=2, participants=6, conditions=1, files=6):
    names = [f"cue{index}" for index in range(cues)]

    def draw(n, rng, sensitivity):
        values = rng.choice(np.linspace(-4, 4, 9), (n, 1)) + rng.choice([-0.75, 0, 0.75], (n, cues))
        alone = rng.integers(2 * cues, size=(n, 1))  # half of the trials show every cue
        shown = (alone >= cues) | (alone == np.arange(cues))
        reliability = shown * (sensitivity / np.linspace(1, 2, cues)) ** 2
        z = (reliability * values).sum(axis=1) / np.sqrt(reliability.sum(axis=1))
        columns = dict(zip(names, np.where(shown, values, np.nan).T, strict=True))
        return columns | {"said": (rng.random(n) < ndtr(z)).astype(int)}

    save_study(draw, trials, participants, conditions, files)
    return f"t*.csv --cues {' '.join(names)} --response said --by condition"


def images(trials=2000, pixels=64**2, participants=1):
    side = round(np.sqrt(pixels))
    shown = experiment(trials * participants, side)
    table = {"participant": np.arange(len(shown)) // trials, "state": shown.state, "said": shown.response}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    np.save("x.npy", shown.features.reshape(-1, side, side))
    return "t.csv --stimuli x.npy --response said --state state"


def rows(rows=100_000, columns=10):
    weights(rows, columns, participants=1, conditions=1, files=1)
    return "t0000.csv"


def scans(trials=192, voxels=2000, classes=2, participants=1):
    """Trial-wise estimates. Every run holds every class, so more classes than that need more trials."""
    rng = np.random.default_rng(0)
    per_run = max(trials // N_RUNS, classes)
    labels = rng.permuted(np.tile(np.arange(per_run) % classes, (N_RUNS, 1)), axis=1).ravel()
    table = pd.DataFrame({"label": [f"c{each}" for each in labels], "run": np.arange(N_RUNS).repeat(per_run)})
    table.to_csv("t.csv", index=False)
    shape = (20, 10, voxels // 200)
    for participant in range(participants):
        patterns = rng.normal(0, 0.1, (*shape, classes))
        data = (patterns[..., labels] + rng.normal(size=(*shape, len(labels)))).astype(np.float32)
        nib.Nifti1Image(data, np.diag([3.0, 3, 3, 1])).to_filename(f"sub-{participant:02}.nii")
    return "sub-{subject}.nii --labels t.csv"


def made_dots(trials=500, dots=100):
    return f"--n-trials {trials} --n-dots {dots}"


def ideal_thresholds(dots=500, conditions=2):
    numbers = " ".join(str(dots + step) for step in range(conditions))
    return f"--observer sdt bayes --n-dots {numbers} --positions 100000"


def reports(trials=300, dots=50):
    stimulus = ido.dots.RandomDots(dots, (0.0, 0.1, 0.4), task="report")
    shown = ido.simulate(stimulus, ido.dots.SlowSmooth(report_noise_deg=25), n_trials=trials)
    np.save("x.npy", shown.positions)
    table = {"trial": np.arange(trials) + 1, "coherence": shown.level, "direction_deg": shown.state}
    pd.DataFrame(table | {"said": shown.response}).to_csv("t.csv", index=False)
    return "x.npy --responses t.csv --response said"


def positions(trials=2000, dots=5, frames=60):
    np.save("x.npy", 5 * np.random.default_rng(0).random((trials, frames, dots, 2), np.float32))
    return "x.npy --frame-rate 75 --speed 5"


def made_noise(trials=100):
    return f"--n-trials {trials}"


def movies(trials=20):
    np.save("x.npy", ido.energy.FilteredNoise(ido.energy.planar(), 3000).sample_movies(trials).movies)
    return "x.npy"


def banded_movies(trials=100):
    return f"{movies(trials)} --velocity 1 0"


def video(frames=1500, pixels=96 * 128):
    width = round(np.sqrt(pixels * 4 / 3))
    picture = np.random.default_rng(0).integers(256, size=(3 * width // 4, width), dtype=np.uint8)
    np.save("x.npy", [np.roll(picture, frame, axis=1) for frame in range(frames)])
    return "x.npy --fps 24"


# Each function writes a verb's input and returns its arguments. Its defaults are the usual sizes.
VERBS = {
    "credit": weights,
    "threshold": levels,
    "fuse": cues,
    "template": images,
    "check": rows,
    "decode": scans,
    "searchlight": scans,
    "dots make": made_dots,
    "dots threshold": ideal_thresholds,
    "dots predict": reports,
    "dots fit": reports,
    "dots energy": positions,
    "energy make": made_noise,
    "energy bands": banded_movies,
    "energy velocity": movies,
    "energy features": video,
    "demo": lambda: "",
    "reproduce": lambda: "lu",
}


def usual_sizes(verb):
    write = VERBS[verb]
    return dict(zip(write.__code__.co_varnames, write.__defaults__ or (), strict=False))


def function_seconds(words):
    """The time from the parsed arguments to the result, in this process: no start-up and no report."""
    with mock.patch.object(ido, "save_report"), contextlib.redirect_stdout(io.StringIO()):
        start = time.process_time()
        main(words)
        return time.process_time() - start


def measured(verb, **sizes):
    """Seconds of the function and of the command, and the command's peak gigabytes."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        words = [*verb.split(), *VERBS[verb](**sizes).split(), "--jobs", "1", "--out", "out"]
        if not sizes:
            function_seconds(words)  # the first call also imports and compiles
        function = function_seconds(words)
        _, command, peak = usage(*COMMAND, *words)
    return function, command, peak


def table_rows(verb, dimensions):
    sizes = usual_sizes(verb)
    function, command, peak = measured(verb)
    usual = ", ".join(f"{name} {size:,}" for name, size in sizes.items())
    yield f"| `{verb}` | {usual} | {function:.2f} s | {command:.1f} s | {peak:.2f} GB |"
    for name in dimensions or sizes:
        factor = FACTORS.get(name, 10)
        larger, command, peak = measured(verb, **{name: factor * sizes[name]})
        yield f"| | {factor}× the {name} | {larger / function:.1f}× | {command:.1f} s | {peak:.2f} GB |"


if __name__ == "__main__":
    print("| Verb | Size | Function | Command | Memory |\n|---|---|---|---|---|")
    for job in sys.argv[1:] or VERBS:
        verb, *dimensions = job.split(":")
        for row in table_rows(verb, dimensions):
            print(row, flush=True)
