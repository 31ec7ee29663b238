"""A study's cells, and the population models that are fitted to them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.quantities import CellModel, Function, Own, Quantity
from idealobserver.behaviour.population.reading import Study, covariate_values
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.group_tables import split_table
from idealobserver.core.labels import encode
from idealobserver.core.serial import plain
from idealobserver.core.trials import Trials
from idealobserver.model.population.design import Design
from idealobserver.model.population.fitting import fit_estimates, fit_population
from idealobserver.model.population.inference import Population, Readout
from idealobserver.stats.intervals import Z95

_STEP = 1e-5  # of a numerical derivative, in standardised units


class Fitted(NamedTuple):
    """A population, and the quantities that are read from it.

    Attributes
    ----------
    measured : bool array, shape (n_quantities, n_cells)
    pooled : bool
        Whether participants' values were uncertain, so that they are partially pooled.
    curves : array, optional
        From `CellModel.curves`.
    """

    population: Population
    quantities: list[Quantity]
    readout: Readout
    measured: Bools
    pooled: bool = True
    curves: Floats | None = None


class Cohort:
    """The cells of trials that have a label in every one of the study's columns.

    Attributes
    ----------
    keys : list of tuple
        Each cell's labels.
    cells : int array, shape (n_trials,)
    labels : list of list
        Each factor's, in sort order.
    """

    def __init__(self, trials: Trials, study: Study) -> None:
        self.study = study
        self.cells: Ints = np.zeros(len(trials), dtype=np.intp)
        self.keys = []
        for number, (key, rows) in enumerate(split_table(trials.table, study.by)):
            self.cells[rows] = number
            self.keys.append(tuple(map(plain, key)))
        people, *factors = (encode(np.array(column, dtype=object)) for column in zip(*self.keys, strict=True))
        self.labels = [factor.labels for factor in factors]
        levels = np.array([factor.codes for factor in factors], dtype=np.intp).reshape(-1, len(self.keys)).T

        first_trials = np.unique(people.codes[self.cells], return_index=True)[1]
        names = trials.table[study.by[0]].iloc[first_trials]
        covariates = [covariate_values(trials, study.by[0], name).loc[names] for name in study.covariates]
        self.design = Design(people.codes, levels, np.transpose(covariates) if covariates else None)

    def of_trials(self, model: CellModel) -> Iterator[Fitted]:
        """The model of all the trials, with its linear readings and then with the others."""
        population = fit_population(model.cells, self.design, model.parameters, model.start)
        names = [parameter.name for parameter in model.parameters]
        fixed = {parameter.name for parameter in model.parameters if parameter.fixed}
        readings = [each for each in model.readings if not set(each.weights) <= fixed]
        everyone = np.ones(len(self.keys), dtype=bool)
        if readings:
            weights = np.array([[each.weights.get(name, 0.0) for name in names] for each in readings])
            readout = Readout.linear(self.design, weights, np.array([each.offset for each in readings]))
            measured = np.array([everyone if each.measured is None else each.measured for each in readings])
            curves = model.curves(population) if model.curves and self.study.participant else None
            distinct = _distinct([each.quantity for each in readings])
            yield Fitted(population, distinct, readout, measured, curves=curves)
        if model.derived:
            quantities, functions, known = zip(*model.derived, strict=True)
            readout = _linearised(population, functions, names)
            yield Fitted(population, list(quantities), readout, np.array(known))

    def of_own_fits(self, columns: Sequence[Own], by: list[str]) -> Iterator[Fitted]:
        """A model for each feature of each column, in tables whose group columns are ``by``."""
        index = {key: number for number, key in enumerate(self.keys)}
        sizes = np.bincount(self.cells)
        quantities: list[Quantity] = []
        numbers = []
        for own in columns:
            cells = np.full(len(own.table), len(index))  # a last cell takes those that have no trials
            for key, rows in split_table(own.table, by):
                cells[rows] = index.get(key, len(index))
            codes, features = pd.factorize(own.features)
            found = np.full((3, len(features), len(index) + 1), np.nan)
            found[:, codes, cells] = own.numbers
            numbers.append(found[..., :-1])
            quantities += [own.quantity.of(str(feature)) for feature in features]
        if not quantities:
            return
        estimates, low, high = np.concatenate(numbers, axis=1)

        # An estimate and its own error tend to rise together, and weighing by that would bias the mean.
        with np.errstate(invalid="ignore"):
            per_trial = ((high - low) / (2 * Z95)) ** 2 * sizes
        known = np.isfinite(per_trial)
        usual = np.sum(per_trial, axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
        errors = np.sqrt(usual[:, None] / sizes)
        readout = Readout.linear(self.design, np.ones((1, 1)), np.zeros(1))
        for row, population in enumerate(fit_estimates(self.design, estimates, errors)):
            measured = np.isfinite(estimates[[row]])
            yield Fitted(population, [quantities[row]], readout, measured, pooled=bool(usual[row]))


def _distinct(quantities: list[Quantity]) -> list[Quantity]:
    """A feature that has the name of a parameter is called as in ``weight_bias``."""
    labels = Counter(each.label for each in quantities)
    return [replace(each, parameter="") if labels[each.label] > 1 else each for each in quantities]


def _linearised(population: Population, functions: Sequence[Function], names: list[str]) -> Readout:
    """Functions of a cell's parameters as their mean tangent in each condition, and what that leaves.

    A condition's mean is then that of its participants' own values, and not the value at their mean.
    """
    means, covariances = population.posteriors()
    variances, axes = np.linalg.eigh(covariances)
    # Gauss and Hermite's three-point rule has its outer points at ±√3 SDs, each with a weight of 1/6.
    scaled_axes = axes * np.sqrt(3 * np.maximum(variances, 0))[:, None]
    reaches = np.moveaxis(scaled_axes, 2, 0)  # (axis, cell, parameter)

    def values(points: Floats) -> Floats:
        parameters = dict(zip(names, np.moveaxis(points, -1, 0), strict=True))
        return np.stack([function(parameters) for function in functions], axis=-1)

    central = values(means)
    stepped = values(means + _STEP * np.eye(len(names))[:, None])
    slopes = (stepped - central) / _STEP  # (parameter, cell, reading)
    # That rule, along each axis of the posterior.
    expected = central + (values(means + reaches) + values(means - reaches) - 2 * central).sum(axis=0) / 6

    condition = population.design.condition
    averaging = np.eye(condition.max() + 1)[:, condition] / np.bincount(condition)[:, None]
    weights = np.moveaxis(averaging @ slopes, 0, 2)
    left = expected - (weights[condition] @ means[..., None])[..., 0]
    offsets = averaging @ left
    return Readout(weights, offsets, left - offsets[condition])
