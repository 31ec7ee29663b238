"""Templates against a NumPy loop, and the command's time and memory. All stimuli are simulated."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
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


if __name__ == "__main__":
    report(against_a_loop, command)
