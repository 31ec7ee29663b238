"""The observer's d′ beside the ideal's: each as an estimate, followed by draws from its sampling noise."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from idealobserver.behaviour.credit.efficiency.ratios import Ratio, Resampler
from idealobserver.behaviour.credit.efficiency.signal_levels import (
    FEWEST_FOR_SHAPE,
    FEWEST_PER_CELL,
    is_gaussian,
)
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.model.derivatives import pair
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import first_fit
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Features, Term
from idealobserver.stats.classifiers.discriminant import cell_means

_ONLY_ROUNDING = 1e-4  # noise whose SD is under this share of the variable's is taken to be none


def has_errors(decisions: Bools, state: Bools, *, least: int) -> bool:
    """Whether both answers occur in both states, and each diagonal of that table holds enough trials."""
    table = np.bincount(2 * state + decisions, minlength=4).reshape(2, 2)
    n_correct = np.trace(table)
    return bool(table.min() > 0 and min(n_correct, table.sum() - n_correct) >= least)


def from_rates(responses: Bools, decisions: Floats, state: Bools, resampler: Resampler) -> Ratio:
    """The observer's and the ideal's d′, both as z(hits) − z(false alarms)."""
    return _beside_observer(responses, [decisions], _of_rates, state, resampler)


def from_moments(responses: Bools, variable: Floats, state: Bools, resampler: Resampler) -> Ratio:
    """The same, but the ideal's d′ is the difference of its decision variable's means over their SD."""
    return _beside_observer(responses, [variable, variable**2], _of_moments, state, resampler)


def across_levels(
    model_of: Callable[[list[Term]], Model],
    variable: Floats,
    state: Bools,
    cells: Floats,
    resampler: Resampler,
) -> Ratio:
    """The two d′ at the mean signal level, for ``cells`` of state and level.

    Pooled hits and false alarms would flatter the observer, since the ideal gains less from the easy
    levels. The ratio is instead the probit slope of the responses on the ideal's mean in each cell.
    ``model_of`` gives the model of the responses under some terms.
    """
    n_trials = len(cells)
    n_cells = int(cells.max()) + 1
    if n_trials < FEWEST_PER_CELL * n_cells:
        raise NotMeasurableError(
            "too few trials a level", f"each state needs about {FEWEST_PER_CELL} at each"
        )
    means = cell_means(variable, cells)
    spread = np.sqrt(np.sum((variable - means) ** 2) / (n_trials - n_cells))
    noise = (variable - means) / spread
    means /= spread
    fit = first_fit(model_of([Features(means, ["level"]), Bias()]))
    slope = fit.estimate(Features.name)

    # A trial moves the slope through its response, through its cell's mean, and through the spread. The first
    # two partly cancel, since the observer saw the same noise.
    model = fit.model
    trials = model.log_probability(fit.parameters[None])
    to_slope = model.unscaling()[model.index(Features.name)] @ fit.own_covariance
    with_mean = {name: trials.curvatures[pair(MEAN, name)] for name in trials.slopes}
    influence = to_slope @ model.scores(fit.parameters)
    influence -= slope * cell_means(to_slope @ model.per_trial(with_mean, slice(0, n_trials)), cells) * noise
    influence += slope * (noise**2 - 1) / (2 * n_trials)
    ideal = means[state].mean() - means[~state].mean()

    def statistics(sums: Floats) -> tuple[Floats, Floats]:
        return ideal * (slope + sums[:, 0]), np.full(len(sums), ideal)

    return resampler.ratio((influence - influence.mean())[:, None], statistics)


def looks_gaussian(variable: Floats, cells: Floats, n_stimuli: int) -> bool:
    """Whether a variable is Gaussian about its cells' means, on enough stimuli to tell."""
    residuals = variable - cell_means(variable, cells)
    if n_stimuli < FEWEST_FOR_SHAPE or residuals.std() <= _ONLY_ROUNDING * variable.std():
        return False
    return is_gaussian(residuals, n_stimuli)


def _beside_observer(
    responses: Bools, terms: list[Floats], of_ideal: Callable[..., Floats], state: Bools, resampler: Resampler
) -> Ratio:
    """``of_ideal`` takes each state's number of trials and its sum of each term, as (n_resamples, 2)."""
    every = [np.ones(len(state)), 1.0 * responses, *terms]
    columns = [member * term for term in every for member in (~state, state)]

    def statistics(sums: Floats) -> tuple[Floats, Floats]:
        sizes, positives, *others = sums.reshape(len(sums), -1, 2).transpose(1, 0, 2)
        return _of_rates(sizes, positives), of_ideal(sizes, *others)

    return resampler.ratio(np.column_stack(columns), statistics)


def _of_rates(sizes: Floats, positives: Floats) -> Floats:
    rates = ndtri((positives + 0.5) / (sizes + 1))  # half a trial keeps a resample without errors finite
    d_prime: Floats = rates[:, 1] - rates[:, 0]
    return d_prime


def _of_moments(sizes: Floats, sums: Floats, squares: Floats) -> Floats:
    means = sums / np.maximum(sizes, 1)
    spread = np.sqrt((squares - sums * means).sum(axis=1) / (sizes.sum(axis=1) - 2))
    d_prime: Floats = (means[:, 1] - means[:, 0]) / spread
    return d_prime
