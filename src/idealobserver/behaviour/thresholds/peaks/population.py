"""Peaks for the population model, in terms of their centre and the logarithms of their width and each σ."""

from dataclasses import replace
from typing import Literal

import numpy as np

from idealobserver.behaviour.population.quantities import (
    LOG,
    LOG_SD,
    LOG_SPREAD,
    CellModel,
    Quantity,
    Reading,
    rate_parameter,
    rate_reading,
)
from idealobserver.behaviour.thresholds.curves import Steepness
from idealobserver.behaviour.thresholds.peaks.fitting import NO_PEAK, SIGMAS, WIDTH, PeakModel
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.behaviour.thresholds.turns import turn_of
from idealobserver.core.arrays import Bools, Ints, rows_by, sums_by
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.group_tables import split_table
from idealobserver.core.trials import Trials
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import MEAN, Predictors
from idealobserver.model.lapses import LAPSE, MOST_LAPSE
from idealobserver.model.likelihood import Channel
from idealobserver.model.population.cells import Cells, Rate, binned
from idealobserver.model.population.fitting import Parameter

QUANTITIES = (Quantity("centre"), *(Quantity(name, scale=LOG) for name in (WIDTH, *SIGMAS)))
_LOG_WIDTH = "log width"


def cell_model(trials: Trials, cells: Ints, factors: list[str], lapse: Literal["fit"] | float) -> CellModel:
    """The model of everyone's trials, whose one feature is the level and whose response is 1 or 0."""
    peaked, measured = _peaked_responses(trials, cells, factors)
    levels = trials.features[:, 0]
    middle = (levels.min() + levels.max()) / 2
    half_range = levels.max() - middle
    positions = (levels - middle) / half_range
    first, rows = binned(cells, levels, peaked)
    curve = PeakModel("normal", False, None, lapse)
    model = curve.of_rows(positions[first], peaked[first], Steepness(1), (), 1.0 * np.bincount(rows))
    rates = [Rate(LAPSE, MOST_LAPSE)] if lapse == "fit" else []

    # In positions, the levels span 2. A usual window is half of that, and a usual σ a tenth.
    parameters = [Parameter(MEAN, skewed=True)]
    for name, usual_size in zip((_LOG_WIDTH, *SIGMAS), (1, 0.2, 0.2), strict=True):
        parameters.append(Parameter(name, np.log(usual_size), LOG_SD, spread=LOG_SPREAD, skewed=True))
    parameters += [rate_parameter(rate, common=False) for rate in rates]
    channels = {each.name: Channel(slice(index, index + 1)) for index, each in enumerate(parameters)}

    # Each cell starts at the mean position of its peaked responses, or without any at the middle.
    sums, numbers = sums_by(cells, peaked * positions, 1.0 * peaked)
    start = np.tile([each.mean for each in parameters], (len(sums), 1))
    start[:, 0] = sums / np.maximum(numbers, 1)

    def link(predictors: Predictors, _: Ints) -> dict[str, Derivatives]:
        width = np.exp(predictors[_LOG_WIDTH])
        linked = {rate.name: rate.linked(predictors) for rate in rates}
        return {WIDTH: Derivatives(width, {_LOG_WIDTH: width}, {}), **linked}

    centre = replace(QUANTITIES[0], tested_range=(levels.min(), levels.max()))
    readings = [Reading(centre, {MEAN: half_range}, middle, measured)]
    for quantity, name in zip(QUANTITIES[1:], (_LOG_WIDTH, *SIGMAS), strict=True):
        readings.append(Reading(quantity, {name: 1}, np.log(half_range), measured))
    readings += [rate_reading(rate, LAPSE) for rate in rates]
    return CellModel(Cells(model, cells[first], channels, link), parameters, readings, start=start)


def _peaked_responses(trials: Trials, cells: Ints, factors: list[str]) -> tuple[Bools, Bools]:
    """Which trials have their cell's peaked response, and which cells' conditions show both flanks.

    Keys may have been counterbalanced. A cell that shows no turn of its own goes with its condition.
    """
    turns = [turn_of(Course.of(trials, rows)) for rows in rows_by(cells)]
    signs = np.array([0 if turn is None else 1 - 2 * turn.trough for turn in turns])  # −1 for a trough
    levels, success, *_ = Course.of(trials)
    measured = np.zeros(len(turns), dtype=bool)
    for _, rows in split_table(trials.table, factors):
        own = np.unique(cells[rows])
        pooled = turn_of(Course(levels[rows], success[rows], cells[rows], "frequencies"), expected=True)
        measured[own] = pooled is not None or signs[own].astype(bool).mean() >= 0.5
        trough = signs[own].sum() < 0 if pooled is None else pooled.trough
        signs[own] = np.where(signs[own], signs[own], 1 - 2 * trough)
    if not measured.any():
        raise NotMeasurableError(NO_PEAK, "no condition shows both flanks")
    return success == (signs[cells] > 0), measured
