"""Speed and accuracy of `InformativeAxes` and `fuse`. Name jobs on the command line to run only those."""

import os
import tempfile
import time
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import ndtr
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
    ours, result = timed(lambda: ido.cues.fuse(trials, lapse=0))  # as in the peer's model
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


def six_cues():
    """One observer, with 200 trials for each set of cues. `verbs_speed.py` varies the other sizes."""
    names = [f"cue{number}" for number in range(6)]
    for sizes in ([1, 6], [1, 2, 6], [1, 2, 3, 4, 5, 6]):
        rng = np.random.default_rng(23)
        sets = [np.isin(range(6), each) for size in sizes for each in combinations(range(6), size)]
        shown = rng.permutation(np.repeat(sets, 200, axis=0))
        values = rng.choice(np.linspace(-4, 4, 9), (len(shown), 1)) + rng.choice([-1, 0, 1], shown.shape)
        reliabilities = shown / np.linspace(1.5, 3, 6) ** 2
        z = (reliabilities * values).sum(axis=1) / np.sqrt(reliabilities.sum(axis=1))
        said = rng.random(len(z)) < 0.01 + 0.98 * ndtr(z)
        table = pd.DataFrame(np.where(shown, values, np.nan), columns=names).assign(said=1 * said)
        ido.cues.fuse(simulated(1500))  # loads the modules
        start = time.process_time()
        result = ido.cues.fuse(table, cues=names, response="said")
        seconds = time.process_time() - start
        chosen = result.tables["models"].query("chosen")["model"].item()
        yield f"{len(sets)} sets: {seconds:.2f} s; the chosen model is {chosen}"


if __name__ == "__main__":
    report(recovery, neighbourhood_components, large, fuse, command, six_cues)
