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
    """Measure d′ = z(H) − z(F) and the criterion c = −(z(H) + z(F))/2, with 95% intervals.

    A rate of 0 or 1 has no finite z. It is moved by half a trial, and the intervals are open on that side.

    Examples
    --------
    >>> found = sensitivity(hits=84, n_signal=100, false_alarms=31, n_noise=100)
    >>> round(found.d_prime.value, 2), round(found.criterion.value, 2)
    (1.49, -0.25)
    """
    scores = []
    for count_name, count, total_name, total in (
        ("hits", hits, "n_signal", n_signal),
        ("false_alarms", false_alarms, "n_noise", n_noise),
    ):
        check_count(total_name, total, least=1)
        check_count(count_name, count, most=total)
        _, low, high = proportion(count, total)
        scores.append(Estimate(*ndtri([np.clip(count, 0.5, total - 0.5) / total, low, high]).tolist()))
    hit, alarm = scores
    total_z = difference(hit, Estimate(-alarm.value, -alarm.high, -alarm.low))
    criterion = Estimate(-total_z.value / 2, -total_z.high / 2, -total_z.low / 2)
    return Sensitivity(
        difference(hit, alarm), criterion, hits in (0, n_signal) or false_alarms in (0, n_noise)
    )
