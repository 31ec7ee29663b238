"""The causal observer's quantities in the user's units, and its model of everyone's trials."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from idealobserver.behaviour.population.quantities import (
    LINEAR,
    LOG,
    LOG_SD,
    LOG_SPREAD,
    CellModel,
    Quantity,
    Reading,
    Scale,
    rate_parameter,
    rate_reading,
)
from idealobserver.core.arrays import Floats, Ints, rows_by
from idealobserver.core.trials import Trials
from idealobserver.cues.inferring.family import CAUSAL, CHANNELS, LOG_ODDS, LOG_PRIOR, LOG_SIGMAS, Reports
from idealobserver.cues.inferring.fitting import RANGES, observer_model
from idealobserver.cues.inferring.reading import Coding
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import MEAN, Predictors
from idealobserver.model.lapses import LAPSE
from idealobserver.model.likelihood import Channel
from idealobserver.model.population.cells import Cells, Rate, binned
from idealobserver.model.population.fitting import Parameter

# The prior on the mean log odds of one cause: 95% lies between p = 0.007 and 0.993.
_LOG_ODDS_SD = 2.5
_LOG_ODDS_SPREAD = 0.7  # as for a rate: people usually differ by a factor of two


def readings(cues: Sequence[str], coding: Coding) -> dict[str, Reading]:
    """How each channel becomes a reported quantity."""
    log_spread = np.log(coding.spread)
    found = {LOG_ODDS: Reading(Quantity("p_common", scale=Scale("logit", expit, logit)), {LOG_ODDS: 1})}
    for name, cue in zip(LOG_SIGMAS, cues, strict=True):
        found[name] = Reading(Quantity("sigma", cue, scale=LOG), {name: 1}, log_spread)
    found[MEAN] = Reading(Quantity("prior_mean", scale=LINEAR), {MEAN: coding.spread}, coding.centre)
    found[LOG_PRIOR] = Reading(Quantity("prior_sigma", scale=LOG), {LOG_PRIOR: 1}, log_spread)
    return found


class _AtTheMode(Cells):
    """Averaging over each posterior would take twelve times as many integrals, and cells have many trials."""

    def averaged(self, means: Floats, covariances: Floats | None) -> tuple[Floats, Floats]:
        return super().averaged(means, None)


def cell_model(trials: Trials, cells: Ints, *, coding: Coding, lapse: Literal["fit"] | float) -> CellModel:
    """The model of all the cells, in which an estimate on its bound is no different from another."""
    each = [coding.reports(trials.take(rows))[0] for rows in rows_by(cells)]
    reports = Reports(*(np.concatenate(field, axis=-1) for field in zip(*each, strict=True)))
    cells = np.sort(cells)
    first, rows = binned(cells, reports.judged, reports.responses, *reports.cues)
    model = observer_model(reports.take(first), coding.task, CAUSAL, lapse, np.bincount(rows).astype(float))

    parameters = [Parameter(LOG_ODDS, sd=_LOG_ODDS_SD, spread=_LOG_ODDS_SPREAD), Parameter(MEAN, sd=1)]
    logs = [name for name in CHANNELS if name not in (LOG_ODDS, MEAN)]
    parameters += [Parameter(name, RANGES[name][1], LOG_SD, spread=LOG_SPREAD) for name in logs]
    by_name = readings(trials.names, coding)
    # Choices tell narrow priors apart better than wide ones, which would halve the mean.
    if coding.task == "choice":
        del by_name[LOG_PRIOR]
    read = list(by_name.values())
    rate = Rate(LAPSE, model.upper[model.index(LAPSE)])
    if lapse == "fit":
        parameters.append(rate_parameter(rate, common=False))
        read.append(rate_reading(rate, LAPSE))
    channels = {each.name: Channel(slice(index, index + 1)) for index, each in enumerate(parameters)}

    def link(predictors: Predictors, _: Ints) -> dict[str, Derivatives]:
        return {LAPSE: rate.linked(predictors)} if lapse == "fit" else {}

    return CellModel(_AtTheMode(model, cells[first], channels, link), parameters, read)
