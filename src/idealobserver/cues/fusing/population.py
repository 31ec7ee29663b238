"""Fusion for the population model: each cue's σ alone, and how far fusion departs from the prediction.

The departures are parameters themselves, since a prediction from the mean σs is not the mean prediction.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from idealobserver.behaviour.constraints import Constraints
from idealobserver.behaviour.covariates import covariate_terms
from idealobserver.behaviour.population.quantities import (
    LOG,
    LOG_SD,
    CellModel,
    Derived,
    Own,
    Quantity,
    Reading,
    rate_parameter,
    rate_reading,
)
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.trials import Trials
from idealobserver.cues.fusing.conditions import NO_SENSITIVITY, ResponseModel
from idealobserver.cues.fusing.group_fit import conflict_sizes, responses_fall
from idealobserver.cues.fusing.joint_model import Cues
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import MEAN, PRECISION, Continuous, Predictors, Probit
from idealobserver.model.lapses import LAPSE, MOST_LAPSE, Lapse
from idealobserver.model.likelihood import Channel
from idealobserver.model.observer_model import Model
from idealobserver.model.population.cells import Cells, Rate
from idealobserver.model.population.fitting import Parameter
from idealobserver.model.terms import Bias

# The cells' channels, beside each cue's log σ.
_RATIO = "log ratio"
_DIFFERENCE = "difference"
_GAIN = "log gain"
_RATE = Rate(LAPSE, MOST_LAPSE)
_QUANTITIES = {
    "sigma": Quantity("sigma", scale=LOG),
    "predicted_weight": Quantity("predicted_weight"),
    "observed_weight": Quantity("observed_weight"),
    "weight_difference": Quantity("weight_difference", has_null=True),
    "predicted_sigma": Quantity("predicted_sigma", scale=LOG),
    "combined_sigma": Quantity("combined_sigma", scale=LOG),
    "sigma_difference": Quantity("sigma_difference", has_null=True),
    "sigma_ratio": Quantity("sigma_ratio", scale=LOG, has_null=True),
}


def own_estimates(fusion: pd.DataFrame) -> Iterator[Own]:
    """The same quantities from each group's own fit, for where the population has no fit of its own."""
    several = fusion["combination"].nunique() > 1
    for name, quantity in _QUANTITIES.items():
        features = fusion["cue"]
        if "weight" in name and several:
            features = features + " in " + fusion["combination"]
        elif name != "sigma" and "weight" not in name:
            features = fusion["combination"]
            quantity = _of_combination(name, "", several=several)
        yield Own.of(quantity, fusion, name, features=features)


def _of_combination(name: str, combination: str, *, several: bool) -> Quantity:
    return replace(_QUANTITIES[name], feature=combination, parameter="" if several else name)


def cell_model(
    trials: Trials,
    cells: Ints,
    *,
    combinations: Sequence[Cues],
    model: ResponseModel,
    max_conflict: float,
    constraints: Constraints,
    factors: Sequence[str],
) -> CellModel:
    """That of trials as `GroupFit` takes them. The levels of ``factors`` may share single-cue trials."""
    n_cells = cells.max() + 1
    responses = np.array(trials.response)
    if model.continuous and not (model.unit_gain or model.from_zero):
        responses -= responses.mean()
    signs = np.ones(len(trials))
    for rows in np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1]):
        if not model.unit_gain and responses_fall(trials.take(rows)):
            signs[rows] = -1
    # A cell keeps its place even if all its trials are beyond the greatest conflict.
    assert trials.context is not None and trials.shown is not None
    times = trials.context.times
    counts = (conflict_sizes(trials) <= max_conflict) / np.bincount(times)[times]  # shared trials count once

    sets = [*((cue,) for cue in range(len(trials.names))), *combinations]
    in_set = np.array(
        [(trials.shown == np.isin(range(len(trials.names)), cues)).all(axis=1) for cues in sets]
    )
    has_trials = np.array([np.bincount(cells, own * counts, n_cells) > 0 for own in in_set])
    link = _Link(trials, signs * responses, counts, model)

    blocks: dict[str, list[tuple[Parameter, Floats | None]]] = {
        _log_sigma(cue): [(Parameter(_log_sigma(cue), sd=LOG_SD), None)] for cue in range(len(trials.names))
    }
    combined = list(zip(combinations, in_set[len(trials.names) :], strict=True))
    blocks[_RATIO] = [(Parameter(f"{_RATIO} {cues}", sd=LOG_SD), 1.0 * rows) for cues, rows in combined]
    blocks[_DIFFERENCE] = [
        (Parameter(f"{_DIFFERENCE} {cue} {cues}"), rows * (link.values[cue] - link.values[cues[-1]]))
        for cues, rows in combined
        for cue in cues[:-1]
    ]
    bias = Parameter("", common=Bias.name in constraints.common)
    # That of a continuous response is given in units of its noise, and is here in its own: only zero is
    # alike.
    if Bias.name in constraints.fixed and not (model.continuous and constraints.fixed[Bias.name]):
        bias = Parameter("", constraints.fixed[Bias.name], fixed=True)
    blocks[Bias.name] = [
        (bias._replace(name=f"bias {cues}"), 1.0 * rows) for cues, rows in zip(sets, in_set, strict=True)
    ]
    for term in covariate_terms(trials):
        assert term.columns is not None
        turned = signs if term.name == "history" else 1
        for name, column in zip(term.parameters, term.columns.T, strict=True):
            blocks[Bias.name].append(
                (Parameter(f"{term.name} {name}"), turned * (column - column.mean()) / column.std())
            )
    if model.continuous and not model.unit_gain:
        blocks[_GAIN] = [
            (Parameter(f"{_GAIN} {cues}", sd=LOG_SD), 1.0 * rows)
            for cues, rows in zip(sets, in_set, strict=True)
        ]
    if model.lapse == "fit":
        blocks[_RATE.channel] = [(rate_parameter(_RATE, common=LAPSE in constraints.common), None)]

    parameters: list[Parameter] = []
    channels = {}
    for name, block in blocks.items():
        own, columns = zip(*block, strict=True)
        design = None if columns[0] is None else np.array(columns)
        channels[name] = Channel(slice(len(parameters), len(parameters) + len(own)), design)
        parameters += own
    family = Continuous(link.responses) if model.continuous else Probit(link.responses > 0)
    observer = Model(family, [Bias(), *([Lapse(model.lapse)] if model.lapse else [])], frequencies=counts)
    start = np.tile([each.mean for each in parameters], (n_cells, 1))

    readings = [
        Reading(
            replace(_QUANTITIES["sigma"], feature=name, alike=_sharing(trials, in_set[cue], factors)),
            {_log_sigma(cue): 1},
            np.log(link.spread),
            has_trials[cue],
        )
        for cue, name in enumerate(trials.names)
    ]
    derived: list[Derived] = []
    for cues, together in zip(combinations, has_trials[len(trials.names) :], strict=True):
        combination = _Combination(cues, trials.names, link.spread, several=len(combinations) > 1)
        alone = has_trials[list(cues)].all(axis=0)
        readings += combination.readings(together & alone)
        conflicts = np.array(
            [
                np.ptp((link.values[cue] - link.values[cues[-1]])[in_set[sets.index(cues)]])
                if together.any()
                else 0
                for cue in cues[:-1]
            ]
        )
        derived += combination.derived(alone, together, in_conflict=bool(conflicts.all()))
    if model.lapse == "fit":
        readings.append(rate_reading(_RATE, LAPSE))
    return CellModel(Cells(observer, cells, channels, link), parameters, start, readings, derived)


def _sharing(trials: Trials, rows: Bools, factors: Sequence[str]) -> tuple[str, ...]:
    """The factors in whose levels most of these trials are repeated."""
    assert trials.context is not None
    copies = trials.table[rows].groupby(trials.context.times[rows])
    return tuple(name for name in factors if (copies[name].nunique() > 1).mean() > 0.5)


def _log_sigma(cue: int) -> str:
    return f"log sigma {cue}"


class _Link:
    """The decision variable is (Σ wⱼxⱼ)/σ plus the bias, where w and σ depart from the optimal ones.

    A continuous response is the gain times Σ wⱼxⱼ, plus the bias, with noise of the gain times σ.

    Attributes
    ----------
    values : array, shape (n_cues, n_trials)
        In units of their ``spread``, and about their mean unless the bias is that at zero.
    responses : array, shape (n_trials,)
        Continuous ones in units that make their gain about 1.
    """

    def __init__(self, trials: Trials, responses: Floats, counts: Floats, model: ResponseModel) -> None:
        assert trials.shown is not None
        self.continuous = model.continuous
        self.shown = np.ascontiguousarray(1.0 * trials.shown.T)
        levels = trials.features.sum(axis=1) / trials.shown.sum(axis=1)
        centre = 0.0 if model.from_zero else levels.mean()
        self.responses = responses
        self.spread = levels.std()
        if model.unit_gain:
            self.spread = (responses - levels).std()
            self.responses = (responses - centre) / self.spread
        elif model.continuous:
            gain = np.cov(levels, responses)[0, 1] / levels.var()
            self.responses = responses / (gain * self.spread)
        if not self.spread > 0:
            raise NotMeasurableError(NO_SENSITIVITY.cause, NO_SENSITIVITY.detail)
        self.values = self.shown * (trials.features.T - centre) / self.spread

    def __call__(self, predictors: Predictors, rows: Ints) -> dict[str, Derivatives]:
        names = [_log_sigma(cue) for cue in range(len(self.values))]
        values = self.values[:, rows]
        reliabilities = [
            np.exp(-2 * predictors[name]) * shown
            for name, shown in zip(names, self.shown[:, rows], strict=True)
        ]
        total = sum(reliabilities)
        weights = [each / total for each in reliabilities]
        optimal = sum(weight * value for weight, value in zip(weights, values, strict=True))
        slope = np.sqrt(total) * np.exp(-predictors[_RATIO])

        mean = slope * (optimal + predictors[_DIFFERENCE])
        in_mean = {_RATIO: -mean, _DIFFERENCE: slope, Bias.name: np.ones(1)}
        for name, weight, value in zip(names, weights, values, strict=True):
            in_mean[name] = -weight * (mean + 2 * slope * (value - optimal))
        linked = {LAPSE: _RATE.linked(predictors)} if _RATE.channel in predictors else {}
        if not self.continuous:
            return {MEAN: Derivatives(mean + predictors[Bias.name], in_mean, {}), **linked}

        precision = slope * np.exp(-predictors[_GAIN]) if _GAIN in predictors else slope
        in_precision = {name: -weight * precision for name, weight in zip(names, weights, strict=True)}
        in_precision |= {name: -precision for name in (_RATIO, _GAIN) if name in predictors}
        for name, own in in_precision.items():
            in_mean[name] = in_mean.get(name, 0) + own * predictors[Bias.name]
        in_mean[Bias.name] = precision
        mean += precision * predictors[Bias.name]
        return {
            MEAN: Derivatives(mean, in_mean, {}),
            PRECISION: Derivatives(precision, in_precision, {}),
            **linked,
        }


class _Combination:
    """The quantities of one set of cues that were shown together."""

    def __init__(self, cues: Cues, names: Sequence[str], spread: float, *, several: bool) -> None:
        self.cues = cues
        self.spread = spread
        self.ratio = f"{_RATIO} {cues}"
        name = " + ".join(names[cue] for cue in cues)
        self.features = [f"{names[cue]} in {name}" if several else names[cue] for cue in cues]
        self.whole = partial(_of_combination, combination=name, several=several)
        free = [f"{_DIFFERENCE} {cue} {cues}" for cue in cues[:-1]]
        self.differences = [*({own: 1.0} for own in free), dict.fromkeys(free, -1.0)]  # they sum to zero

    def readings(self, measured: Bools) -> Iterator[Reading]:
        for feature, weights in zip(self.features, self.differences, strict=True):
            yield Reading(_QUANTITIES["weight_difference"].of(feature), weights, measured=measured)
        yield Reading(self.whole("sigma_ratio"), {self.ratio: 1}, measured=measured)

    def derived(self, alone: Bools, together: Bools, *, in_conflict: bool) -> Iterator[Derived]:
        for index, feature in enumerate(self.features):
            yield Derived(
                _QUANTITIES["predicted_weight"].of(feature), partial(self._predicted_weight, index), alone
            )
        for index, feature in enumerate(self.features):
            yield Derived(
                _QUANTITIES["observed_weight"].of(feature),
                partial(self._observed_weight, index),
                together & in_conflict,
            )
        yield Derived(self.whole("predicted_sigma"), self._log_predicted, alone)
        yield Derived(
            self.whole("combined_sigma"), lambda own: self._log_predicted(own) + own[self.ratio], together
        )
        yield Derived(
            self.whole("sigma_difference"),
            lambda own: np.exp(self._log_predicted(own)) * np.expm1(own[self.ratio]),
            together & alone,
        )

    def _reliabilities(self, own: Mapping[str, Floats]) -> Floats:
        return np.exp([-2 * own[_log_sigma(cue)] for cue in self.cues])

    def _log_predicted(self, own: Mapping[str, Floats]) -> Floats:
        log_sigma: Floats = np.log(self.spread) - np.log(self._reliabilities(own).sum(axis=0)) / 2
        return log_sigma

    def _predicted_weight(self, index: int, own: Mapping[str, Floats]) -> Floats:
        reliabilities = self._reliabilities(own)
        weight: Floats = reliabilities[index] / reliabilities.sum(axis=0)
        return weight

    def _observed_weight(self, index: int, own: Mapping[str, Floats]) -> Floats:
        difference = sum(sign * own[name] for name, sign in self.differences[index].items())
        return self._predicted_weight(index, own) + difference
