"""Speed and accuracy of `InformativeAxes` and `fuse`. Name jobs on the command line to run only those."""

import os
import tempfile
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from growth import cells, growth, write
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from timing import COMMAND, report, run, timed

import idealobserver as ido

CHANGES = {
    "three times the spread": lambda own, signs: 3 * own,
    "modes at ±2": lambda own, signs: own + 2 * signs,
    "modes at ±0.95, equal variance": lambda own, signs: 0.312 * own + 0.95 * signs,
    "modes at ±0.9, equal variance": lambda own, signs: 0.436 * own + 0.9 * signs,
    "no difference": lambda own, signs: own,
}


def planted(change, seed, n_trials=5000, n_features=30):
    """Features whose neighbours correlate by 0.7, their labels, and the weights of the planted source."""
    rng = np.random.default_rng(seed)
    y, sources = rng.integers(2, size=n_trials), rng.normal(size=(n_trials, n_features))
    sources[:, 0] = np.where(y, change(sources[:, 0], rng.choice([-1, 1], n_trials)), sources[:, 0])
    lags = np.abs(np.subtract.outer(*[np.arange(n_features)] * 2))
    mixing = np.linalg.cholesky(0.7**lags) @ np.linalg.qr(rng.normal(size=lags.shape))[0]
    return sources @ mixing.T, y, np.linalg.inv(mixing)[0]


def cosine(first, second):
    return abs(first @ second) / np.linalg.norm(first) / np.linalg.norm(second)


def recovery():
    for name, change in CHANGES.items():
        fits = [
            (ido.InformativeAxes().fit(X, y), truth)
            for X, y, truth in (planted(change, 100 + seed) for seed in range(20))
        ]
        cosines, nats = np.array(
            [[cosine(fit.components_[0], truth), fit.information_[0]] for fit, truth in fits]
        ).T
        yield (
            f"{name}: cosine >= 0.95 in {(cosines >= 0.95).sum()} of 20, median {np.median(cosines):.3f}; "
            f"nats {nats.mean():.4f}, at most {nats.max():.4f}"
        )


def neighbourhood_components():
    for name in list(CHANGES)[0:3:2]:
        X, y, truth = planted(CHANGES[name], 0)
        ours, axes = timed(lambda X=X, y=y: ido.InformativeAxes().fit(X, y))
        theirs, peer = timed(lambda X=X, y=y: NeighborhoodComponentsAnalysis(1, random_state=0).fit(X, y), 1)
        found = [cosine(each.components_[0], truth) for each in (axes, peer)]
        yield f"{name}: {ours:.2f} s, {theirs / ours:.0f}x; cosines {found[0]:.3f} and {found[1]:.3f}"


def large():
    for n_trials in (20_000, 200_000):
        X, y, truth = planted(CHANGES["modes at ±0.95, equal variance"], 0, n_trials, 100)
        tracemalloc.start()
        seconds, axes = timed(lambda X=X, y=y: ido.InformativeAxes().fit(X, y), 1)
        peak = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
        yield (
            f"{n_trials:,} x 100: {seconds:.1f} s, {peak:.2f} GB, cosine "
            f"{cosine(axes.components_[0], truth):.3f}"
        )


def bootstrapped_probits(trials, rng):
    """One resample of a lab script's interval on the difference of weights."""
    shown, slopes = ~np.isnan(trials.features), []
    for cues in ([True, False], [False, True], [True, True]):
        rows = np.flatnonzero((shown == cues).all(axis=1))
        rows = rng.choice(rows, len(rows))
        slopes += list(
            sm.Probit(trials.response[rows], sm.add_constant(trials.features[rows][:, cues]))
            .fit(disp=0)
            .params[1:]
        )
    return slopes[2] / (slopes[2] + slopes[3]) - slopes[0] ** 2 / (slopes[0] ** 2 + slopes[1] ** 2)


def simulated(n_trials):
    task = ido.cues.CueConflict(np.arange(-6, 7), [-3, 0, 3])
    return ido.simulate(task, ido.cues.FusionObserver([2, 3]), n_trials=n_trials)


def fuse():
    trials, rng = simulated(1500), np.random.default_rng(0)
    ours, result = timed(lambda: ido.cues.fuse(trials))
    theirs, draws = timed(lambda: [bootstrapped_probits(trials, rng) for _ in range(1000)], 1)
    limits = (
        result.tables["fusion"].loc[0, ["weight_difference_low", "weight_difference_high"]].to_numpy(float)
    )
    yield (
        f"1,500 trials: {1000 * ours:.0f} ms, {theirs / ours:.0f}x; intervals {limits.round(3)} and "
        f"{np.quantile(draws, [0.025, 0.975]).round(3)}"
    )


def command():
    with tempfile.TemporaryDirectory() as folder:
        jobs = {}
        for n_trials in (100_000, 1_000_000):
            trials, path = simulated(n_trials), f"{folder}/{n_trials}.csv"
            pd.DataFrame(trials.features, columns=["a", "b"]).assign(key=trials.response).to_csv(
                path, index=False
            )
            jobs[f"{n_trials:,} trials"] = [path, "--cues", "a", "b", "--response", "key"]
        if data := os.environ.get("IDEALOBSERVER_DATA"):
            flags = (
                "--cues vest_deg vis_deg --response response --where response=1,2 --by subject noise_level"
            )
            jobs["heading"] = [Path(data, "heading/trials.csv"), *flags.split(), "--max-conflict", "10"]
        for name, arguments in jobs.items():
            seconds, peak = run(*COMMAND, "fuse", *arguments, "--out", f"{folder}/out")
            yield f"{name}: {seconds:.1f} s, {peak:.2f} GB"


def study(trials=500, levels=9, cues=2, together=(), participants=1, conditions=1, files=1, continuous=False):
    """``trials`` of each cue alone, of all at once, and of each set of the sizes ``together``."""
    rng = np.random.default_rng(23)
    sets = [each for size in {1, *together, cues} for each in combinations(range(cues), size)]
    table, options = cells(participants, conditions, trials * len(sets))
    shown = np.array([np.isin(range(cues), each) for each in sets])[rng.integers(len(sets), size=len(table))]
    values = rng.choice(np.linspace(-4, 4, levels), (len(table), 1)) + rng.choice([-1, 0, 1], shown.shape)
    own = np.exp(rng.normal(0, 0.2, (participants, cues))).repeat(len(table) // participants, axis=0)
    reliabilities = shown / (own * np.linspace(1.5, 3, cues)) ** 2
    total = reliabilities.sum(axis=1)
    seen = (reliabilities * values).sum(axis=1) / total + rng.normal(size=len(table)) / np.sqrt(total)
    seen = np.where(rng.random(len(table)) < 0.02, rng.uniform(-8, 8, len(table)), seen)
    names = [f"cue{number}" for number in range(cues)]
    table[names] = np.where(shown, values, np.nan)
    write(table.assign(said=seen if continuous else 1 * (seen > 0)), files)
    return options | {"cues": names, "response": "said"}


CHANGES_OF_SIZE = [
    {"trials": 5000},
    {"levels": 90},
    {"files": 10},
    {"conditions": 10},
    {"participants": 10},
    {"participants": 100, "files": 100},
    {"participants": 10, "conditions": 10},
    {"cues": 6},
    {"cues": 6, "participants": 10},
    {"cues": 6, "together": [2], "trials": 200},
    {"cues": 6, "together": [2, 3, 4, 5], "trials": 200},
    {"cues": 6, "together": [2, 3, 4, 5], "trials": 200, "continuous": True},
]


def sizes():
    return growth(ido.cues.fuse, study, CHANGES_OF_SIZE)


if __name__ == "__main__":
    report(recovery, neighbourhood_components, large, fuse, command, sizes)
