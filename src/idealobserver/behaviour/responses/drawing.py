"""Simulated responses of each type but the binary, given what the features add up to."""

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.responses.angles import circular_sd
from idealobserver.model.responses.measurements import spread_of

# κ is interpolated among these. Beyond them the errors are uniform, or as good as none.
_KAPPAS = np.geomspace(1e-6, 1e10, 1000)


def ratings(
    means: Floats, criteria: Floats, noise: Floats | float, lapse: float, rng: np.random.Generator
) -> Ints:
    """Each trial's category, from 0."""
    rated = np.searchsorted(criteria, means + noise * rng.normal(size=len(means)))
    return np.where(rng.random(len(means)) < lapse, rng.integers(len(criteria) + 1, size=len(means)), rated)


def choices(log_odds: Floats, noise: float, lapse: float, rng: np.random.Generator) -> Ints:
    """Each trial's class, from predictors of shape (n_trials, n_classes)."""
    n_trials, n_classes = log_odds.shape
    chosen = (log_odds + noise * rng.gumbel(size=log_odds.shape)).argmax(axis=1)
    return np.where(rng.random(n_trials) < lapse, rng.integers(n_classes, size=n_trials), chosen)


def measurements(means: Floats, noise: float, lapse: float, rng: np.random.Generator) -> Floats:
    """Lapses are Cauchy, about the other responses' median and as wide as their interquartile range."""
    meant = means + noise * rng.normal(size=len(means))
    guesses = np.median(meant) + spread_of(meant) * rng.standard_cauchy(len(means))
    return np.where(rng.random(len(means)) < lapse, guesses, meant)


def angles(means: Floats, period: float, noise: float, lapse: float, rng: np.random.Generator) -> Floats:
    """From 0 to the period. ``noise`` is the circular SD, in the same unit."""
    unit = period / (2 * np.pi)
    log_sd = np.log(noise / unit + 1e-9)  # finite for an observer without noise
    # The SD falls as κ rises, and `interp` needs rising values: hence the minus signs.
    kappa = np.exp(np.interp(-log_sd, -np.log(circular_sd(_KAPPAS)), np.log(_KAPPAS)))
    meant = means + unit * rng.vonmises(0, kappa, len(means)) * (noise > 0)
    return np.where(rng.random(len(means)) < lapse, period * rng.random(len(means)), meant % period)
