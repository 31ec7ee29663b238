"""Internal noise, from how often a stimulus that is shown again gets the same response."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy.special import log_ndtr, ndtri

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.labels import combined
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK, Reason, Status
from idealobserver.model.newton import maximise
from idealobserver.model.objective import Evaluation, Objective
from idealobserver.model.profile import Profile
from idealobserver.stats.dependence import Inflation, TrialOrder, inflation
from idealobserver.stats.intervals import UNKNOWN, Estimate

# The fewest repeated stimuli for a fit, and the fewest trials for a stratum's criterion.
FEWEST_REPEATED = 20

# The external noise is integrated over these values, in its own SDs.
_EXTERNAL, _EXTERNAL_STEP = np.linspace(-6, 6, 1201, retstep=True)
# Where the integrand is smooth, every second to every sixteenth of them will do. With two values per SD, the
# sum of a Gaussian is its integral to well within rounding.
_STRIDES = (1, 2, 4, 8, 16)
_VALUES_PER_SD = 2
# The parameter is the angle whose tangent is the ratio of internal to external noise. Internal noise that is
# finer than the step between those values cannot be told from none.
_LEAST_ANGLE = 0.01
# The likelihood is symmetric about a right angle, so it has no slope there to lead a fit back from it.
_MOST_ANGLE = np.pi / 2 - 1e-4
# The fit starts from a correlation between passes in this range, well inside those bounds.
_STARTING_CORRELATIONS = (0.1, 0.99)
# Near a right angle the profile bends, and the tangent magnifies any error, so the interval's ends are
# bracketed more tightly than usual. That leaves them right to about three parts in 10,000.
_PROFILE_PRECISION = 0.01
# Exponentials stop falling here, where they add nothing to a sum, because underflow is slow.
_LEAST_LOG = -100
# Work is done in blocks of about this many numbers, to stay in the processor's cache.
_CELLS_IN_CACHE = 2**17


class Repeats(NamedTuple):
    """Each trial's stimulus, numbered from 0, and its sign: −1 if it swaps the first pass's intervals."""

    stimuli: Ints
    signs: Ints


class DoublePass(NamedTuple):
    """Internal over external noise, the repeated stimuli, and the share of their pairs that agreed."""

    noise: Estimate
    n_repeated: int
    agreement: float
    status: Status


def repeats(intervals: list[Floats]) -> Repeats:
    """Find the trials that showed exactly the same stimulus, with its intervals in either order."""
    first = _fingerprints(intervals[0])
    second = _fingerprints(intervals[1]) if len(intervals) == 2 else np.zeros_like(first)
    stimuli = combined(len(first), np.minimum(first, second), np.maximum(first, second))
    orders = np.where(first >= second, 1, -1)
    first_passes = np.unique(stimuli, return_index=True)[1]
    return Repeats(stimuli, signs=orders * orders[first_passes][stimuli])


def _fingerprints(images: Floats) -> Ints:
    """A 64-bit hash of each row: its 32-bit words times random factors, summed with overflow."""
    n_trials, n_pixels = images.shape
    factors = generator(0, "fingerprints").bit_generator.random_raw(2 * n_pixels)  # a double is two words
    fingerprints = np.zeros(n_trials, dtype=np.uint64)
    for rows in blocks(n_trials, _CELLS_IN_CACHE // n_pixels):
        words = np.add(images[rows], 0, order="C").view(np.uint32)  # adding zero makes −0 into 0
        fingerprints[rows] = words.astype(np.uint64) @ factors[: words.shape[1]]
    return fingerprints


def double_pass(stimuli: Ints, signs: Ints, positive: Bools, strata: Ints) -> DoublePass:
    """Fit the observer of the double-pass method, with a profile-likelihood confidence interval.

    Its decision adds Gaussian internal noise, new on every pass, to a Gaussian external part that is fixed
    for each stimulus, but for its sign. Rows are in the order of time, and the interval allows for drift.

    Parameters
    ----------
    stimuli, signs : array, shape (n_trials,)
        As from `repeats`.
    positive : bool array, shape (n_trials,)
        The responses.
    strata : array, shape (n_trials,)
        Each has its own criterion, from its rate of positive responses. Small strata are left out.
    """
    sizes = np.bincount(strata)
    rates = np.bincount(strata, positive) / sizes
    has_criterion = (sizes >= FEWEST_REPEATED) & (rates > 0) & (rates < 1)
    used = has_criterion[strata]
    used &= np.bincount(stimuli, used)[stimuli] > 1
    _, stimuli, n_passes = np.unique(stimuli[used], return_inverse=True, return_counts=True)
    n_repeated = len(n_passes)
    if n_repeated < FEWEST_REPEATED:
        detail = f"{n_repeated} stimuli were shown again, and {FEWEST_REPEATED} are needed"
        return DoublePass(UNKNOWN, n_repeated, np.nan, Reason("too few repeats", detail))

    # Both are signed so that more of them favours the response that was made.
    responses = np.where(positive[used], 1, -1)
    biases = responses * ndtri(rates[strata[used]])
    directions = responses * signs[used]

    n_one_way = np.bincount(stimuli, directions > 0)
    n_pairs = n_passes * (n_passes - 1) / 2
    agreement = float(np.mean(1 - n_one_way * (n_passes - n_one_way) / n_pairs))

    noise, beats_chance = _fit(_PassLikelihood(stimuli, biases, directions), agreement, stimuli)
    if not beats_chance:
        detail = "the responses agreed no more than guesses would, so only a lower limit is known"
        only_low = Estimate(np.nan, noise.low, np.nan)
        return DoublePass(only_low, n_repeated, agreement, Reason("agreement at chance", detail))
    if agreement == 1:
        noise = noise._replace(value=0.0)
    return DoublePass(noise, n_repeated, agreement, OK)


class _PassLikelihood(Objective):
    """The likelihood of the responses to repeated stimuli, with the external noise integrated out.

    With a total noise of 1, the internal noise's SD is the sine of the one parameter, and the external
    noise's is its cosine. Given an external value e, a pass gets the response that it did with probability
    Φ(t), where t = (bias + direction × cos(angle) × e) / sin(angle).
    """

    def __init__(self, stimuli: Ints, biases: Floats, directions: Ints) -> None:
        super().__init__(reach=np.ones(1))
        self.lower[:] = _LEAST_ANGLE
        self.upper[:] = _MOST_ANGLE
        # Passes of one kind, with the same bias and direction, have the same probability.
        kinds, kind_of = np.unique(np.column_stack([biases, directions]), axis=0, return_inverse=True)
        kind_of = kind_of.ravel()
        self._biases = kinds[:, :1]
        self._directions = kinds[:, 1:]
        self._most_passes = np.bincount(stimuli).max()
        # Stimuli of one pattern, with as many passes of each kind, have the same likelihood. They are found
        # by their equal sums of a random number per kind.
        keys = np.bincount(stimuli, generator(0, "patterns").random(len(kinds))[kind_of])
        _, examples, self._pattern_of = np.unique(keys, return_index=True, return_inverse=True)
        self._n_stimuli = np.bincount(self._pattern_of)
        passes = scipy.sparse.csr_array((np.ones(len(stimuli)), (stimuli, kind_of)))  # (n_stimuli, n_kinds)
        self._patterns = [
            passes[examples[rows]] for rows in blocks(len(examples), _CELLS_IN_CACHE // len(_EXTERNAL))
        ]

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> Evaluation:
        """The log-likelihood but for a constant, its gradient and the information. Trials have no counts."""
        value, slope, curvature = np.transpose(
            [self._at(angle) @ self._n_stimuli for angle in parameters[:, 0]]
        )
        return Evaluation(value, slope[:, None], -curvature[:, None, None])

    def slopes(self, angle: float) -> Floats:
        """Each stimulus's part in the gradient."""
        slopes: Floats = self._at(angle)[1, self._pattern_of]
        return slopes

    def _at(self, angle: float) -> Floats:
        """Each pattern's log-likelihood, and its first and second derivative in the angle."""
        stride = self._stride(angle)
        external = _EXTERNAL[::stride]
        log_prior = np.log(stride) - external**2 / 2
        logs, slopes, curvatures = self._pass_terms(angle, external)
        parts = []
        for passes in self._patterns:
            log_joint = passes @ logs + log_prior  # (n_patterns, n_values)
            highest = log_joint.max(axis=1)
            joint = np.exp(np.maximum(log_joint - highest[:, None], _LEAST_LOG))
            marginal = joint.sum(axis=1)
            # The derivatives of a log integral are means over the posterior of the external value.
            own_slopes = passes @ slopes
            slope = np.einsum("pv,pv->p", joint, own_slopes) / marginal
            second = np.einsum("pv,pv->p", joint, passes @ curvatures + own_slopes**2) / marginal
            parts.append(np.array([highest + np.log(marginal), slope, second - slope**2]))
        return np.hstack(parts)

    def _stride(self, angle: float) -> int:
        # The prior has a precision of 1, and each pass adds at most cot²(angle).
        narrowest_sd = 1 / np.sqrt(1 + self._most_passes / np.tan(angle) ** 2)
        widest_step = narrowest_sd / _VALUES_PER_SD
        return max((stride for stride in _STRIDES if stride * _EXTERNAL_STEP <= widest_step), default=1)

    def _pass_terms(self, angle: float, external: Floats) -> tuple[Floats, Floats, Floats]:
        """The log of Φ(t), and its two derivatives in the angle, each of shape (n_kinds, n_values)."""
        sine = np.sin(angle)
        cosine = np.cos(angle)
        signed = self._directions * external
        t = (self._biases + cosine * signed) / sine
        t_slope = -(cosine * self._biases + signed) / sine**2
        t_curvature = self._biases / sine - 2 * cosine / sine * t_slope
        logs = log_ndtr(t)
        mills = np.exp(np.maximum(-(t**2) / 2 - logs, _LEAST_LOG)) / np.sqrt(2 * np.pi)  # φ(t) / Φ(t)
        return logs, mills * t_slope, mills * (t_curvature - (t + mills) * t_slope**2)


def _fit(likelihood: _PassLikelihood, agreement: float, stimuli: Ints) -> tuple[Estimate, bool]:
    """The ratio of internal to external noise, and whether the passes agreed more than guesses would.

    An interval that reaches a bound ends at 0 or infinity. Drift can open it without voiding the estimate.
    """
    # An unbiased observer's passes disagree on arccos(ρ)/π of the stimuli, and ρ is cos²(angle).
    correlation = np.clip(np.cos(np.pi * (1 - agreement)), *_STARTING_CORRELATIONS)
    start = np.array([[np.arccos(np.sqrt(correlation))]])
    free = np.array([True])
    peak = maximise(likelihood, start, free).parameters[0]
    profile = Profile(likelihood, peak, free)
    low, high = profile.limits([0], precision=_PROFILE_PRECISION)[:, 0]
    beats_chance = not np.isclose(high, _MOST_ANGLE)
    drift = _drift(likelihood.slopes(peak[0]), stimuli)
    if drift.serial.any():
        low, high = profile.limits([0], radius=drift.radius, precision=_PROFILE_PRECISION)[:, 0]
    noise = Estimate(
        value=float(np.tan(peak[0])),
        low=0.0 if np.isclose(low, _LEAST_ANGLE) else float(np.tan(low)),
        high=np.inf if np.isclose(high, _MOST_ANGLE) else float(np.tan(high)),
    )
    return noise, beats_chance


def _drift(slopes: Floats, stimuli: Ints) -> Inflation:
    """The rule for dependence, on the stimuli in the order of their first pass and in that of their last."""
    found = Inflation.none(1)
    for shown in (stimuli, stimuli[::-1]):
        in_turn = pd.unique(shown)
        # Passes that disagree favour more noise, so the slope's sign shows rows sorted by agreement.
        order = TrialOrder.of(slopes[in_turn] > 0, alike=in_turn)
        found = found.at_least(inflation(slopes[None, in_turn], order))
    return found
