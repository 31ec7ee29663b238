"""The weight model for the population, and the own estimates of `credit` that are averaged beside it."""

from collections.abc import Iterator, Mapping
from copy import copy
from functools import partial

import numpy as np
import pandas as pd

from idealobserver.behaviour.constraints import Constraints
from idealobserver.behaviour.credit.fitting import stands_apart, variance_term, weighed
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.evidence import neutral_values, rarely_shown
from idealobserver.behaviour.population.quantities import (
    LOG,
    LOG_SD,
    CellModel,
    Derived,
    Own,
    Quantity,
    Reading,
    bounded,
    feature_names,
    rate_parameter,
    rate_reading,
)
from idealobserver.behaviour.responses.angles import Directions
from idealobserver.behaviour.responses.types import Weighed
from idealobserver.behaviour.terms import Covariates
from idealobserver.core.arrays import Floats, Ints, rows_by, sums_by
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import MEAN, Predictors
from idealobserver.model.fitting import check_enough_trials
from idealobserver.model.lapses import LAPSE, Lapse
from idealobserver.model.likelihood import Channel
from idealobserver.model.observer_model import Model
from idealobserver.model.population.cells import Cells, Rate
from idealobserver.model.population.fitting import Parameter
from idealobserver.model.responses.angles import LOG_KAPPA
from idealobserver.model.responses.measurements import LOG_SIGMA
from idealobserver.model.terms import Bias, Features
from idealobserver.model.variances import DELTA, Variance
from idealobserver.stats.design import varies

_WEIGHT = Quantity("weight", has_null=True, parameter="{}")
# The SD of the prior on δ. Beyond about twice this, some trials would be certain and the rest guesses.
_DELTA_SD = 1.0
# Cells' means plainly differ if their SD is this share of that within cells, beyond twice what chance gives.
_PEDESTAL = 0.3
_BY_CHANCE = 2
_SPREADS = {LOG_SIGMA: "sigma", LOG_KAPPA: "kappa"}


def own_estimates(tables: Mapping[str, pd.DataFrame]) -> Iterator[Own]:
    """What `credit` and `information` average over their groups' own fits."""
    if "weights" in tables:
        table = tables["weights"]
        unit = bounded(-1, 1)
        for quantity in (
            _WEIGHT,
            Quantity("relative", scale=unit),
            Quantity("ideal_relative", scale=unit, compared=False),
        ):
            if quantity.name in table:
                yield Own.of(quantity, table, quantity.name, features=feature_names(table))
        fits = tables["fit"]
        for name in fits.columns.intersection(["sigma", "kappa"]):
            yield Own.of(Quantity(name, scale=LOG), fits[fits["chosen"]], name)
    for target, table in tables["information"].groupby("target", sort=False):
        quantity = Quantity(f"information_{target}", scale=bounded(0), compared=target != "state")
        yield Own.of(quantity, table, "information_nats", features=table["feature"], exact=True)
    if "efficiency" in tables:
        for measure, table in tables["efficiency"].groupby("measure", sort=False):
            scale = bounded(0, 1 if measure == "weights" else np.inf)
            yield Own.of(Quantity(f"efficiency_{measure}", scale=scale), table, "efficiency")


def one_variance(model: WeightModel, trials: Trials, fits: pd.DataFrame) -> Variance:
    """The variance model that serves everyone, given the table of their own fits.

    Few trials each seldom show that the noise grows with the count, and to ignore that biases every weight.
    So `count` is taken wherever it applies, unless most own fits chose `tied`.
    """
    variances = model.variances(trials)
    chosen = fits.loc[fits["chosen"] & (fits["status"] == OK), "variance"]
    if "tied" in variances and (chosen == "tied").mean() > 0.5:
        return "tied"
    return "count" if "count" in variances else variances[0]


def cell_model(
    trials: Trials,
    cells: Ints,
    *,
    model: WeightModel,
    constraints: Constraints,
    centred: bool,
    jobs: Jobs = 1,
) -> CellModel:
    """The model of everyone's trials, for a ``model`` with one form of variance.

    With ``centred``, samples are measured from their midpoint.
    """
    if trials.shown is not None:  # as in each cell's own fit
        kept = np.ones(len(trials), dtype=bool)
        for rows in rows_by(cells):
            kept[rows] = ~rarely_shown(trials.shown[rows])
        trials = trials.take(kept)
        cells = cells[kept]
    pedestals = np.zeros((cells.max() + 1, len(trials.names)))
    if model.bias and Bias.name not in constraints.names and not isinstance(model.responses, Directions):
        pedestals = _pedestals(trials.evidence, cells)
    observer, to_rows = _observer(trials, model, constraints, pedestals[cells], centred=centred)
    channels = dict(observer.channels)
    to_user = observer.unscaling()
    if Bias.name in constraints.names:  # it is fixed or shared where the features are zero, not at their mean
        scaling = np.diag(to_user.diagonal())
        block, design = channels[MEAN]
        uncentring = np.linalg.solve(to_user, scaling)[block][:, block]
        channels[MEAN] = Channel(block, uncentring.T @ np.asarray(design))
        to_user = scaling

    link = _Link(observer, channels)
    start = observer.fresh_start()
    parameters = []
    readings = []
    for term in observer.terms.values():
        for index, own in enumerate(term.parameters, observer.index(term.name)):
            name = own if isinstance(term, Features) else term.name
            parameter = Parameter(str(index), common=name in constraints.common)
            if name in constraints.fixed:
                start[index] = constraints.fixed[name] / to_user[index, index]
            if name in constraints.fixed or not observer.free[index]:
                parameter = parameter._replace(mean=start[index], fixed=True)
            elif isinstance(term, Lapse):
                parameter = rate_parameter(link.rate, common=parameter.common)
                start[index] = parameter.mean
                readings.append(rate_reading(link.rate, LAPSE))
            elif term.is_positive:
                start[index] = np.log(start[index])
                parameter = parameter._replace(mean=start[index], sd=LOG_SD)
            elif term.name == DELTA:
                parameter = parameter._replace(sd=_DELTA_SD)
            elif term.name == Bias.name and observer.family.has_outliers:  # a scale's zero may lie anywhere
                parameter = parameter._replace(mean=start[index])
            parameters.append(parameter)
            if term.tabled and not isinstance(term, Features | Covariates | Lapse):
                readings.append(_reading(Quantity(own, has_null=True), to_user[index]))
            elif term.name in _SPREADS:
                offset = np.log(observer.family.unit) if term.name == LOG_SIGMA else 0.0  # κ has no unit
                readings.append(Reading(Quantity(_SPREADS[term.name], scale=LOG), {str(index): 1}, offset))

    names = feature_names(pd.DataFrame(model.responses.rows(trials)))
    weights = to_rows @ to_user[observer.block(Features.name)]
    readings = [
        *(_reading(_WEIGHT.of(name), row) for name, row in zip(names, weights, strict=True)),
        *readings,
    ]
    derived = []
    if pedestals.any():
        biases = [each for each in readings if each.quantity.name.startswith(Bias.name)]
        readings = [each for each in readings if all(each is not bias for bias in biases)]
        if model.responses.has_free_weights:
            at_zero = to_user[observer.index(Bias.name)] - pedestals @ weights  # (cell, parameter)
            everyone = np.ones(len(at_zero), dtype=bool)
            derived = [Derived(biases[0].quantity, partial(_weighted_sum, at_zero), everyone)]
    return CellModel(
        Cells(observer, cells, link.channels, link, jobs),
        parameters,
        readings,
        derived,
        start=np.tile(start, (cells.max() + 1, 1)),
    )


def _pedestals(evidence: Floats, cells: Ints) -> Floats:
    """Each cell's mean of the features whose means plainly differ between cells, and zero for the others.

    Where each person is tested around a level of their own, their bias at any one level would have to follow
    their weight exactly, which no estimate of Σ allows for.
    """
    sizes = np.bincount(cells)[:, None]
    means = np.transpose(sums_by(cells, *evidence.T)) / sizes
    within = ((evidence - means[cells]) ** 2).mean(axis=0)
    beyond_chance = means.var(axis=0) - _BY_CHANCE * within * np.mean(1 / sizes)
    pedestals: Floats = means * ((beyond_chance > _PEDESTAL**2 * within) & varies(evidence - means[cells]))
    return pedestals


def _weighted_sum(weights: Floats, parameters: Mapping[str, Floats]) -> Floats:
    total: Floats = (np.stack(list(parameters.values()), axis=-1) * weights).sum(axis=-1)
    return total


def _reading(quantity: Quantity, row: Floats) -> Reading:
    return Reading(quantity, {str(index): row[index] for index in np.flatnonzero(row)})


class _Link:
    """The cells' ``channels`` hold a lapse rate as its logit, and positive parameters as logarithms."""

    def __init__(self, observer: Model, channels: dict[str, Channel]) -> None:
        self.rate = Rate(LAPSE, observer.family.most_lapse)
        self.channels = dict(channels)
        self._designs: dict[str, dict[str, Floats]] = {}
        for term in observer.terms.values():
            if isinstance(term, Lapse) and term.fitted:
                self.channels[self.rate.channel] = self.channels.pop(LAPSE)
            elif term.is_positive:
                logs = {
                    f"log {own}": Channel(slice(index, index + 1))
                    for index, own in enumerate(term.parameters, observer.index(term.name))
                }
                self.channels |= logs
                for name in term.branches:
                    design = np.asarray(self.channels.pop(name).design)
                    self._designs[name] = dict(zip(logs, design, strict=True))

    def __call__(self, predictors: Predictors, rows: Ints) -> dict[str, Derivatives]:
        """The observer model's channels, from the logit and the logarithms."""
        linked = {LAPSE: self.rate.linked(predictors)} if self.rate.channel in predictors else {}
        for name, columns in self._designs.items():
            parts = {log: np.exp(predictors[log]) * column[rows] for log, column in columns.items()}
            linked[name] = Derivatives(np.sum(list(parts.values()), axis=0), parts, {})
        return linked


def _observer(
    trials: Trials, model: WeightModel, constraints: Constraints, pedestals: Floats, *, centred: bool
) -> Weighed:
    """The fullest model of all the trials, less each one's ``pedestals``."""
    check_enough_trials(model.responses.values(trials), 0)
    terms = [term for term in model.terms(trials) if term.under in (None, model.variance)]
    required = [term for term in terms if not term.optional]
    lowered = copy(trials)
    lowered.features = trials.features - pedestals
    observer, to_rows = weighed(lowered, model, required, neutral_values(trials) if centred else None)
    for term in terms:
        if term.optional and stands_apart(observer, term):
            observer = observer.with_terms(term)
    if (variance := variance_term(model.variance, trials, model, to_rows, pivot=0.0)) is not None:
        observer = observer.with_terms(variance)
    lapse = constraints.fixed.get(LAPSE, model.lapse)
    if lapse != 0:
        observer = observer.with_terms(Lapse("fit" if isinstance(lapse, str) else lapse))
    return Weighed(observer, to_rows)
