"""A simulated observer with known weights, and what `credit` finds."""

from dataclasses import replace

import numpy as np

import idealobserver as ido

# The observer leans on the first cue, neglects the second, and is swayed by the last, which is useless.
SHIFTS = {"contrast": 1.2, "motion": 1.0, "texture": 0.6, "size": 0.0, "colour": 0.0}
TRUE_WEIGHTS = np.array([1.2, 0.3, 0.6, 0.0, 0.4])


def demo(*, n_trials: int = 3000, seed: int = 0, jobs: int | None = None) -> ido.Result:
    """Simulate the observer, and credit the features. The weights table gains the true weights."""
    task = ido.cues.GaussianTask(list(SHIFTS.values()), names=list(SHIFTS))
    trials = ido.simulate(task, ido.LinearObserver(TRUE_WEIGHTS, bias=0.15), n_trials=n_trials, seed=seed)
    result = ido.credit(trials, seed=seed, jobs=jobs)
    weights = result.tables["weights"].assign(true_weight=TRUE_WEIGHTS)
    truth = ", ".join(f"{name} {weight:g}" for name, weight in zip(SHIFTS, TRUE_WEIGHTS, strict=True))
    finding, rest = result.summary.split("\n", 1)
    summary = f"{finding}\nThe observer is simulated. Its true weights are: {truth}.\n{rest}"
    return replace(result, summary=summary, tables={**result.tables, "weights": weights})
