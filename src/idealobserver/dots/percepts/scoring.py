"""How well a model's predictions explain responses, once its response noise has been fitted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import InputError, NotMeasurableError
from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.percepts.flow import direction_of
from idealobserver.dots.percepts.global_motion import GlobalMotionObserver, strengths
from idealobserver.dots.stimulus.trials import DotTrials
from idealobserver.model.families import Probit
from idealobserver.model.lapses import Lapse, lapsing
from idealobserver.model.newton import maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.circular import ErrorMixture

# So that one slip cannot sink a model that is nearly always right.
_LAPSE = 0.02
# The ideal observer's log ratios are often infinite, and a probit needs finite evidence.
_MOST_LOG_RATIO = 10


def model_evidence(observer: GlobalMotionObserver, trials: DotTrials) -> Floats:
    """One number per trial: the predicted direction in degrees, or the support for the positive choice."""
    velocity = observer.mean_velocity(trials)
    if trials.task == "report":
        return direction_of(velocity[:, 0])
    return _net_support(strengths(trials, velocity))


def ideal_evidence(trials: DotTrials) -> Floats:
    """The same for the ideal observer. Raises `NotMeasurableError` where it lacks what it must know."""
    if trials.task == "report":
        return _ideal_reports(trials)
    try:
        logs = BayesObserver(approximate=True).log_ratios(trials)
    except InputError as error:
        raise NotMeasurableError("unsuited stimulus", str(error).rstrip(".")) from error
    logs = np.clip(logs, -_MOST_LOG_RATIO, _MOST_LOG_RATIO)
    return _net_support(logs[:, 0] if trials.task == "direction" else logs.max(axis=-1))


def _ideal_reports(trials: DotTrials) -> Floats:
    """At continuous positions one signal dot gives the direction away, and without one it can only guess."""
    if not {"direction_deg", "coherence"} <= set(trials.table):
        raise NotMeasurableError("unknown signal", "it needs the columns `coherence` and `direction_deg`")
    if trials.moves is None:
        has_signal = trials.table["coherence"].to_numpy() > 0
    else:
        has_signal = np.asarray(trials.signal.any(axis=(1, 2, 3)))
    return np.where(has_signal, trials.table["direction_deg"].to_numpy(float), np.nan)


def _net_support(support: Floats) -> Floats:
    """The support for the positive choice, less that for the other if it has any of its own."""
    if support.shape[1] == 2:
        return support[:, 1] - support[:, 0]
    return support[:, -1]


@dataclass(frozen=True)
class Scorer:
    """Scores evidence against responses, which are degrees if ``continuous`` and otherwise 0 or 1."""

    responses: Floats
    continuous: bool

    def gains(self, evidence: Floats, fitted: Bools) -> Floats:
        """Each trial's log-likelihood over guessing, with the response noise of the ``fitted`` trials.

        Guessing is uniform for reports, and follows the fitted trials' share of each choice.
        """
        if self.continuous:
            return self.noise(evidence, fitted).gains(np.radians(self.responses - evidence))
        positive = self.responses > 0
        share = (self.responses[fitted].sum() + 0.5) / (fitted.sum() + 1)
        slope = Features(evidence[fitted])
        slope.lower = 0.0  # a model that is reliably wrong predicts nothing
        slope.fitted = bool(np.ptp(evidence[fitted]) > 0)
        model = Model(Probit(positive[fitted]), [slope, Bias(), Lapse(_LAPSE)])
        # Under separation the slope grows for ever, and a dozen steps make it as good as infinite.
        optima = maximise(model, model.start[None], model.free, tolerance=1e-4, most_steps=12)
        found = model.in_user_units(optima.parameters[0])
        z = found[model.index(Features.name)] * evidence + found[model.index(Bias.name)]
        chance = lapsing(ndtr(z), _LAPSE)
        gains: Floats = np.log(np.where(positive, chance / share, (1 - chance) / (1 - share)))
        return gains

    def noise(self, evidence: Floats, fitted: Bools) -> ErrorMixture:
        """The distribution of reports about the predictions."""
        return ErrorMixture.fit(np.radians(self.responses - evidence)[fitted])
