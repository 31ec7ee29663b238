"""The default model of `decode` in many simulated designs: its tests, its intervals, and what it gains.

Usage: python benchmarks/decode_design_calibration.py [N_SIMULATIONS] [STUDY ...]

The `gain` studies give the default's balanced accuracy less that of `shrinkage=0.5`, in points.
"""

from itertools import product

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import signal, stats
from simulations import report

import idealobserver as ido

N_RUNS = 8


def noise(rng, mixing, n_runs, length, *, memory):
    """Correlated between voxels, autocorrelated in time, and with an offset for each run."""
    white = rng.normal(size=(n_runs, length + 10, len(mixing)))
    slow = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=1)[:, 10:]
    return (slow + 0.5 * rng.normal(size=(n_runs, 1, len(mixing)))) @ mixing


def voxels(rng, n_voxels, shared=0.3, n_sources=5):
    """A mixing matrix, with this share of the variance from common sources, and voxels of unequal noise."""
    sources = np.linalg.qr(rng.normal(size=(n_voxels, n_sources)))[0]
    gain = np.sqrt(1 + shared / (1 - shared) * n_voxels / n_sources) - 1
    return np.sqrt(1 - shared) * (np.eye(n_voxels) + gain * sources @ sources.T)


def experiment(rng, patterns, mixing, n_runs, *, blocks, balanced):
    """Blocks of five volumes, or trials. Unbalanced runs each hold their own shares of unequal classes."""
    n_classes = len(patterns)
    per_run = {2: 4, 8: 8}[n_classes] * (1 if blocks else 3) + (not balanced) * (2 if blocks else 8)
    order = np.tile(np.arange(per_run) % n_classes, (n_runs, 1))
    if not balanced:
        shares = 0.1 ** np.linspace(0, 1, n_classes)
        order[:, n_classes:] = rng.choice(n_classes, (n_runs, per_run - n_classes), p=shares / shares.sum())
    length = 5 if blocks else 1
    state = np.repeat(rng.permuted(order, axis=1), length, axis=1)
    X = patterns[state] + noise(rng, mixing, n_runs, state.shape[1], memory=0.6 if blocks else 0.2)
    index = np.arange(state.size)
    runs = index // state.shape[1]
    table = {"block": index // length, "old": runs < N_RUNS}
    return ido.Trials(X.reshape(state.size, -1), state=state.ravel(), groups=runs, table=table)


def decode(rng, trials, **options):
    return ido.fmri.decode(trials, seed=int(rng.integers(2**31)), **options).tables["accuracy"]


def by_kind(table, name, holds):
    kinds = table["contrast"].str.extract("(others$|^all$)")[0].fillna("pairs")
    return {f"{kind} {name}": share for kind, share in holds.groupby(kinds).mean().items()}


def null(rng, *, n_classes, blocks, balanced, **options):
    n_voxels = rng.choice([20, 150])
    trials = experiment(
        rng, np.zeros((n_classes, n_voxels)), voxels(rng, n_voxels), N_RUNS, blocks=blocks, balanced=balanced
    )
    table = decode(rng, trials, block="block" if blocks else None, permutations=99, **options)
    return {
        **by_kind(table, "p≤.05", table["p"] <= 0.05),
        "any corrected": (table["p_corrected"] <= 0.05).any(),
        "covers chance": table["chance"].between(table["low"], table["high"]).mean(),
    }


def coverage(rng, *, n_classes, blocks, balanced):
    """The truth is the accuracy, on 120 new runs, of the classifier that was fitted to all the runs."""
    patterns = rng.normal(size=(n_classes, 40)) * (rng.random(40) < rng.choice([0.2, 1]))
    patterns *= rng.uniform(0, 2) / max(np.linalg.norm(patterns, axis=1).mean(), 1e-9)
    trials = experiment(rng, patterns, voxels(rng, 40), N_RUNS + 120, blocks=blocks, balanced=balanced)
    table = decode(rng, trials.take(trials.groups < N_RUNS), block="block", permutations=0)
    truth = decode(rng, trials, block="block", train={"old": True}, permutations=0)["balanced_accuracy"]
    return by_kind(table, "covers", truth.between(table["low"], table["high"]))


def beside_real_classes(rng):
    """Three classes do not differ, beside five that make a fifth of the voxels count more."""
    patterns = rng.normal(size=(8, 60)) * (np.arange(60) < 12) * (np.arange(8) > 2)[:, None]
    trials = experiment(rng, patterns, voxels(rng, 60), N_RUNS, blocks=rng.random() < 0.5, balanced=True)
    table = decode(rng, trials, block="block", classes=[0, 1, 2], permutations=99)
    return by_kind(table, "p≤.05", table["p"] <= 0.05)


def training_set(rng):
    """The training set has a signal, and the test set has none."""
    trials = experiment(rng, np.zeros((2, 40)), voxels(rng, 40), N_RUNS + 4, blocks=True, balanced=False)
    trials.features += np.outer(trials.state * trials.table["old"], rng.normal(size=40))
    row = decode(rng, trials, block="block", train={"old": True}, permutations=99).iloc[0]
    return {"p≤.05": row["p"] <= 0.05, "covers chance": row["low"] <= 0.5 <= row["high"]}


def shuffled_rows(rng):
    """Blocks of nine volumes, of any strength, in a table whose rows are in no order."""
    block = rng.permutation(np.arange(144) // 9)
    X = rng.choice([0, 0.15, 0.3, 1]) * rng.normal(size=(16, 12))[block] + rng.normal(size=(144, 12))
    row = decode(rng, ido.Trials(X, state=block % 2, groups=block // 2), permutations=99).iloc[0]
    return {"p≤.05": row["p"] <= 0.05}


def responses(rng, *, memory):
    """A region that knows only the stimulus, which the response follows. Both may drift, independently."""
    stimulus = rng.integers(2, size=320)
    drive = 1.4 * (stimulus - 0.5) + noise(rng, np.eye(1), N_RUNS, 40, memory=memory).ravel()
    X = np.outer(stimulus, rng.normal(size=30)) + noise(rng, np.eye(30), N_RUNS, 40, memory=memory).reshape(
        320, 30
    )
    trials = ido.Trials(X, state=drive > 0, groups=np.arange(320) // 40, table={"stimulus": stimulus})
    row = decode(rng, trials, within="stimulus", permutations=99).iloc[0]
    return {"p≤.05": row["p"] <= 0.05, "accuracy": row["balanced_accuracy"]}


def group(rng):
    """Seven subjects, who differ in their numbers of runs."""
    mixing = voxels(rng, 10)
    subjects = {
        number: experiment(rng, np.zeros((8, 10)), mixing, rng.integers(2, 5), blocks=False, balanced=False)
        for number in range(7)
    }
    table = ido.fmri.decode(subjects, block="block", classes=range(4), permutations=0).tables["group"]
    return {"p≤.05": (table["p"] <= 0.05).mean(), "any corrected": (table["p_corrected"] <= 0.05).any()}


def gained(trials, **options):
    ours, plain = (
        ido.fmri.decode(trials, permutations=0, contrasts=["pairs", "all"], shrinkage=shrinkage, **options)
        .tables["accuracy"]["balanced_accuracy"]
        .to_numpy()
        for shrinkage in (None, 0.5)
    )
    return {"plain": plain[-1], "gain": ours[-1] - plain[-1], "in the first pair": (ours - plain)[0]}


def gain(rng, n_classes, n_trials, n_voxels, informative, d_prime, shared, n_sources=5, rare=None):
    state = np.arange(n_trials) % n_classes if rare is None else np.arange(n_trials) % rare == 0
    runs = np.arange(n_trials) * N_RUNS // n_trials
    n_informative = int(informative * n_voxels)
    patterns = rng.normal(size=(n_classes, n_voxels)) * (np.arange(n_voxels) < n_informative)
    X = patterns[state * 1] * d_prime / np.sqrt(2 * n_informative)
    X += rng.normal(size=X.shape) @ voxels(rng, n_voxels, shared, n_sources)
    return gained(
        ido.Trials(
            X * rng.lognormal(0, 0.3, n_voxels), state=state, groups=runs, table={"row": range(n_trials)}
        ),
        block="row",
    )


def gain_of_a_weak_pair(rng):
    """Two classes differ a little in all voxels, and six others strongly in a tenth of them."""
    runs, state = np.divmod(np.arange(192), 24)
    patterns = rng.normal(size=(8, 200)) * np.where(np.arange(8)[:, None] < 2, 0.17, np.arange(200) < 20)
    X = patterns[state % 8] + rng.normal(size=(192, 200)) @ voxels(rng, 200)
    return gained(ido.Trials(X, state=state % 8, groups=runs))


def gain_with_rest(rng):
    """Blocks whose responses linger into the rest that follows them."""
    onsets = 8 + 24 * np.arange(6)
    response = stats.gamma.pdf(np.arange(0, 32, 2), 6) - stats.gamma.pdf(np.arange(0, 32, 2), 16) / 6
    patterns, mixing = 1 + 0.12 * rng.normal(size=(3, 120)), voxels(rng, 120)
    images, events = [], []
    for each in noise(rng, mixing, 6, 80, memory=0.4):
        order = rng.permutation(np.arange(6) % 3)
        drive = np.zeros((80, 120))
        for onset, code in zip(onsets // 2, order, strict=True):
            drive[onset : onset + 6] = patterns[code]
        volumes = 100 + each + signal.lfilter(response / response.sum(), 1, drive, axis=0)
        images.append(nib.Nifti1Image(volumes.T.reshape(4, 5, 6, 80), np.eye(4)))
        events.append(pd.DataFrame({"onset": onsets, "duration": 12, "trial_type": order}))
    return gained(ido.fmri.read_scans(images, events=events, tr=2))


STUDIES = {}
for study, n_classes, blocks, balanced in product((null, coverage), (2, 8), (True, False), (True, False)):
    name = (
        f"{study.__name__}-{n_classes}-{'blocks' if blocks else 'trials'}-{'even' if balanced else 'uneven'}"
    )
    STUDIES[name] = (study, {"n_classes": n_classes, "blocks": blocks, "balanced": balanced})
STUDIES |= {
    "null-632plus": (
        null,
        {"n_classes": 2, "blocks": False, "balanced": True, "evaluate": "632plus", "n_resamples": 20},
    ),
    "null-beside-real-classes": (beside_real_classes, {}),
    "null-training-set": (training_set, {}),
    "null-shuffled-rows": (shuffled_rows, {}),
    "null-responses": (responses, {"memory": 0}),
    "null-responses-drifting": (responses, {"memory": 0.8}),
    "null-group": (group, {}),
    "gain-weak-pair": (gain_of_a_weak_pair, {}),
    "gain-with-rest": (gain_with_rest, {}),
}
# Classes, trials, voxels, the share that is informative, d′, the share of common noise, its sources.
GAINS = {
    "spread": (2, 96, 500, 1, 3.5, 0.01),
    "spread-8": (8, 96, 500, 1, 4, 0.5),
    "spread-small": (2, 16, 200, 1, 5, 0.3),
    "spread-many-sources": (2, 96, 500, 1, 2, 0.8, 40),
    "spread-many-trials": (4, 800, 50, 1, 1.2, 0.8),
    "few-voxels": (2, 400, 8, 1, 1, 0.3, 2),
    "tenth": (2, 96, 500, 0.1, 2.5, 0.3),
    "tenth-8": (8, 96, 500, 0.1, 4, 0.3),
    "third-correlated": (2, 400, 20, 0.3, 1, 0.7),
    "90-to-10": (2, 160, 200, 1, 3, 0.3, 5, 10),
    "90-to-10-tenth": (2, 160, 200, 0.1, 3, 0.3, 5, 10),
    "90-to-10-wide": (2, 160, 1000, 1, 7, 0.01, 5, 10),
}
NAMES = ("n_classes", "n_trials", "n_voxels", "informative", "d_prime", "shared", "n_sources", "rare")
STUDIES |= {f"gain-{name}": (gain, dict(zip(NAMES, design, strict=False))) for name, design in GAINS.items()}

if __name__ == "__main__":
    report(STUDIES, fewer={name: 100 for name in STUDIES if name.startswith("gain")})
