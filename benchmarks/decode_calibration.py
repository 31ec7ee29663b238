"""Coverage of decoding's intervals, and false positives of its tests.

Usage: python benchmarks/decode_calibration.py [N_SIMULATIONS] [STUDY ...]

Scans are simulated, with noise that is correlated in time and between voxels. The `haxby` studies swap
real blocks' labels, and need IDEALOBSERVER_DATA.
"""

import os
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import signal
from simulations import report

import idealobserver as ido

N_VOXELS, LENGTH = 40, 6


def design(rng, n_classes, strength):
    return strength * rng.normal(size=(n_classes, N_VOXELS)), np.eye(N_VOXELS) + 0.1 * rng.normal(
        size=(N_VOXELS,) * 2
    )


def scans(rng, patterns, mixing, n_runs, *, repeats=1, length=LENGTH):
    n_classes = len(patterns)
    order = rng.permuted(np.tile(np.arange(n_classes * repeats) % n_classes, (n_runs, 1)), axis=1)
    state = np.repeat(order, length, axis=1)
    noise = signal.lfilter([0.8], [1, -0.6], rng.normal(size=(n_runs, state.shape[1] + 10, N_VOXELS)), axis=1)
    X = (noise[:, 10:] @ mixing + patterns[state]).reshape(-1, N_VOXELS)
    index = np.arange(len(X))
    return ido.Trials(
        X, state=state.ravel(), groups=index // state.shape[1], table={"block": index // length}
    )


def decode(rng, trials, **options):
    return ido.fmri.decode(trials, block="block", seed=int(rng.integers(2**31)), **options).tables


def null(rng, *, n_runs, n_classes=4, repeats=1, length=LENGTH, **options):
    trials = scans(rng, *design(rng, n_classes, 0), n_runs, repeats=repeats, length=length)
    table = decode(rng, trials, permutations=199, **options)["accuracy"]
    return {
        "accuracy over chance": (table["balanced_accuracy"] - table["chance"]).mean(),
        "p≤.05": (table["p"] <= 0.05).mean(),
        "any corrected p≤.05": (table["p_corrected"] <= 0.05).any(),
        "interval covers chance": table["chance"].between(table["low"], table["high"]).mean(),
    }


def one_real_class(rng):
    """Three classes do not differ, beside one that does."""
    patterns, mixing = design(rng, 4, 0)
    patterns[3] = rng.normal(size=N_VOXELS)
    table = decode(rng, scans(rng, patterns, mixing, 12), permutations=199, contrasts="pairs")["accuracy"]
    table = table[~table["contrast"].str.contains("3")]
    return {"p≤.05": (table["p"] <= 0.05).mean(), "any corrected p≤.05": (table["p_corrected"] <= 0.05).any()}


def coverage(rng, *, n_runs, **options):
    """The truth is the accuracy, on 300 new runs, of the classifier that was fitted to all runs."""
    patterns, mixing = design(rng, 2, rng.uniform(0, 0.35))
    result = ido.fmri.decode(scans(rng, patterns, mixing, n_runs), block="block", permutations=0, **options)
    new = scans(rng, patterns, mixing, 300)
    scores = (new.features @ result.arrays["weights"][0]).reshape(300, -1)
    truth = np.mean((scores < scores.mean(axis=1, keepdims=True)).ravel() == new.state)
    row = result.tables["accuracy"].iloc[0]
    return {"covers": row["low"] <= truth <= row["high"], "bias": row["balanced_accuracy"] - truth}


def tasks(rng, *, same_runs):
    """Two tasks that decode equally well. The second's labels are unrelated to the first's patterns."""
    patterns, mixing = design(rng, 2, rng.uniform(0, 0.3))
    parts = [
        scans(rng, patterns, mixing, 10),
        scans(rng, patterns, mixing, 10),
        scans(rng, 0 * patterns, mixing, 10),
    ]
    trials = ido.Trials(
        np.vstack([each.features for each in parts]),
        state=np.concatenate([each.state for each in parts]),
        groups=np.concatenate(
            [each.groups + 10 * place * (not same_runs) for place, each in enumerate(parts)]
        ),
        table={"task": np.arange(360) // 120, "block": np.arange(360) // LENGTH},
    )
    tables = decode(rng, trials, task="task", permutations=199)
    equal = tables["comparison"].iloc[0]
    return {
        "comparison p≤.05": equal["p"] <= 0.05,
        "its interval covers": equal["low"] <= 0 <= equal["high"],
        "transfer p≤.05": (tables["transfer"].query("test_task == 2")["p"] <= 0.05).mean(),
    }


def group(rng):
    subjects = {number: scans(rng, *design(rng, 4, 0), 4) for number in range(8)}
    table = decode(rng, subjects, permutations=0)["group"]
    return {
        "p≤.05": (table["p"] <= 0.05).mean(),
        "any corrected p≤.05": (table["p_corrected"] <= 0.05).any(),
        "interval covers chance": table["chance"].between(table["low"], table["high"]).mean(),
    }


def events(rng):
    """Rapid events with a response after each: in random order, or in stretches of four."""
    length, onsets = rng.choice([1, 4]), 4 + 1.5 * np.arange(32)
    runs = []
    for _ in range(4):
        labels = np.repeat(rng.permutation(["face", "house"] * (16 // length)), length)
        both = {
            "onset": [*onsets, *onsets + 0.7],
            "duration": 0.3,
            "trial_type": [*labels, *["response"] * 32],
        }
        runs.append(pd.DataFrame(both))
    noise = signal.lfilter([1], [1, -0.6], rng.normal(size=(4, 4, 4, 3, 35)))
    images = [nib.Nifti1Image(100 + each, np.eye(4)) for each in noise]
    scans = ido.fmri.read_scans(images, events=runs, tr=2, design="trials")
    row = decode(rng, scans, classes=["face", "house"], shrink_to="identity", permutations=199)[
        "accuracy"
    ].iloc[0]
    return {f"p≤.05 in stretches of {length}": row["p"] <= 0.05}


@cache
def haxby_scans():
    folder = Path(os.environ["IDEALOBSERVER_DATA"], "haxby2001")
    return ido.fmri.read_scans(
        folder / "bold.nii.gz", labels=folder / "attributes_literal.txt", mask=folder / "mask.nii.gz"
    )


def haxby(rng, **options):
    """Any two categories, with their blocks swapped in a random half of the runs."""
    if "IDEALOBSERVER_DATA" not in os.environ:
        return {}
    every = haxby_scans()
    pair = rng.choice(sorted(set(every.state) - {"rest"}), 2, replace=False)
    trials = every.take(np.isin(every.state, pair))
    trials.state = (trials.state == pair[0]) ^ (rng.random(12) < 0.5)[trials.groups]
    row = decode(rng, trials, permutations=199, **options)["accuracy"].iloc[0]
    return {"accuracy": row["accuracy"], "p<.05": row["p"] < 0.05}


BOOTSTRAP = {"evaluate": "632plus", "n_resamples": 40}
STUDIES = {
    "null-12-runs": (null, {"n_runs": 12}),
    "null-6-runs": (null, {"n_runs": 6}),
    "null-4-runs": (null, {"n_runs": 4, "repeats": 2}),
    "null-single-run": (null, {"n_runs": 1, "n_classes": 2, "repeats": 10}),
    "null-estimates": (null, {"n_runs": 8, "n_classes": 2, "repeats": 2, "length": 1}),
    "null-nested-pca": (null, {"n_runs": 8, "n_classes": 2, "model": "pca", "components": "auto"}),
    "null-beside-a-real-class": (one_real_class, {}),
    "null-events": (events, {}),
    "null-group": (group, {}),
    "coverage-12-runs": (coverage, {"n_runs": 12}),
    "coverage-6-runs": (coverage, {"n_runs": 6}),
    "coverage-632plus": (coverage, {"n_runs": 12, **BOOTSTRAP}),
    "tasks-same-runs": (tasks, {"same_runs": True}),
    "tasks-other-runs": (tasks, {"same_runs": False}),
    "haxby-runs": (haxby, {}),
    "haxby-632plus": (haxby, BOOTSTRAP),
    "haxby-pca-runs": (haxby, {"model": "pca", "robust": False}),
    "haxby-pca-632plus": (haxby, {"model": "pca", "robust": False, **BOOTSTRAP}),
}

if __name__ == "__main__":
    from decode_calibration import STUDIES as IMPORTED  # workers can then keep the scans between simulations

    report(IMPORTED)
