"""d′ and the criterion of a yes/no task."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from idealobserver.core.errors import check_count
from idealobserver.stats.intervals import Estimate, difference, proportion


class Sensitivity(NamedTuple):
    """Each estimate has ``value``, ``low`` and ``high``. ``corrected`` marks a rate of 0 or 1."""

    d_prime: Estimate
    criterion: Estimate
    corrected: bool


def sensitivity(*, hits: int, n_signal: int, false_alarms: int, n_noise: int) -> Sensitivity:
    """Measure d′ = z(H) − z(F) and the criterion c = −(z(H) + z(F))/2, with 95% confidence intervals.

    d′ is the distance between signal and noise in standard deviations of the noise. c is the bias in the same
    unit, and is positive for an observer who favours "no". z is the inverse of the normal distribution
    function.

    A rate of 0 or 1 has no finite z. It is moved by half a trial, and the intervals are open on that side.

    Parameters
    ----------
    hits, n_signal : int
        The "yes" responses on trials with a signal, and the number of those trials. H is their ratio.
    false_alarms, n_noise : int
        The same for trials without a signal, whose ratio is F.

    Returns
    -------
    Sensitivity
        With ``d_prime``, ``criterion`` and ``corrected``. The intervals combine Wilson's for the two rates.

    See Also
    --------
    criterion : The criterion that an ideal observer would use.

    References
    ----------
    - Lu, H. Motion perception under uncertainty. Lecture slides, on the ideal observer by signal detection
      theory. They define d′ as the distance between two means in standard deviations of the noise.

    Examples
    --------
    >>> found = sensitivity(hits=84, n_signal=100, false_alarms=31, n_noise=100)
    >>> round(found.d_prime.value, 2), round(found.criterion.value, 2)
    (1.49, -0.25)
    """
    check_count("n_signal", n_signal, least=1)
    check_count("hits", hits, most=n_signal)
    check_count("n_noise", n_noise, least=1)
    check_count("false_alarms", false_alarms, most=n_noise)
    z_hits = _z_score(hits, n_signal)
    z_false_alarms = _z_score(false_alarms, n_noise)
    z_sum = difference(z_hits, _negated(z_false_alarms))
    return Sensitivity(
        d_prime=difference(z_hits, z_false_alarms),
        criterion=Estimate(*(each / 2 for each in _negated(z_sum))),
        corrected=hits in (0, n_signal) or false_alarms in (0, n_noise),
    )


def _z_score(count: int, n_trials: int) -> Estimate:
    _, low, high = proportion(count, n_trials)
    rate = np.clip(count, 0.5, n_trials - 0.5) / n_trials
    return Estimate(*ndtri([rate, low, high]).tolist())


def _negated(estimate: Estimate) -> Estimate:
    return Estimate(-estimate.value, -estimate.high, -estimate.low)
