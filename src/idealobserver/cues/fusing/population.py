"""Fusion for the population model: each cue's σ alone, and how far fusion departs from the prediction.

The departures are parameters themselves, since a prediction from the mean σs is not the mean prediction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from idealobserver.behaviour.constraints import Constraints
from idealobserver.behaviour.covariates import covariate_terms
from idealobserver.behaviour.population.quantities import (
    LOG_SD,
    LOG_SPREAD,
    CellModel,
    Derived,
    Reading,
    rate_parameter,
    rate_reading,
)
from idealobserver.behaviour.terms import History
from idealobserver.core.arrays import Bools, Floats, Ints, rows_by, sums_by
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.trials import Trials
from idealobserver.cues.fusing.conditions import NEGLIGIBLE, NO_SENSITIVITY
from idealobserver.cues.fusing.cue_sets import Cues, rows_of_sets
from idealobserver.cues.fusing.families import PRECISION, Rated
from idealobserver.cues.fusing.group_fit import conflict_sizes, responses_fall
from idealobserver.cues.fusing.quantities import DIFFERENCE, RATIO, SIGMA, Combination, log_sigma
from idealobserver.cues.fusing.responses import ResponseModel, levels_of, unwrapped, winsorised
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import MEAN, Predictors
from idealobserver.model.lapses import LAPSE, Lapse
from idealobserver.model.likelihood import Channel
from idealobserver.model.observer_model import Model
from idealobserver.model.population.cells import Cells, Rate, binned
from idealobserver.model.population.fitting import Parameter
from idealobserver.model.responses.ratings import Criteria
from idealobserver.model.terms import Bias

_GAIN = "log gain"
# Responses follow the cues if their correlations, pooled over all cells, have a p-value below this.
_FOLLOWED_P = 0.01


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
    """The population's model of trials that are coded as for `GroupFit`.

    The levels of ``factors`` may share single-cue trials.
    """
    assert trials.context is not None and trials.shown is not None
    times = trials.context.times
    n_copies = np.bincount(times)[times]  # a trial that conditions share counts once
    counts: Floats = (conflict_sizes(trials) <= max_conflict) / n_copies
    responses, covariates = _rising(trials, cells, model)
    if not model.continuous:
        _check_followed(trials, cells)
    first, rows = binned(cells, responses, *trials.features.T, *trials.shown.T, *covariates)
    link = _Link(trials, responses, model, first)
    (counts,) = sums_by(rows, counts)
    cells = cells[first]

    in_set = rows_of_sets(trials.shown[first], combinations)
    parameters: list[Parameter] = []
    channels: dict[str, Channel] = {}
    covariates = [each[first] for each in covariates]
    for name, own, columns in _channels(link, in_set, covariates, model, constraints):
        block = slice(len(parameters), len(parameters) + len(own))
        channels[name] = Channel(block, np.array(columns, dtype=float) if columns else None)
        parameters += own
    lapses = [Lapse(model.lapse)] if model.lapse else []
    observer = Model(link.family, [Bias(), *lapses], frequencies=counts)

    tested = {cues: np.bincount(cells, own * counts) > 0 for cues, own in in_set.items()}
    readings = []
    for cue, name in enumerate(trials.names):
        sigma = replace(SIGMA, feature=name, alike=_sharing(trials, in_set[cue,][rows], factors))
        if not model.continuous:  # choices cannot measure a σ that is wider than all the levels
            levels = trials.features[trials.shown[:, cue], cue]
            sigma = replace(sigma, tested_range=(-np.inf, _log_range(levels)))
        readings.append(Reading(sigma, {log_sigma(cue): 1}, np.log(link.spread), tested[cue,]))
    derived: list[Derived] = []
    for cues in combinations:
        combination = Combination(cues, trials.names, link.spread, several=len(combinations) > 1)
        alone = np.all([tested[cue,] for cue in cues], axis=0)
        conflicts = link.conflicts(cues)[:, in_set[cues] & (counts > 0)]
        readings += combination.readings(tested[cues] & alone)
        derived += combination.derived(alone, tested[cues], in_conflict=_vary_independently(conflicts))
    if model.lapse == "fit":
        readings.append(rate_reading(link.rate, LAPSE))
    return CellModel(Cells(observer, cells, channels, link), parameters, readings, derived)


def _log_range(levels: Floats) -> float:
    """The log of the levels' range, or infinity if they do not vary."""
    if not len(levels) or not np.ptp(levels):
        return np.inf
    return float(np.log(np.ptp(levels)))


def _vary_independently(conflicts: Floats) -> bool:
    """Whether the conflicts, of shape (n_cues − 1, n_trials), vary enough to determine every weight."""
    if not conflicts.size:
        return False
    rank = np.linalg.matrix_rank(np.diff(conflicts), tol=NEGLIGIBLE * np.sqrt(conflicts.size))
    return bool(rank == len(conflicts))


def _check_followed(trials: Trials, cells: Ints) -> None:
    """Refuse a study in which everyone guesses. Turned to rise in each cell, guesses would seem to follow."""
    levels = trials.features.sum(axis=1)
    responses = np.asarray(trials.response)
    squares = [
        (len(rows) - 1) * np.corrcoef(levels[rows], responses[rows])[0, 1] ** 2
        for rows in rows_by(cells)
        if np.ptp(levels[rows]) and np.ptp(responses[rows])
    ]
    if not chdtrc(len(squares), sum(squares)) < _FOLLOWED_P:
        raise NotMeasurableError(NO_SENSITIVITY.cause, "nobody's responses reliably follow the cues")


def _rising(trials: Trials, cells: Ints, model: ResponseModel) -> tuple[Floats, list[Floats]]:
    """The responses and the standardised covariates, turned round in cells where responses fall."""
    signs = np.ones(len(trials))
    for rows in rows_by(cells):
        if not model.unit_gain and responses_fall(trials.take(rows)):
            signs[rows] = -1
    responses = np.asarray(trials.response)
    if model.continuous and not (model.unit_gain or model.from_zero):
        responses = responses - winsorised(responses).mean()
    covariates = []
    for term in covariate_terms(trials):
        assert term.columns is not None
        columns = (term.columns - term.columns.mean(axis=0)) / term.columns.std(axis=0)
        covariates += list(columns.T * signs if isinstance(term, History) else columns.T)
    return signs * responses, covariates


def _channels(
    link: "_Link",
    in_set: dict[Cues, Bools],
    covariates: list[Floats],
    model: ResponseModel,
    constraints: Constraints,
) -> Iterator[tuple[str, list[Parameter], Sequence[Floats | Bools]]]:
    """Each channel's name, its parameters, and their columns unless it is one number."""
    for cue in range(len(link.values)):
        yield log_sigma(cue), [Parameter(log_sigma(cue), sd=LOG_SD, spread=LOG_SPREAD)], []
    combined = {cues: rows for cues, rows in in_set.items() if len(cues) > 1}
    yield RATIO, [Parameter(f"{RATIO} {cues}", sd=LOG_SD) for cues in combined], list(combined.values())
    differences = [Parameter(f"{DIFFERENCE} {cue} {cues}") for cues in combined for cue in cues[:-1]]
    conflicts = [rows * conflict for cues, rows in combined.items() for conflict in link.conflicts(cues)]
    yield DIFFERENCE, differences, conflicts

    each_set = list(in_set.values())
    bias = Parameter(Bias.name, link.usual_bias, common=Bias.name in constraints.common)
    # The user gives a continuous response's bias in units of its noise. Only zero is the same in its own.
    if Bias.name in constraints.fixed and not (model.continuous and constraints.fixed[Bias.name]):
        bias = Parameter(Bias.name, constraints.fixed[Bias.name], fixed=True)
    biases = [bias] * len(each_set) + [Parameter("covariate")] * len(covariates)
    yield Bias.name, biases, [*each_set, *covariates]

    gain = Parameter(_GAIN, sd=LOG_SD)
    if model.continuous and not model.unit_gain:
        yield _GAIN, [gain] * len(each_set), each_set
    if model.rated:  # the criteria take the place of the first set's gain
        yield _GAIN, [gain] * (len(each_set) - 1), each_set[1:]
    for name, gap in link.gaps.items():
        yield name, [Parameter(name, np.log(gap), sd=LOG_SD)], []
    if model.lapse == "fit":
        yield link.rate.channel, [rate_parameter(link.rate, common=LAPSE in constraints.common)], []


def _sharing(trials: Trials, rows: Bools, factors: Sequence[str]) -> tuple[str, ...]:
    """The factors in whose levels most of these trials are repeated."""
    assert trials.context is not None
    copies = trials.table[rows].groupby(trials.context.times[rows])
    return tuple(name for name in factors if (copies[name].nunique() > 1).mean() > 0.5)


class _Link:
    """From a participant's parameters to the channels of the observer model.

    The decision variable is (Σ wⱼxⱼ)/σ plus the bias, where w and σ depart from the optimal ones.
    A continuous response is the gain times Σ wⱼxⱼ, plus the bias, with noise of the gain times σ. A
    rating says between which criteria such a response lies. Only the trials of these ``rows`` are kept.

    Attributes
    ----------
    values : array, shape (n_cues, n_trials)
        In units of their ``spread``, and about their mean unless the bias is that at zero.
    family : Family
        With continuous responses in units that make their gain about 1.
    usual_bias : float
        The bias at which a fit of continuous responses starts. From far away all would look like outliers.
    gaps : dict
        The starting value of each gap between two criteria, by the name of its logarithm.
    """

    def __init__(self, trials: Trials, responses: Floats, model: ResponseModel, rows: Ints) -> None:
        assert trials.shown is not None
        self.model = model
        self.rate = Rate(LAPSE, model.kind.family.most_lapse)
        levels = levels_of(trials)
        centre = 0.0 if model.from_zero else levels.mean()
        if model.period:
            responses = levels + unwrapped(responses - levels, model.period)
        self.spread = winsorised(responses - levels).std() if model.unit_gain else levels.std()
        if not self.spread > 0 or not responses.std() > 0:
            raise NotMeasurableError("nothing varies", "the cues' common value and the responses both must")
        self.shown = 1.0 * trials.shown[rows].T
        self.values = self.shown * (trials.features[rows].T - centre) / self.spread

        if model.unit_gain:
            responses = (responses - centre) / self.spread
        elif model.continuous:
            responses = responses * self.spread / np.cov(levels, winsorised(responses))[0, 1]
        self.family = model.family(responses[rows], unit=self.spread)
        self.usual_bias = 0.0
        if model.continuous and model.lapse:
            self.usual_bias = float(np.median(responses - (levels - centre) / self.spread))
        self.gaps: dict[str, float] = {}
        self._criteria: dict[str, Floats] = {}
        if isinstance(self.family, Rated) and self.family.n_categories > 2:
            term = Criteria(self.family)
            self.gaps = {f"log gap {number}": gap for number, gap in enumerate(np.ravel(term.start))}
            self._criteria = {name: branch.design for name, branch in term.branches.items()}

    def conflicts(self, cues: Cues) -> Floats:
        """Each of these cues but the last, less the last."""
        conflicts: Floats = self.values[list(cues[:-1])] - self.values[cues[-1]]
        return conflicts

    def __call__(self, predictors: Predictors, rows: Ints) -> dict[str, Derivatives]:
        names = [log_sigma(cue) for cue in range(len(self.values))]
        values = self.values[:, rows]
        reliabilities = [
            np.exp(-2 * predictors[name]) * shown
            for name, shown in zip(names, self.shown[:, rows], strict=True)
        ]
        total = sum(reliabilities)
        weights = [each / total for each in reliabilities]
        optimal = sum(weight * value for weight, value in zip(weights, values, strict=True))
        slope = np.sqrt(total) * np.exp(-predictors[RATIO])

        # Each `in_` holds a channel's derivatives in the parameters.
        mean = slope * (optimal + predictors[DIFFERENCE])
        in_mean = {RATIO: -mean, DIFFERENCE: slope, Bias.name: np.ones(1)}
        for name, weight, value in zip(names, weights, values, strict=True):
            in_mean[name] = -weight * (mean + 2 * slope * (value - optimal))
        linked = {LAPSE: self.rate.linked(predictors)} if self.rate.channel in predictors else {}
        for name, design in self._criteria.items():
            parts = {
                gap: np.exp(predictors[gap]) * own[rows] for gap, own in zip(self.gaps, design, strict=True)
            }
            linked[name] = Derivatives(sum(parts.values(), np.zeros(1)), parts, {})
        bias = predictors[Bias.name]
        if self.model.continuous or self.model.rated:
            precision = slope * np.exp(-predictors[_GAIN]) if _GAIN in predictors else slope
            in_precision = {name: -weight * precision for name, weight in zip(names, weights, strict=True)}
            in_precision |= {name: -precision for name in (RATIO, _GAIN) if name in predictors}
            linked[PRECISION] = Derivatives(precision, in_precision, {})
        if self.model.continuous:  # their bias is in their own units
            bias = precision * bias
            for name, own in in_precision.items():
                in_mean[name] = in_mean.get(name, 0) + own * predictors[Bias.name]
            in_mean[Bias.name] = precision
        return {MEAN: Derivatives(mean + bias, in_mean, {}), **linked}
