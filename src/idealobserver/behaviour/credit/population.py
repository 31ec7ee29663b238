"""The weight model for the population, and the own estimates of `credit` that are averaged beside it."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from idealobserver.behaviour.constraints import Constraints
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.evidence import centred_evidence, neutral_values, rarely_shown
from idealobserver.behaviour.population.quantities import (
    CellModel,
    Own,
    Quantity,
    Reading,
    bounded,
    rate_parameter,
    rate_reading,
)
from idealobserver.behaviour.terms import Covariates, independent
from idealobserver.core.arrays import Floats, Ints, rows_by
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import MEAN, Predictors, Probit
from idealobserver.model.lapses import LAPSE, MOST_LAPSE, Lapse
from idealobserver.model.likelihood import Channel
from idealobserver.model.observer_model import Model
from idealobserver.model.population.cells import Cells, Rate
from idealobserver.model.population.fitting import Parameter
from idealobserver.model.terms import Bias, Features, Term
from idealobserver.model.variances import DELTA, TIED, CountVariance, Variance
from idealobserver.stats.design import varies

_WEIGHT = Quantity("weight", has_null=True, parameter="{}")
# The SD of the prior on δ. Beyond about twice this, some trials would be certain and the rest guesses.
_DELTA_SD = 1.0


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
                yield Own.of(quantity, table, quantity.name, features=table["feature"])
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
    trials: Trials, cells: Ints, *, model: WeightModel, constraints: Constraints, centred: bool
) -> CellModel:
    """That of a ``model`` with one variance. With ``centred``, samples are measured from their midpoint."""
    if trials.shown is not None:  # as in each cell's own fit
        kept = np.ones(len(trials), dtype=bool)
        for rows in rows_by(cells):
            kept[rows] = ~rarely_shown(trials.shown[rows])
        trials = trials.take(kept)
        cells = cells[kept]
    observer, to_features = _observer(trials, model, constraints, centred=centred)
    channels = dict(observer.channels)
    to_user = observer.unscaling()
    if Bias.name in constraints.names:  # it is fixed or shared where the features are zero, not at their mean
        scaling = np.diag(to_user.diagonal())
        mean = channels[MEAN]
        assert mean.design is not None
        channels[MEAN] = Channel(
            mean.block, np.linalg.solve(to_user, scaling)[mean.block, mean.block].T @ mean.design
        )
        to_user = scaling

    parameters = []
    rate = Rate(LAPSE, MOST_LAPSE)
    for term in observer.terms.values():
        if term.name == LAPSE:
            channel = channels.pop(LAPSE)
            if term.fitted:
                channels[rate.channel] = channel
                parameters.append(rate_parameter(rate, common=LAPSE in constraints.common))
            continue
        for own in term.parameters:
            index = len(parameters)
            name = own if isinstance(term, Features) else term.name
            parameter = Parameter(str(index), common=name in constraints.common)
            if term.name == DELTA:
                parameter = parameter._replace(sd=_DELTA_SD)
            value = constraints.fixed.get(name, model.delta if term.name == DELTA else None)
            if value is not None:
                parameter = parameter._replace(mean=value / to_user[index, index], fixed=True)
            parameters.append(parameter)

    def reading(quantity: Quantity, row: Floats) -> Reading:
        return Reading(quantity, {str(index): row[index] for index in np.flatnonzero(row)})

    def link(predictors: Predictors, _: Ints) -> dict[str, Derivatives]:
        return {LAPSE: rate.linked(predictors)} if rate.channel in predictors else {}

    weights = to_features @ to_user[observer.block(Features.name)]
    readings = [reading(_WEIGHT.of(name), row) for name, row in zip(trials.names, weights, strict=True)]
    for term in observer.terms.values():
        if not isinstance(term, Features | Covariates | Lapse):
            for name, row in zip(term.parameters, to_user[observer.block(term.name)], strict=True):
                readings.append(reading(Quantity(name, has_null=True), row))
    if rate.channel in channels:
        readings.append(rate_reading(rate, LAPSE))
    return CellModel(Cells(observer, cells, channels, link), parameters, readings)


def _observer(
    trials: Trials, model: WeightModel, constraints: Constraints, *, centred: bool
) -> tuple[Model, Floats]:
    """The fullest model of all the trials, and the matrix from its weights to all the features'."""
    evidence = centred_evidence(trials, neutral_values(trials) if centred else None)
    to_features = np.ones((len(trials.names), 1)) if model.shared else np.eye(len(trials.names))
    if model.shared:
        evidence = evidence @ to_features
    kept = varies(evidence) if model.bias else np.asarray(evidence.any(axis=0))
    positive = trials.coded("response").means(model.positive)
    if not kept.any() or not varies(1.0 * positive):
        raise NotMeasurableError("constant features" if varies(1.0 * positive) else "one response only")
    to_features = to_features[:, kept]
    features = Features(evidence[:, kept], None if model.shared else np.array(trials.names)[kept].tolist())

    terms: list[Term] = [features]
    for term in model.terms(trials):
        if term.under not in (None, model.variance):
            continue
        if term.optional:
            columns = np.hstack([each.columns for each in [*terms, term] if each.columns is not None])
            if not independent(columns)[-term.size :].all():
                continue
        terms.append(term)
    if model.variance == "count" and trials.count is not None:
        terms.append(CountVariance(np.log(trials.count), pivot=0.0))
    elif model.variance in TIED and trials.versus is not None:
        terms.append(TIED[model.variance]((trials.features + trials.versus) @ to_features))
    lapse = constraints.fixed.get(LAPSE, model.lapse)
    if lapse != 0:
        terms.append(Lapse("fit" if isinstance(lapse, str) else lapse))
    return Model(Probit(positive), terms), to_features
