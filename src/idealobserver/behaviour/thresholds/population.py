"""Psychometric curves for the population model, in terms of their threshold and their log slope."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from idealobserver.behaviour.covariates import covariate_terms
from idealobserver.behaviour.population.quantities import (
    LINEAR,
    LOG,
    LOG_SD,
    LOG_SPREAD,
    CellModel,
    Own,
    Quantity,
    Reading,
    rate_parameter,
    rate_reading,
)
from idealobserver.behaviour.thresholds.bands import population_band, rise
from idealobserver.behaviour.thresholds.constraints import in_fitted_units, terms_of
from idealobserver.behaviour.thresholds.curves import Guess, Slope, Steepness, at_rows, covariate_columns
from idealobserver.behaviour.thresholds.fitting import CurveFit
from idealobserver.behaviour.thresholds.tables import CURVE_POINTS, Plan
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.core.arrays import Floats, Ints, sums_by
from idealobserver.core.trials import Trials
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import MEAN, Predictors
from idealobserver.model.lapses import LAPSE
from idealobserver.model.likelihood import Channel
from idealobserver.model.observer_model import Model
from idealobserver.model.population.cells import Cells, Rate, binned
from idealobserver.model.population.fitting import Parameter
from idealobserver.model.population.inference import Population
from idealobserver.model.terms import Bias

_THRESHOLD = "threshold"
_LOG_SLOPE = "log slope"
_SHIFT = "shift"
# A rate stops this far along the way to the criterion, so that every participant's curve reaches that.
_REACH = 0.9


def own_estimates(thresholds: pd.DataFrame, plan: Plan) -> Iterator[Own]:
    """Each group's own threshold and slope, for where the population has no fit of its own."""
    for name, scale in {"threshold": LOG if plan.curve.log else LINEAR, "slope": LOG}.items():
        if name not in plan.constraints.fixed:
            yield Own.of(Quantity(name, scale=scale), thresholds, name)


def cell_model(trials: Trials, cells: Ints, plan: Plan, *, fitted: bool = True) -> CellModel:
    """The model of everyone's trials, whose one feature is the level and whose response is 1 or 0.

    The model's curves always rise. So unless some cell's own curve was ``fitted``, all trials pooled must
    show one.
    """
    curve = plan.curve
    if not fitted:  # this raises `NotMeasurableError` if they do not
        CurveFit(Course.of(trials)._replace(blocks=None, rows="frequencies"), curve, "never")
    covariates = covariate_terms(trials)
    columns = covariate_columns(covariates)
    first, rows = binned(cells, trials.features[:, 0], np.asarray(trials.response), *columns)
    numbers = np.bincount(rows).astype(float)
    cells = cells[first]

    axis = curve.on_axis(trials.features[first, 0])
    centre, spread, middles = _standardisation(axis, cells, numbers)
    positions = (axis - centre) / spread
    success = np.asarray(trials.response)[first] == 1
    model = curve.of_rows(positions, success, Steepness(1), at_rows(covariates, first), numbers)
    fixed = {
        term: in_fitted_units(name, value, curve)
        for name, value in plan.constraints.fixed.items()
        for term in terms_of(name, curve)
    }
    common = [term for name in plan.constraints.common for term in terms_of(name, curve)]
    rates = _rates(model, fixed, plan.criterion)

    parameters = [
        Parameter(_THRESHOLD, common=Bias.name in common, skewed=True),
        Parameter(_LOG_SLOPE, sd=LOG_SD, common=Slope.name in common, skewed=True, spread=LOG_SPREAD),
        *(rate_parameter(rate, common=rate.name in common)._replace(skewed=True) for rate in rates),
    ]
    if Bias.name in fixed:
        parameters[0] = Parameter(_THRESHOLD, (fixed[Bias.name] - centre) / spread, fixed=True)
    if Slope.name in fixed:
        parameters[1] = Parameter(_LOG_SLOPE, np.log(fixed[Slope.name] * spread), fixed=True)
    channels = {each.name: Channel(slice(index, index + 1)) for index, each in enumerate(parameters)}
    if columns:
        design = np.array([column[first] / column.std() for column in columns])
        channels[_SHIFT] = Channel(slice(len(parameters), len(parameters) + len(columns)), design)
        parameters += [Parameter(f"{_SHIFT} {number}") for number in range(len(columns))]
    start = np.tile([each.mean for each in parameters], (len(middles), 1))
    if not parameters[0].fixed:
        start[:, 0] = middles

    link = _Link(model, np.where(np.isfinite(positions), positions, 0), rates, plan)
    readings = _readings(axis, centre, spread, rates, plan)
    names = [each.name for each in parameters]

    def curves(population: Population) -> Floats:
        conditions = population.design.condition[cells]
        tested = pd.Series(positions).where(np.isfinite(positions)).groupby(conditions)
        grid = np.linspace(tested.min().to_numpy(), tested.max().to_numpy(), CURVE_POINTS, axis=1)
        heights = partial(link.heights, names=names, positions=grid)
        band = population_band(population, curve, heights, len(names), link.asymptotes)
        return np.array([curve.off_axis(centre + spread * grid), *band])

    return CellModel(Cells(model, cells, channels, link), parameters, readings, start=start, curves=curves)


def _standardisation(axis: Floats, cells: Ints, numbers: Floats) -> tuple[float, float, Floats]:
    """The levels' mean, their SD within cells, and each cell's mean in those terms."""
    numbers = numbers * np.isfinite(axis)
    axis = np.where(np.isfinite(axis), axis, 0)
    centre = np.average(axis, weights=numbers)
    sums, sizes = sums_by(cells, numbers * (axis - centre), numbers)
    middles = sums / np.maximum(sizes, 1)
    within = np.sqrt(np.average((axis - centre - middles[cells]) ** 2, weights=numbers))
    overall = np.sqrt(np.average((axis - centre) ** 2, weights=numbers))
    spread = max(within, overall / 10)  # in some studies each participant has one level
    return float(centre), float(spread), middles / spread


def _rates(model: Model, fixed: dict[str, float], criterion: float | None) -> list[Rate]:
    """The rates that are fitted. The others are held in the model."""
    rates = []
    rooms = (1.0, 1.0) if criterion is None else (criterion, 1 - criterion)
    for name, room in zip((Guess.name, LAPSE), rooms, strict=True):
        term = model.terms[name]
        if name in fixed:
            term.held_at(fixed[name])
        if term.fitted:
            rates.append(Rate(name, min(float(term.upper), _REACH * room)))
    return rates


class _Link:
    """F's argument is slope × (position − threshold), plus the value at which P is the criterion."""

    def __init__(self, model: Model, positions: Floats, rates: list[Rate], plan: Plan) -> None:
        self.positions = positions
        self.rates = rates
        self.curve = plan.curve
        self.offset = model.offset
        self.held = {name: np.array([model.terms[name].start]) for name in (Guess.name, LAPSE)}
        self.crossing = partial(plan.curve.crossing, plan.criterion)
        self.steady = self.crossing(*self.held.values())

    def __call__(self, predictors: Predictors, rows: Ints) -> dict[str, Derivatives]:
        rates = {rate.name: rate.linked(predictors) for rate in self.rates}
        values = self.held | {name: each.value for name, each in rates.items()}
        at_threshold, *in_rates = self.crossing(*values.values()) if rates else self.steady

        slope = np.exp(predictors[_LOG_SLOPE])
        above = slope * (self.positions[rows] - predictors[_THRESHOLD])
        mean = above + at_threshold
        slopes = {_THRESHOLD: -slope, _LOG_SLOPE: above}
        slopes |= {name: own for name, own in zip(values, in_rates, strict=True) if name in rates}
        if _SHIFT in predictors:
            mean += predictors[_SHIFT]
            slopes[_SHIFT] = np.ones(1)
        if self.offset is not None:
            mean += self.offset[rows]
        return {MEAN: Derivatives(mean, slopes, {}), **rates}

    @property
    def asymptotes(self) -> tuple[float, float]:
        """The lowest floor and the highest ceiling that a curve can have."""
        fitted = {rate.name for rate in self.rates}
        guess, lapse = (0.0 if name in fitted else held.item() for name, held in self.held.items())
        return guess, 1 - lapse

    def heights(self, parameters: Floats, *, names: list[str], positions: Floats) -> Floats:
        """A curve for each row of parameters and of positions, where history and controls are zero."""
        own = dict(zip(names, parameters.T[..., None], strict=True))
        guess, lapse = (self.held | {rate.name: rate.linked(own).value for rate in self.rates}).values()
        at_threshold, _, _ = self.crossing(guess, lapse)
        argument = np.exp(own[_LOG_SLOPE]) * (positions - own[_THRESHOLD]) + at_threshold
        return guess + (1 - guess - lapse) * rise(self.curve, argument)


def _readings(axis: Floats, centre: float, spread: float, rates: list[Rate], plan: Plan) -> list[Reading]:
    curve = plan.curve
    tested = axis[np.isfinite(axis)]
    threshold = Quantity(
        "threshold", scale=LOG if curve.log else LINEAR, tested_range=(tested.min(), tested.max())
    )
    readings = [
        Reading(threshold, {_THRESHOLD: spread}, centre),
        Reading(Quantity("slope", scale=LOG), {_LOG_SLOPE: 1}, -np.log(spread)),
    ]
    for rate in rates:
        if rate.name == Guess.name:
            readings.append(rate_reading(rate, "floor" if curve.chance is None else "guess"))
        elif curve.chance is None:
            readings.append(rate_reading(rate, "ceiling", from_top=True))
        else:
            readings.append(rate_reading(rate, LAPSE))
    return readings
