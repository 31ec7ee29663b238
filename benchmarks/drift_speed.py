"""Speed of drifting weights, against psytrack and with the number of trials. Name jobs to run only those."""

import os
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psytrack
from scipy.special import log_expit, log_ndtr
from timing import report, timed

import idealobserver as ido
from idealobserver.model.drift import random_walk
from idealobserver.model.fitting import fit_probit
from idealobserver.model.terms import Bias, Features


def our_paths(features, positive):
    """The bias and the weights on each trial, from the steady fit on, with the bands and the test."""
    walk = random_walk(fit_probit(positive, [Features(features), Bias()]), ["bias", "features"])
    return walk.means[walk.stretch]


def their_paths(features, positive):
    """The same without bands, from the starting values of psytrack's tutorial."""
    data = {"y": positive + 1, "inputs": {"s1": features[:, :1], "s2": features[:, 1:]}}
    start = {"sigInit": 2**4.0, "sigma": [2**-4.0] * 3, "sigDay": None}
    return psytrack.hyperOpt(data, start, {"bias": 1, "s1": 1, "s2": 1}, ["sigma"], hess_calc=None)[2].T


def against_psytrack():
    if not (data := os.environ.get("IDEALOBSERVER_DATA")):
        return
    warnings.simplefilter("ignore")
    table = pd.read_csv(Path(data, "rat", "trials.csv"))
    features = table[["s1", "s2"]].to_numpy()
    positive = table["y"].to_numpy() == 2

    our_time, ours = timed(lambda: our_paths(features, positive))
    whole_time, _ = timed(lambda: ido.fit_weights(table, features=["s1", "s2"], response="y", drift=True))
    their_time, theirs = timed(lambda: their_paths(features, positive), 1)
    correlations = [np.corrcoef(own, peer)[0, 1] for own, peer in zip(ours.T, theirs.T, strict=True)]
    factor = np.sum(ours * theirs) / np.sum(ours**2)
    yield (
        f"{our_time:.3f} s against {their_time:.1f} s, {their_time / our_time:.0f}x; `fit_weights` "
        f"{whole_time:.3f} s, {their_time / whole_time:.0f}x; paths correlate at "
        f"{np.round(correlations, 4)}; psytrack's are {factor:.2f} times ours"
    )

    held = np.random.default_rng(0).random(len(table)) < 0.2
    before = np.maximum(np.cumsum(~held)[held] - 1, 0)  # the last trial that was fitted
    towards = (
        np.column_stack([np.ones(held.sum()), features[held]]) * np.where(positive[held], 1, -1)[:, None]
    )
    fitted = features[~held], positive[~held]
    ours = log_ndtr((our_paths(*fitted)[before] * towards).sum(axis=1))
    theirs = log_expit((their_paths(*fitted)[before] * towards).sum(axis=1))
    steady = log_ndtr(towards @ np.roll(fit_probit(fitted[1], [Features(fitted[0]), Bias()]).estimates, 1))
    yield (
        f"held-out log-likelihood {ours.sum():.1f}, psytrack {theirs.sum():.1f} (the difference has a "
        f"standard error of {np.std(ours - theirs) * np.sqrt(held.sum()):.1f}), steady {steady.sum():.1f}"
    )


def growth():
    sizes = [(10_000, 2), (100_000, 2), (1_000_000, 2), (10_000, 30), (100_000, 30), (1_000_000, 30)]
    for n_trials, n_features in sizes:
        rng = np.random.default_rng(0)
        features = rng.normal(size=(n_trials, n_features))
        bias, gain = np.cumsum(rng.normal(size=(2, n_trials)), axis=1) / np.sqrt(n_trials)
        evidence = bias + (1 + gain / 2) * features.sum(axis=1) / np.sqrt(n_features)
        positive = evidence + rng.normal(size=n_trials) > 0
        tracemalloc.start()
        seconds, _ = timed(lambda features=features, positive=positive: our_paths(features, positive), 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield f"{n_trials:,} trials of {n_features} features: {seconds:.2f} s, {peak / 1e6:,.0f} MB"


if __name__ == "__main__":
    report(against_psytrack, growth)
