"""One group's fits of the causal observer and its rivals, and the profile intervals of the first."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.cues.inferring.family import (
    CAUSAL,
    CHANNELS,
    CONSTANT,
    FUSION,
    LOG_ODDS,
    LOG_PRIOR,
    LOG_SIGMAS,
    SEGREGATION,
    CausalFamily,
    Reports,
    Task,
)
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import NO_CONVERGENCE
from idealobserver.model.lapses import LAPSE, Lapse
from idealobserver.model.newton import maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.population.cells import binned
from idealobserver.model.profile import Profile
from idealobserver.model.responses.measurements import Normal
from idealobserver.model.terms import Penalty, Term
from idealobserver.stats.dependence import Inflation, TrialOrder, inflation

# Each channel's lowest value, start and highest, in units of the cues' spread. An estimate or a limit that
# reaches one of these ends is as good as unbounded.
RANGES = {
    LOG_ODDS: (-7.0, 0.0, 7.0),
    **dict.fromkeys(LOG_SIGMAS, tuple(np.log([0.002, 0.3, 20]))),
    MEAN: (-20.0, 0.0, 20.0),
    LOG_PRIOR: tuple(np.log([0.02, 1.5, 100])),
}
# With two responses a narrow prior can stand in for high odds of one cause, and real data peak at either.
_ODDS_STARTS = (-2, 0, 4, 4)
_PRIOR_STARTS = np.log([0.05, 2, 0.12, 0.4])
_SIGMA_STARTS = np.log([0.02, 1])  # the range of them: a rival may leave a σ undetermined
_LAPSE_START = 0.02  # a typical rate
_MOST_NOISE = 3  # standard deviations by which noise adds to a conflict
_TOLERANCE = 1e-4  # a last step of a hundredth of a standard error
_MOST_STEPS = 80
_REFIT_STEPS = 20  # by then a refit only creeps along a ridge
_LEVEL = 0.1  # a gain in log-likelihood that would move a limit by a twentieth of a standard error
# Added to the information, and not to the likelihood: it bounds the steps along a ridge, and moves no peak.
_RIDGE = 0.02
# A direction in which the scores are this much smaller than in the largest is rounding.
_ROUNDING = 1e-6
_SAME_PEAK = 0.02  # peaks whose log-likelihoods differ by less are one
_IMPLAUSIBLE_PEAK = 3  # a peak this far below the highest in log-likelihood is ignored


class _Bounded(Term):
    """One number that is a whole channel, within its range."""

    standardised = False

    def __init__(self, channel: str) -> None:
        super().__init__(name=channel)
        self.channel = channel
        self.lower, self.start, self.upper = RANGES[channel]

    def penalty(self, values: Floats) -> Penalty:
        return Penalty(0 * values, 0 * values, np.array(_RIDGE))


def observer_model(
    reports: Reports, task: Task, observer: str, lapse: Literal["fit"] | float, counts: Floats
) -> Model:
    """One observer's model of the reports, each of which stands for ``counts`` identical trials."""
    rate = Lapse(lapse, most=Normal.most_lapse if task == "pointing" else None)
    if rate.fitted:
        rate.start = _LAPSE_START
    return Model(CausalFamily(reports, task, observer), [*map(_Bounded, CHANNELS), rate], frequencies=counts)


class ObserverFit:
    """The highest of the peaks that one observer's model reaches from these starts, in the fitter's units."""

    def __init__(self, model: Model, starts: Floats) -> None:
        self.model = model
        optima = maximise(model, starts, model.free, tolerance=_TOLERANCE, most_steps=_MOST_STEPS)
        best = int(np.nanargmax(optima.value))
        self.peak = optima.parameters[best]
        self.log_likelihood = float(optima.value[best])
        self.settled = bool(optima.converged[best] or optima.diverged[best])
        behind = self.log_likelihood - optima.value
        others = np.flatnonzero((behind > _SAME_PEAK) & (behind < _IMPLAUSIBLE_PEAK))
        _, distinct = np.unique(behind[others].round(2), return_index=True)
        self.other_peaks = optima.parameters[others[distinct]]

    @property
    def n_parameters(self) -> int:
        """The number of parameters that these trials can tell apart.

        For example, a choice without causal inference does not depend on the prior's width.
        """
        anywhere = self.model.start + self.model.free * np.linspace(0.1, 0, len(self.peak))
        return int(np.linalg.matrix_rank(self.model.scores(anywhere)[self.model.free], rtol=_ROUNDING))

    def value(self, name: str) -> float:
        """The named parameter's value at the peak."""
        return float(self.peak[self.model.index(name)])


class GroupFits:
    """Every observer's fit to one group's reports. Trials that are alike are evaluated once."""

    def __init__(self, reports: Reports, task: Task, lapse: Literal["fit"] | float) -> None:
        self.task = task
        first, self.rows = binned(reports.judged, reports.responses, *reports.cues)
        counts = np.bincount(self.rows).astype(float)
        models = {
            name: observer_model(reports.take(first), task, name, lapse, counts) for name in observers(task)
        }
        causal = models.pop(CAUSAL)
        rivals = {name: ObserverFit(model, model.start[None]) for name, model in models.items()}
        self.fits = {CAUSAL: _causal_fit(causal, rivals, reports, task), **rivals}

    def estimates(self, order: TrialOrder) -> Iterator[tuple[str, Floats, float]]:
        """Each parameter's name; its estimate and limits, infinite at an end; and its design effect."""
        fit = self.fits[CAUSAL]
        model = fit.model
        if not fit.settled:
            raise NotMeasurableError(
                NO_CONVERGENCE, "the causal model's fit did not settle. Collect more trials"
            )
        if self.task == "pointing" and fit.value(LAPSE) >= Normal.most_lapse and model.terms[LAPSE].fitted:
            raise NotMeasurableError(
                "mostly lapses", "half the reports are far from both cues. Give all three the same origin"
            )
        profile = Profile(
            model, fit.peak, model.free, elsewhere=list(fit.other_peaks), most_steps=_REFIT_STEPS
        )
        widening = Inflation.none(len(fit.peak))
        if order.units is not None:
            covariance = profile.covariance
            scores = model.scores(fit.peak)[:, self.rows]
            widening = inflation(scores, order, gradients=covariance, variances=np.diag(covariance))

        names = [name for name in (*CHANNELS, LAPSE) if model.free[model.index(name)]]
        indices = [model.index(name) for name in names]
        limits = profile.limits(indices, radius=widening.radius[indices])
        for name, index, own in zip(names, indices, limits.T, strict=True):
            numbers = np.append(fit.peak[index], own)
            if name != LAPSE:
                numbers[np.isclose(numbers, model.lower[index])] = -np.inf
                numbers[np.isclose(numbers, model.upper[index])] = np.inf
            yield name, numbers, float(widening.design_effect[index])


def _causal_fit(causal: Model, rivals: dict[str, ObserverFit], reports: Reports, task: Task) -> ObserverFit:
    """The causal observer's highest peak, from several starts that take their σs from the best rival."""
    best = max(rivals.values(), key=lambda fit: fit.log_likelihood)

    starts = np.tile(causal.start, (len(_PRIOR_STARTS), 1))
    odds = causal.index(LOG_ODDS)
    starts[:, odds] = _ODDS_STARTS
    # Reports shrink towards the prior, which shows its width under any model.
    starts[:, causal.index(LOG_PRIOR)] = best.value(LOG_PRIOR) if task == "pointing" else _PRIOR_STARTS
    log_sigmas = np.clip([best.value(name) for name in LOG_SIGMAS], *_SIGMA_STARTS)
    starts[:, [causal.index(name) for name in LOG_SIGMAS]] = log_sigmas
    # Even odds of a million to one let go of a large conflict. At the upper end the largest must fuse.
    largest = np.nanmax(np.abs(reports.cues[1] - reports.cues[0])) / np.hypot(*np.exp(log_sigmas))
    causal.upper[odds] += (largest + _MOST_NOISE) ** 2 / 2
    fit = ObserverFit(causal, np.unique(starts, axis=0))
    if task != "same" and fit.log_likelihood < best.log_likelihood:  # which lies at one end of p_common
        at_end = best.peak.copy()
        at_end[odds] = causal.upper[odds] if best is rivals[FUSION] else causal.lower[odds]
        fit = ObserverFit(causal, np.array([fit.peak, at_end]))
    if not fit.settled:  # which is no fault on a ridge that is all but level
        further = ObserverFit(causal, fit.peak[None])
        fit.settled = further.log_likelihood - fit.log_likelihood < _LEVEL
    return fit


def observers(task: Task) -> tuple[str, ...]:
    """The causal observer and its rivals."""
    return (CAUSAL, CONSTANT) if task == "same" else (CAUSAL, FUSION, SEGREGATION)
