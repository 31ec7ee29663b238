"""A study's cells, and the population models that are fitted to them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.quantities import CellModel, Derived, Own, Quantity
from idealobserver.behaviour.population.reading import Study, covariate_values
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.group_tables import split_table
from idealobserver.core.labels import encode
from idealobserver.core.serial import plain
from idealobserver.core.trials import Trials
from idealobserver.model.population.design import Design
from idealobserver.model.population.fitting import fit_estimates, fit_population
from idealobserver.model.population.inference import Population
from idealobserver.stats.intervals import Z95

_STEP = 1e-5  # of a numerical derivative, in standardised units


class Fitted(NamedTuple):
    """A population, and the quantities that are read from it.

    Attributes
    ----------
    readout : array, shape (n_quantities, n_parameters)
    offsets : array, shape (n_quantities,)
    measured : bool array, shape (n_quantities, n_cells)
    pooled : bool
        Whether participants' values were uncertain, so that they are partially pooled.
    """

    population: Population
    quantities: list[Quantity]
    readout: Floats
    offsets: Floats
    measured: Bools
    pooled: bool = True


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
        """The model of all the trials, and then one for each quantity that is derived from it."""
        population = fit_population(model.cells, self.design, model.parameters, model.start)
        names = [parameter.name for parameter in model.parameters]
        fixed = {parameter.name for parameter in model.parameters if parameter.fixed}
        readings = [each for each in model.readings if not set(each.weights) <= fixed]
        everyone = np.ones(len(self.keys), dtype=bool)
        if readings:
            yield Fitted(
                population,
                [each.quantity for each in readings],
                np.array([[each.weights.get(name, 0.0) for name in names] for each in readings]),
                np.array([each.offset for each in readings]),
                np.array([everyone if each.measured is None else each.measured for each in readings]),
            )
        if model.derived:
            estimates, errors = zip(
                *(_unpooled(population, each, names) for each in model.derived), strict=True
            )
            yield from self._two_stages(
                [each.quantity for each in model.derived], np.array(estimates), np.array(errors)
            )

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
        yield from self._two_stages(quantities, estimates, np.sqrt(usual[:, None] / sizes))

    def _two_stages(self, quantities: list[Quantity], estimates: Floats, errors: Floats) -> Iterator[Fitted]:
        measured = np.isfinite(estimates)
        populations = fit_estimates(self.design, estimates, errors)
        for population, quantity, known, own in zip(populations, quantities, measured, errors, strict=True):
            yield Fitted(population, [quantity], np.ones((1, 1)), np.zeros(1), known[None], bool(own.any()))


def _unpooled(population: Population, derived: Derived, names: list[str]) -> tuple[Floats, Floats]:
    """What each cell's own trials say of a function of its parameters, with a standard error.

    The function is taken as linear around the cell's pooled parameters, which are finite for everyone.
    """
    means, _ = population.cells(np.eye(len(names)))
    points = means + _STEP * np.eye(len(names) + 1, len(names), k=-1)[:, None]  # (point, cell, parameter)
    values = derived.function(dict(zip(names, np.moveaxis(points, 2, 0), strict=True)))
    pulls, errors = population.pooling((values[1:] - values[0]).T / _STEP)
    return np.where(derived.measured, values[0] - pulls, np.nan), errors
