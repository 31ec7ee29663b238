"""The observer's d′ beside the ideal's: each as an estimate, followed by draws from its sampling noise."""

import numpy as np
from scipy.special import chdtrc, ndtri

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.seeds import generator
from idealobserver.model.fitting import fit_probit
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.resampling import resampled_sums

_FEWEST_PER_CELL = 10
_N_DRAWS = 4000
# Jarque and Bera's test has no power on fewer trials than this.
FEWEST_FOR_SHAPE = 100


def has_errors(decisions: Bools, state: Bools, *, least: int) -> bool:
    """Whether both answers occur in both states, and each diagonal of that table holds enough trials."""
    table = np.bincount(2 * state + decisions, minlength=4).reshape(2, 2)
    n_correct = np.trace(table)
    return bool(table.min() > 0 and min(n_correct, table.sum() - n_correct) >= least)


def from_rates(decisions: Floats, state: Bools, groups: Ints | None, seed: int) -> Floats:
    """z(hits) − z(false alarms). One seed gives the same resamples for every use."""
    sizes, sums = _state_sums([decisions], state, groups, seed)
    rates = ndtri((sums + 0.5) / (sizes + 1))  # half a trial keeps a resample without errors finite
    d_prime: Floats = rates[:, 1] - rates[:, 0]
    return d_prime


def from_moments(variable: Floats, state: Bools, groups: Ints | None, seed: int) -> Floats:
    """The difference of a decision variable's means, over its spread within states."""
    sizes, sums, squares = _state_sums([variable, variable**2], state, groups, seed)
    means = sums / np.maximum(sizes, 1)
    spread = np.sqrt((squares - sums * means).sum(axis=1) / (sizes.sum(axis=1) - 2))
    d_prime: Floats = (means[:, 1] - means[:, 0]) / spread
    return d_prime


def across_levels(
    variable: Floats, responses: Bools, state: Bools, cells: Ints, seed: int
) -> tuple[Floats, Floats]:
    """The observer's and the ideal's d′ at the mean signal level, for ``cells`` of state and level.

    Pooled hits and false alarms would flatter the observer, since the ideal gains less from the easy
    levels. The ratio is instead the probit slope of the responses on the ideal's mean in each cell.
    """
    sizes = np.bincount(cells)
    if len(cells) < _FEWEST_PER_CELL * len(sizes):
        raise NotMeasurableError(
            "too few trials a level", f"each state needs about {_FEWEST_PER_CELL} at each. Bin the levels"
        )
    means = (np.bincount(cells, variable) / sizes)[cells]
    means /= np.sqrt(np.sum((variable - means) ** 2) / (len(cells) - len(sizes)))
    fit = fit_probit(responses, [Features(means, ["level"]), Bias()])
    at = fit.model.index(Features.name)
    observer_noise, ideal_noise = generator(seed, "levels").normal(size=(2, 1 + _N_DRAWS))
    observer_noise[0] = ideal_noise[0] = 0  # the estimates themselves
    ideal = means[state].mean() - means[~state].mean()
    slopes = fit.estimates[at] + np.sqrt(fit.covariance[at, at]) * observer_noise
    # The ideal's d′ is as uncertain as the spread that it was divided by.
    return ideal * slopes, ideal * (1 + ideal_noise / np.sqrt(2 * len(cells)))


def looks_gaussian(variable: Floats, cells: Ints) -> bool:
    """Whether a variable passes Jarque and Bera's test about its cells' means, on enough trials to tell."""
    residuals = variable - (np.bincount(cells, variable) / np.bincount(cells))[cells]
    if len(cells) < FEWEST_FOR_SHAPE or residuals.std() <= 1e-4 * variable.std():  # or no noise but rounding
        return False
    scores = residuals / residuals.std()
    statistic = len(cells) * (np.mean(scores**3) ** 2 / 6 + (np.mean(scores**4) - 3) ** 2 / 24)
    return bool(chdtrc(2, statistic) > 0.001)


def _state_sums(terms: list[Floats], state: Bools, groups: Ints | None, seed: int) -> Floats:
    """Each state's number of trials and its sum of each term: (1 + n_terms, 1 + n_resamples, 2)."""
    columns = [member * term for term in [np.ones(len(state)), *terms] for member in (~state, state)]
    sums = resampled_sums(np.column_stack(columns), groups, seed=seed)
    return sums.reshape(len(sums), -1, 2).transpose(1, 0, 2)
