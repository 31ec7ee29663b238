"""How well a model's evidence explains responses, given the noise of responding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.dots.stimulus.trials import DotTrials
from idealobserver.model.families import Probit
from idealobserver.model.lapses import Lapse, lapsing
from idealobserver.model.newton import maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.circular import ErrorMixture

# Settings are ranked under this noise, which is broad enough for most people and needs no fitting.
_USUAL_ERRORS = ErrorMixture(concentration=4.0, reversals=0.1, guesses=0.2)
_USUAL_LAPSE = 0.1
# So that one slip cannot sink a model that is nearly always right.
_LEAST_LAPSE = 0.02
# Under separation a probit's slope grows for ever, and these steps make it as good as infinite.
_MOST_STEPS = 12
# A trial whose second difference over three settings exceeds this has jumped to another minimum of F, and
# has no slope. Both are a little under one standard deviation of the usual response noise.
_JUMP_DEG = 20.0
_JUMP_PROBITS = 0.8
# The step over which a report's log-likelihood is differentiated: small beside the narrowest noise, 1.8°.
_NUDGE_RADIANS = 1e-4
# The probits that rank settings take this many steps, and this ridge keeps them finite under separation.
_RANKING_STEPS = 8
_RANKING_RIDGE = 1e-3


class Quadratic(NamedTuple):
    """The log-likelihood about a setting: its gradient, (n_axes,), and information, (n_axes, n_axes)."""

    gradient: Floats
    information: Floats


@dataclass(frozen=True)
class Scorer(ABC):
    """Scores evidence against these responses."""

    responses: Floats

    def take(self, rows: Ints) -> Self:
        """The scorer of some of the trials."""
        return type(self)(self.responses[rows])

    @abstractmethod
    def gains(self, evidence: Floats, fitted: Bools) -> Floats:
        """Each trial's log-likelihood over guessing, with the response noise of the ``fitted`` trials."""

    @abstractmethod
    def ranks(self, evidence: Floats, *, noise_of: Floats | None = None) -> Floats:
        """A log-likelihood for each row of evidence, (n_settings, n_trials).

        The response noise is a usual one, or that which suits the evidence ``noise_of``.
        """

    @abstractmethod
    def quadratic(self, centre: Floats, above: Floats, below: Floats) -> Quadratic:
        """The Gauss–Newton approximation, from the evidence at a setting and one unit along each axis."""


def scorer_of(trials: DotTrials) -> Scorer:
    """The scorer that suits the trials' task."""
    responses = np.asarray(trials.response, dtype=float)
    return ReportScorer(responses) if trials.task == "report" else ChoiceScorer(responses)


class ReportScorer(Scorer):
    """Reports in degrees, with von Mises errors, reversals and guesses. Guessing is uniform."""

    def gains(self, evidence: Floats, fitted: Bools) -> Floats:
        """See `Scorer.gains`."""
        errors = self._errors(evidence)
        return ErrorMixture.fit(errors[fitted]).gains(errors)

    def ranks(self, evidence: Floats, *, noise_of: Floats | None = None) -> Floats:
        """See `Scorer.ranks`."""
        noise = _USUAL_ERRORS if noise_of is None else self.noise(noise_of)
        totals: Floats = noise.gains(self._errors(evidence).ravel()).reshape(evidence.shape).sum(axis=1)
        return totals

    def quadratic(self, centre: Floats, above: Floats, below: Floats) -> Quadratic:
        """See `Scorer.quadratic`."""
        rise = (above - centre + 180) % 360 - 180
        fall = (below - centre + 180) % 360 - 180
        slopes = np.radians(_smooth_slopes(rise, fall, _JUMP_DEG))
        noise = self.noise(centre)
        errors = self._errors(centre)
        change = noise.gains(errors - _NUDGE_RADIANS) - noise.gains(errors + _NUDGE_RADIANS)
        scores = change / (2 * _NUDGE_RADIANS)
        return Quadratic(slopes @ scores, slopes @ slopes.T * np.mean(scores**2))

    def noise(self, evidence: Floats) -> ErrorMixture:
        """The distribution of reports about the predictions."""
        return ErrorMixture.fit(self._errors(evidence))

    def _errors(self, evidence: Floats) -> Floats:
        errors: Floats = np.radians(self.responses - evidence)
        return errors


class ChoiceScorer(Scorer):
    """Choices of 0 or 1, by a probit with a bias and lapses. Guessing follows the share of each choice."""

    def gains(self, evidence: Floats, fitted: Bools) -> Floats:
        """See `Scorer.gains`."""
        z, lapse = self._psychometric(evidence, fitted)
        share = (self.responses[fitted].sum() + 0.5) / (fitted.sum() + 1)  # never 0 or 1
        guessing: Floats = np.log(np.where(self.responses > 0, share, 1 - share))
        return self._log_chances(z, lapse) - guessing

    def ranks(self, evidence: Floats, *, noise_of: Floats | None = None) -> Floats:
        """See `Scorer.ranks`."""
        lapse = _USUAL_LAPSE if noise_of is None else self._lapse(noise_of)
        totals: Floats = self._log_chances(self._probits(evidence, lapse), lapse).sum(axis=1)
        return totals

    def quadratic(self, centre: Floats, above: Floats, below: Floats) -> Quadratic:
        """See `Scorer.quadratic`. Each setting has its own slope and bias, so those are profiled out."""
        lapse = self._lapse(centre)
        z = self._probits(np.vstack([centre, above, below]), lapse)
        rise, fall = np.split(z[1:] - z[0], 2)
        slopes = _smooth_slopes(rise, fall, _JUMP_PROBITS)
        scores, weights = self._derivatives(z[0], lapse)
        return Quadratic(slopes @ scores, (slopes * weights) @ slopes.T)

    def _lapse(self, evidence: Floats) -> float:
        return self._psychometric(evidence, np.ones(len(evidence), dtype=bool))[1]

    def _psychometric(self, evidence: Floats, fitted: Bools) -> tuple[Floats, float]:
        """Every trial's probit, and the lapse rate, that best explain the ``fitted`` trials."""
        slope = Features(evidence[fitted])
        slope.lower = 0.0  # a model that is reliably wrong predicts nothing
        slope.fitted = bool(np.ptp(evidence[fitted]) > 0)
        lapse = Lapse()
        lapse.lower = _LEAST_LAPSE
        model = Model(Probit(self.responses[fitted] > 0), [slope, Bias(), lapse])
        start = model.start.copy()
        start[model.index(Lapse.name)] = _USUAL_LAPSE
        # Lapses are held at first, since at a slope of zero they cannot be told from the bias.
        without_lapse = model.free.copy()
        without_lapse[model.index(Lapse.name)] = False
        parameters: Floats = start[None]
        for free in (without_lapse, model.free):
            parameters = maximise(model, parameters, free, tolerance=1e-4, most_steps=_MOST_STEPS).parameters
        found = model.in_user_units(parameters[0])
        z = found[model.index(Features.name)] * evidence + found[model.index(Bias.name)]
        return z, float(found[model.index(Lapse.name)].item())

    def _probits(self, evidence: Floats, lapse: float) -> Floats:
        """Each row's probits under its own slope and bias. Hundreds of rows are fitted at once."""
        spread = evidence.std(axis=1, keepdims=True)
        x = (evidence - evidence.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)
        columns = np.stack([x, np.ones_like(x)], axis=1)  # (setting, slope or bias, trial)
        parameters = np.zeros((len(x), 2))
        z: Floats = np.zeros_like(x)
        for _ in range(_RANKING_STEPS):
            scores, weights = self._derivatives(z, lapse)
            information = (columns * weights[:, None]) @ columns.mT + _RANKING_RIDGE * np.eye(2)
            gradient = columns @ scores[..., None] - _RANKING_RIDGE * parameters[..., None]
            step = np.linalg.solve(information, gradient)[..., 0]
            # With lapses the likelihood is not concave, so a step may at most double the parameters.
            longest = 1 + np.abs(parameters).max(axis=1, keepdims=True)
            parameters += step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / longest, 1)
            parameters[:, 0] = np.maximum(parameters[:, 0], 0)
            z = parameters[:, :1] * x + parameters[:, 1:]
        return z

    def _log_chances(self, z: Floats, lapse: float) -> Floats:
        logs: Floats = np.log(lapsing(ndtr(np.where(self.responses > 0, z, -z)), lapse))
        return logs

    def _derivatives(self, z: Floats, lapse: float) -> tuple[Floats, Floats]:
        """Each trial's score and Fisher information for its probit."""
        chance = lapsing(ndtr(z), lapse)
        density = (1 - lapse) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        ratio = density / (chance * (1 - chance))
        return ratio * (self.responses - chance), ratio * density


def _smooth_slopes(rise: Floats, fall: Floats, jump: float) -> Floats:
    """Central differences, with zero for a trial that jumped or had no prediction."""
    return np.where(np.abs(rise + fall) <= jump, (rise - fall) / 2, 0)
