"""A steady fit's trials in short stretches, and their likelihood when each stretch has its own parameters.

All is measured from the steady fit, in units in which every column has a mean square of 1.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.model.drift_posterior import Information, Links, Posterior
from idealobserver.model.families import MEAN, Binary, Family
from idealobserver.model.fitting import Fit
from idealobserver.model.terms import Bias

# Fewer trials than this say next to nothing about a weight, so shorter stretches would only cost time.
_SHORTEST_STRETCH = 10
# But drift within a stretch looks like history. At this length a fast one adds under 0.02 to its weight.
_SHORTEST_IF_RETURNING = 4
# Stretches are lengthened until their information has at most this many cells, which bounds the memory.
_MOST_CELLS = 1_000_000
# The prior's SD at the first trial, in SDs of the noise, or of the steady fit's mean if that is larger.
_START_SD = 5.0
# What rounding leaves of a fixed parameter's standard error.
_NO_ERROR = 1e-7


def free_parameters(fit: Fit) -> Bools:
    """The parameters that are not on a bound, and that neither the model nor a larger fit holds fixed."""
    per_unit = np.abs(np.diag(fit.model.user_jacobian(fit.parameters)))
    return fit.interior & (fit.errors > _NO_ERROR * per_unit)


class Expansion(NamedTuple):
    """The log-likelihood about a point, with the terms' penalties and the prior of the first stretch."""

    point: Floats
    value: float
    gradient: Floats
    information: Information
    slopes: Floats  # of each trial in the mean, by stretch


class Stretches:
    """The trials by stretch, with the columns of k walking and then m steady parameters.

    ``walking`` names the walking parameters by their positions in the model. With ``last_response``, the
    weight of the previous trial's response is one more steady parameter.
    """

    def __init__(
        self,
        fit: Fit,
        walking: dict[int, str],
        blocks: Ints | None,
        *,
        returning: bool = False,
        last_response: bool = False,
    ) -> None:
        model = fit.model
        block, design = model.channels[MEAN]
        assert design is not None
        self.fit = fit
        self.names = tuple(walking.values())
        self.k = len(walking)
        # A bias that returns is among the steady parameters too, for the level to which it does.
        bias = model.index(Bias.name) if returning and Bias.name in model.terms else None
        self.returns = np.array([position == bias for position in walking])
        steady = [
            each
            for each in np.flatnonzero(free_parameters(fit)[block])
            if each == bias or each not in walking
        ]
        self.positions = np.array([*walking, *steady])

        n_cells = model.n_rows * self.k * len(self.positions)
        shortest = _SHORTEST_IF_RETURNING if returning else _SHORTEST_STRETCH
        length = max(shortest, n_cells // _MOST_CELLS)
        starts, self.gaps = _stretches(model.n_rows, length, blocks)
        lengths = np.diff(starts, append=model.n_rows)
        self.stretch = np.repeat(np.arange(len(starts)), lengths)
        self._filled = np.arange(length) < lengths[:, None]  # short stretches are padded with zeros

        if Bias.name in model.terms and model.index(Bias.name) not in self.positions:
            # A fixed bias cannot take up the columns' means, so they get them back.
            design = design - model.unscaling()[model.index(Bias.name), block, None] / model.family.unit
        self.scale = np.sqrt(np.einsum("kn,kn->k", design, design) / model.n_rows)[self.positions]
        self._columns = np.zeros((len(starts), len(self.positions) + last_response, length))
        for index, position in enumerate(self.positions):
            self._columns[:, index][self._filled] = design[position] / self.scale[index]
        if last_response:
            self._columns[:, -1][self._filled] = _last_responses(model.family)
        self.start_sd = _START_SD * max(1.0, float((fit.parameters[block] @ design).std()))
        self._cost_slope, self._cost_curvature = self._costs()
        self.origin = np.zeros(len(self._cost_slope))

    def split(self, point: Floats) -> tuple[Floats, Floats]:
        """The walks, of shape (n_stretches, k), and the steady parameters."""
        n_walking = len(self._columns) * self.k
        return point[:n_walking].reshape(-1, self.k), point[n_walking:]

    def links(self, steps: Floats, memory: float = np.inf) -> Links:
        """The links between stretches, from the steps' variances and the memory of a bias that returns."""
        kept = np.exp(np.outer(self.gaps[0], self.returns) / -memory)
        return Links(kept, self.gaps.T @ steps)

    def expand(self, point: Floats) -> Expansion:
        """The log-likelihood and its two derivatives at a point, summed over each stretch's trials."""
        k = self.k
        columns = self._columns
        walks, steady = self.split(point)
        parameters = np.hstack([walks, np.tile(steady, (len(walks), 1))])
        value, slopes, curvatures = self._each_trial(np.einsum("tk,tkl->tl", parameters, columns))
        value -= float(point @ (self._cost_slope + self._cost_curvature * point / 2))

        sums = np.einsum("tkl,tl->tk", columns, slopes)
        gradient = np.append(sums[:, :k], sums[:, k:].sum(axis=0))
        gradient -= self._cost_slope + self._cost_curvature * point

        weighted = columns * curvatures[:, None, :]
        products = weighted[:, :k] @ columns.mT
        among_steady = np.tensordot(weighted[:, k:], columns[:, k:], ((0, 2), (0, 2)))
        of_walks, of_steady = self.split(self._cost_curvature)
        products[:, range(k), range(k)] += of_walks
        information = Information(products[..., :k], products[..., k:], among_steady + np.diag(of_steady))
        return Expansion(point, value, gradient, information, slopes)

    def scores(self, at: Expansion, posterior: Posterior) -> Floats:
        """Each trial's slope along the posterior's loadings: (m, n_trials)."""
        walks = posterior.walks(posterior.loadings)
        steady = posterior.loadings[len(walks) * self.k :]
        shifts = self._columns[:, : self.k].mT @ walks + self._columns[:, self.k :].mT @ steady
        scores: Floats = shifts[self._filled].T * at.slopes[self._filled]
        return scores

    def _each_trial(self, shifts: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood with these shifts of the mean, and each trial's slope and curvature in it.

        With lapses the curvature can be negative. So a binary one is the expected one, P′²/(P(1 − P)), and
        any other is then the mean squared slope.
        """
        model = copy(self.fit.model)
        model.offset = shifts[self._filled] + (0 if model.offset is None else model.offset)
        found = model.log_probability(self.fit.parameters[None])
        log = found.value[0]
        slope = found.slopes[MEAN][0]
        curvature = found.curvatures[MEAN, MEAN][0]
        if isinstance(model.family, Binary):
            curvature = slope**2 * np.exp(log) / np.maximum(-np.expm1(log), np.finfo(float).eps)
        elif curvature.min() < 0:
            curvature = np.full_like(curvature, np.mean(slope**2))
        counts = 1 if model.frequencies is None else model.frequencies
        slopes, curvatures = np.zeros((2, *shifts.shape))
        slopes[self._filled] = counts * slope
        curvatures[self._filled] = counts * curvature
        return float((counts * log).sum()), slopes, curvatures

    def _costs(self) -> tuple[Floats, Floats]:
        """The slope and the curvature of the terms' penalties and the priors, at the steady fit.

        Expanded there, penalties hold even where a walk leaves its term's bounds.
        """
        fit = self.fit
        model = fit.model
        penalties = np.zeros((2, len(fit.parameters)))
        for name, term in model.terms.items():
            if penalty := term.penalty(fit.parameters[None, model.block(name)]):
                penalties[:1, model.block(name)] = penalty.slope
                penalties[1:, model.block(name)] = penalty.curvature
        slope = self._spread(penalties[0, self.positions] / self.scale)
        curvature = self._spread(np.maximum(penalties[1, self.positions], 0) / self.scale**2)
        walks, steady = self.split(curvature)
        walks[0] += self.start_sd**-2
        steady += self.start_sd**-2
        return slope, curvature

    def _spread(self, values: Floats) -> Floats:
        """A number for each parameter as a vector, with a walk's shared out among its stretches."""
        n_stretches, n_columns, _ = self._columns.shape
        values = np.pad(values, (0, n_columns - len(values)))  # the last response costs nothing
        return np.append(np.tile(values[: self.k] / n_stretches, n_stretches), values[self.k :])


def _last_responses(family: Family) -> Floats:
    """The response before each trial, as ±1 or in SDs. The first trial has 0."""
    past = family.responses[:-1]
    if isinstance(family, Binary):
        return np.append(0, 2.0 * past - 1)
    return np.append(0, (past - past.mean()) / past.std())


def _stretches(n_trials: int, length: int, blocks: Ints | None) -> tuple[Ints, Floats]:
    """Each stretch's first trial, and the trials and new blocks between neighbours: (1 or 2, n_moves)."""
    changes = np.flatnonzero(np.diff([] if blocks is None else blocks)) + 1
    if len(changes) * _SHORTEST_STRETCH > n_trials:  # interleaved
        changes = changes[:0]
    _, first_in_stretch = np.unique(changes // length, return_index=True)
    starts = np.union1d(np.arange(0, n_trials, length), changes[first_in_stretch])
    middles = (starts + np.append(starts[1:], n_trials) - 1) / 2
    gaps = np.diff([middles, np.searchsorted(changes, middles, side="right")])
    return starts, gaps[gaps.any(axis=1)]
