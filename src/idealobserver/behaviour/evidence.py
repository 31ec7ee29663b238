"""Features that would mislead a fit: rare positions, off-centre samples and wild values."""

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Labels
from idealobserver.core.errors import IdealObserverWarning, PoorFitWarning
from idealobserver.core.labels import encode
from idealobserver.core.trials import Trials

_FEWEST_SHOWINGS = 10
_MOST_LEVELS = 10


def without_rare_samples(trials: Trials) -> Trials:
    """Drop the few trials that show a sample which hardly any other does.

    That sample's weight could explain each of them perfectly, and then no weight would have a finite fit.
    """
    if trials.shown is None:
        return trials
    unwanted = np.zeros(len(trials), dtype=bool)
    for _ in trials.names:  # dropping trials can make the next position rare in turn
        rare = trials.shown[~unwanted].sum(axis=0) < _FEWEST_SHOWINGS
        before, unwanted = unwanted, trials.shown[:, rare].sum(axis=1) > 0
        if (unwanted == before).all():
            break
    if unwanted.sum() > 0.1 * len(trials):
        return trials
    return trials.drop(unwanted, f"a sample shown on fewer than {_FEWEST_SHOWINGS} trials")


def level_bins(level: Labels | None) -> tuple[Labels | None, Floats | None]:
    """A few levels as they are. Many, as of a staircase, in equal bins, and then as numbers too."""
    if level is None or pd.Series(level).nunique() <= _MOST_LEVELS:
        return level, None
    if np.isnan(numbers := pd.to_numeric(pd.Series(level), errors="coerce").to_numpy(float)).any():
        return level, None
    n_bins = int(np.clip(len(level) // 100, 1, _MOST_LEVELS))
    return np.searchsorted(np.quantile(numbers, np.arange(1, n_bins) / n_bins), numbers), numbers


def neutral_values(trials: Trials) -> Floats:
    """For samples that are plainly not centred on zero, the value midway between the states; else zeros.

    An absent sample is taken as zero. Beside samples such as raw contrasts, that would be strong evidence.
    """
    neutral = np.zeros(len(trials.names))
    if trials.shown is None:
        return neutral
    evidence, off_centre = trials.evidence, False
    states = np.zeros(len(trials), dtype=int) if trials.state is None else encode(trials.state)[0]
    for column in np.flatnonzero(trials.shown.any(axis=0) & ~trials.shown.all(axis=0)):
        rows = trials.shown[:, column]
        values, sizes = evidence[rows, column], np.bincount(states[rows])
        neutral[column] = np.mean(np.bincount(states[rows], values)[sizes > 0] / sizes[sizes > 0])
        off_centre |= (
            abs(neutral[column]) > values.std() * max(0.2, 4 / np.sqrt(len(values))) and len(values) > 20
        )
    return neutral * off_centre


def centred_evidence(trials: Trials, neutral: Floats | None) -> Floats:
    """The evidence, with the neutral value taken from every sample that was shown."""
    if neutral is None or not neutral.any():
        return trials.evidence
    return trials.evidence - neutral * (True if trials.shown is None else trials.shown)


def wild_values(trials: Trials) -> list[IdealObserverWarning]:
    """A warning for each feature with values far outside its usual range, such as −999 for a missing one."""
    warnings: list[IdealObserverWarning] = []
    for matrix in (trials.features, trials.versus):
        if matrix is None or len(matrix) < 100:
            continue
        low, high = np.quantile(matrix[:: len(matrix) // 5000 + 1], [0.05, 0.95], axis=0)
        reach = np.where(high > low, 20 * (high - low), np.inf)
        wild = (matrix.min(axis=0) < low - reach) | (matrix.max(axis=0) > high + reach)
        for column in np.flatnonzero(wild):
            values = matrix[:, column]
            warnings.append(
                PoorFitWarning(
                    f"`{trials.names[column]}` is mostly between {low[column]:.3g} and {high[column]:.3g}, "
                    f"but reaches {values[np.abs(values - low[column]).argmax()]:g}. A few such trials can "
                    "decide its weight. If that is a code for a missing value, empty those cells."
                )
            )
    return warnings
