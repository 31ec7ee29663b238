"""Features that would mislead a fit: rare positions, off-centre samples, constants and wild values."""

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.errors import IdealObserverWarning, NotMeasurableError, PoorFitWarning
from idealobserver.core.trials import Trials

_FEWEST_SHOWINGS = 10  # a sample on fewer trials is rare
# Rare samples are dropped only while that costs at most this share of the trials.
_MOST_LOSS = 0.1
# More signal levels than this are put into at most as many bins, of at least about this many trials.
_MOST_LEVELS = 10
_TRIALS_PER_BIN = 100
# A sample is off centre if its midpoint is this many standard deviations from zero, and as many standard
# errors as chance hardly ever gives.
_OFF_CENTRE_SD = 0.2
_OFF_CENTRE_SE = 4
_FEWEST_FOR_CENTRE = 20
# A value is wild if it lies this many times the width of the middle 90% beyond it: 67 SD for Gaussian noise.
_WILD = 20
# The middle 90% is judged from at least this many trials. Of more than the second number, a subset serves.
_FEWEST_FOR_RANGE = 100
_ENOUGH_FOR_RANGE = 5000


def without_rare_samples(trials: Trials) -> Trials:
    """Drop the few trials that show a sample which hardly any other does.

    That sample's weight could explain each of them perfectly, and then no weight would have a finite fit.
    """
    if trials.shown is None:
        return trials
    return trials.drop(rarely_shown(trials.shown), f"a sample shown on fewer than {_FEWEST_SHOWINGS} trials")


def rarely_shown(shown: Bools) -> Bools:
    """Which trials show a sample that hardly any other does. None do, if they would be too many to lose."""
    unwanted = np.zeros(len(shown), dtype=bool)
    for _ in shown.T:  # dropping trials can make the next position rare in turn
        rare = shown[~unwanted].sum(axis=0) < _FEWEST_SHOWINGS
        with_rare = shown[:, rare].sum(axis=1) > 0
        if (with_rare == unwanted).all():
            break
        unwanted = with_rare
    if unwanted.sum() > _MOST_LOSS * len(shown):
        unwanted[:] = False
    return unwanted


def level_bins(level: Labels | None) -> tuple[Labels | None, Floats | None]:
    """Each trial's level or, where the levels are many as in a staircase, its bin of equally many trials.

    The second value holds the levels as numbers if they were binned, and is otherwise None.
    """
    if level is None or pd.Series(level).nunique() <= _MOST_LEVELS:
        return level, None
    numbers = pd.to_numeric(pd.Series(level), errors="coerce").to_numpy(float)
    if np.isnan(numbers).any():
        return level, None
    n_bins = int(np.clip(len(level) // _TRIALS_PER_BIN, 1, _MOST_LEVELS))
    edges = np.quantile(numbers, np.arange(1, n_bins) / n_bins)
    return np.searchsorted(edges, numbers), numbers


def neutral_values(trials: Trials) -> Floats:
    """For samples that are plainly not centred on zero, the value midway between the states; else zeros.

    An absent sample is taken as zero. Beside samples such as raw contrasts, that would be strong evidence.
    """
    neutral = np.zeros(len(trials.names))
    if trials.shown is None:
        return neutral
    evidence = trials.evidence
    states = np.zeros(len(trials), dtype=int) if trials.state is None else trials.coded("state").codes
    off_centre = False
    for column in np.flatnonzero(trials.shown.any(axis=0) & ~trials.shown.all(axis=0)):
        rows = trials.shown[:, column]
        values = evidence[rows, column]
        sizes = np.bincount(states[rows])
        state_means = np.bincount(states[rows], values)[sizes > 0] / sizes[sizes > 0]
        neutral[column] = state_means.mean()
        allowed = values.std() * max(_OFF_CENTRE_SD, _OFF_CENTRE_SE / np.sqrt(len(values)))
        if len(values) > _FEWEST_FOR_CENTRE and abs(neutral[column]) > allowed:
            off_centre = True
    return neutral * off_centre


def centred_evidence(trials: Trials, neutral: Floats | None) -> Floats:
    """The evidence, with the neutral value taken from every sample that was shown."""
    if neutral is None or not neutral.any():
        return trials.evidence
    if trials.shown is None:
        return trials.evidence - neutral
    return trials.evidence - neutral * trials.shown


def constant_features() -> NotMeasurableError:
    """The error for features of which none can have a weight."""
    return NotMeasurableError("constant features", "none of them varies over these trials")


def wild_values(trials: Trials) -> list[IdealObserverWarning]:
    """A warning for each feature with values far outside its usual range, such as −999 for a missing one."""
    if len(trials) < _FEWEST_FOR_RANGE:
        return []
    warnings: list[IdealObserverWarning] = []
    for matrix in trials.intervals:
        low, high = _usual_range(matrix, trials.shown)
        reach = np.where(high > low, _WILD * (high - low), np.inf)
        shown = True if trials.shown is None else trials.shown
        lowest = matrix.min(axis=0, where=shown, initial=np.inf)
        highest = matrix.max(axis=0, where=shown, initial=-np.inf)
        for column in np.flatnonzero((lowest < low - reach) | (highest > high + reach)):
            values = np.array([lowest[column], highest[column]])
            farthest = values[np.abs(values - low[column]).argmax()]
            warnings.append(
                PoorFitWarning(
                    f"`{trials.names[column]}` is mostly between {low[column]:.3g} and {high[column]:.3g}, "
                    f"but reaches {farthest:g}. A few such trials can decide its weight. If that is a code "
                    "for a missing value, empty those cells."
                )
            )
    return warnings


def _usual_range(matrix: Floats, shown: Bools | None) -> Floats:
    """Each feature's middle 90%, among the trials that showed it. It is NaN where those are too few."""
    if shown is None:
        return np.quantile(matrix[:: len(matrix) // _ENOUGH_FOR_RANGE + 1], [0.05, 0.95], axis=0)
    limits = np.full((2, matrix.shape[1]), np.nan)
    for column in np.flatnonzero(shown.sum(axis=0) >= _FEWEST_FOR_RANGE):
        limits[:, [column]] = _usual_range(matrix[shown[:, column], column][:, None], None)
    return limits
