"""What calibration studies share: a slow drift, running a study many times, and printing its rates."""

import sys
import warnings

import joblib
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import idealobserver as ido


def wander(rng, n_trials, memory=50):
    """A series of unit variance that forgets over `memory` trials."""
    keep = np.exp(-1 / memory)
    steps = rng.normal(size=n_trials)
    steps[1:] *= np.sqrt(1 - keep**2)
    return lfilter([1], [1, -keep], steps)


def one_simulation(study, options, seed):
    warnings.simplefilter("ignore", ido.IdealObserverWarning)
    return study(np.random.default_rng(seed), **options)


def report(studies, fewer=None):
    """Run the studies named on the command line, after the number of simulations, or all of them."""
    n_simulations, *names = sys.argv[1:] or ["2000"]
    for name in names or studies:
        seeds = ([*name.encode(), index] for index in range((fewer or {}).get(name, int(n_simulations))))
        rows = joblib.Parallel(-1)(joblib.delayed(one_simulation)(*studies[name], seed) for seed in seeds)
        table = pd.DataFrame(rows).astype(float).dropna(axis=1, how="all")
        parts = [
            f"{column} {100 * values.mean():.1f}" + (f" (of {values.count()})" if values.hasnans else "")
            for column, values in table.items()
        ]
        print(f"{name}: {', '.join(parts)}", flush=True)
