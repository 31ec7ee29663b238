"""Templates against a NumPy loop, and the command's time and memory. All stimuli are simulated."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from growth import cells, growth, write
from scipy import ndimage
from template_calibration import gabor
from timing import COMMAND, report, run, timed

import idealobserver as ido
from idealobserver.behaviour.templates.pixel_tests import default_scales


def experiment(n_trials, side):
    truth = gabor(side, side / 8, side / 4)
    return ido.simulate(ido.PixelNoise(truth), ido.TemplateObserver(truth), n_trials=n_trials)


def loop(trials, n_permutations):
    """One product and one blur a scale for each permutation. It finds no clusters, and no standard errors."""
    rng, shape = np.random.default_rng(0), trials.feature_shape
    rows = [np.flatnonzero(trials.state == state) for state in (0, 1)]
    centred, peaks = trials.response.astype(np.float32), []
    for own in rows:
        centred[own] -= centred[own].mean()
    for _ in range(n_permutations + 1):
        image = (centred @ trials.features).reshape(shape)
        blurred = [ndimage.gaussian_filter(image, scale) for scale in default_scales(shape)]
        peaks.append(blurred if not peaks else [np.abs(each).max() for each in blurred])
        for own in rows:
            centred[own] = rng.permutation(centred[own])
    return peaks[0]


def against_a_loop():
    for n_trials, side in ((2000, 64), (10_000, 128)):
        trials = experiment(n_trials, side)
        theirs, blurred = timed(lambda trials=trials: loop(trials, 1000), 1)
        whole, result = timed(lambda trials=trials: ido.template(trials), 1)
        without = timed(lambda trials=trials: ido.template(trials, n_permutations=0), 1)[0]
        own = blurred[default_scales((side, side)).index(result.tables["tests"]["scale"].item())]
        match = np.corrcoef(own.ravel(), result.arrays["z"].ravel())[0, 1]
        yield (
            f"{n_trials:,} of {side}²: {whole:.1f} s, of which permutations {whole - without:.1f} s, "
            f"{theirs / (whole - without):.1f}x; the maps correlate at {match:.3f}"
        )


def command():
    for n_trials, side, kind in ((1000, 128, "float32"), (10_000, 128, "float32"), (10_000, 128, "float64")):
        with tempfile.TemporaryDirectory() as folder:
            trials, table, images = (
                experiment(n_trials, side),
                Path(folder, "trials.csv"),
                Path(folder, "images.npy"),
            )
            pd.DataFrame({"state": trials.state, "said": trials.response}).to_csv(table, index=False)
            np.save(images, trials.features.reshape(-1, side, side).astype(kind))
            flags = [
                "--stimuli",
                images,
                "--response",
                "said",
                "--state",
                "state",
                "--out",
                Path(folder, "out"),
            ]
            seconds, peak = run(*COMMAND, "template", table, *flags)
        yield f"{n_trials:,} of {side}² in {kind}: {seconds:.1f} s, {peak:.2f} GB"


def study(trials=1000, side=32, levels=1, participants=1, conditions=1, files=1):
    rng = np.random.default_rng(23)
    table, options = cells(participants, conditions, trials)
    truth = gabor(side, side / 6, side / 3)
    truth /= np.linalg.norm(truth)
    noise = rng.standard_normal((len(table), side, side), dtype=np.float32)
    state = rng.integers(2, size=len(table))
    level = rng.choice(np.linspace(2, 1, levels), len(table))
    seen = (state - 0.5) * level + np.tensordot(noise, truth) + rng.normal(size=len(table))
    np.save("noise.npy", noise)
    write(table.assign(state=state, level=level, said=1 * (seen > 0)), files)
    return options | {"stimuli": "noise.npy", "response": "said", "state": "state", "level": "level"}


CHANGES_OF_SIZE = [
    {"trials": 10_000},
    {"side": 101},
    {"levels": 10},
    {"files": 10},
    {"conditions": 10},
    {"participants": 10},
    {"participants": 100, "files": 100},
    {"participants": 10, "conditions": 10},
]


def sizes():
    return growth(ido.template, study, CHANGES_OF_SIZE)


if __name__ == "__main__":
    report(against_a_loop, command, sizes)
