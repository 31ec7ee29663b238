"""Drift: parameters of the mean as Gaussian random walks, after Roy et al. (2021, Neuron 109:597).

The walks are constant over short stretches of trials. Their steps maximise Laplace's approximation to the
evidence. All is measured from the steady fit, in units in which every column has a mean square of 1.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.model.drift_posterior import Information, Posterior
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import NO_CONVERGENCE, Fit
from idealobserver.stats.design import check_trial_count

# The work grows with the square of their number. At this many, a million trials take about a minute.
MOST_WALKS = 50
# Fewer trials than this say next to nothing about a weight, so shorter stretches would only cost time.
_SHORTEST_STRETCH = 10
# Stretches are lengthened until their information has at most this many cells, which bounds the memory.
_MOST_CELLS = 1_000_000
# The prior's SD at the first trial, in SDs of the noise, or of the steady fit's mean if that is larger.
_START_SD = 5.0
# A walk is at rest if its variance over the whole experiment is this share of a steady estimate's.
_AT_REST = 0.01
# The search starts from walks that the trials could follow in this many pieces, and never lets one move by
# more per trial than this share of the prior's SD: that would be noise, and no longer drift.
_FIRST_PIECES = 10
_LARGEST_STEP = 0.05
# A step's log variance is in doubt by at most this SD, which spans the range in which it was sought.
_LOG_STEP_SD = 5.0
# The search ends when a round promises less than this gain in log evidence.
_NO_GAIN = 1e-3
_MOST_ROUNDS = 300
_MOST_HALVINGS = 20


@dataclass(frozen=True)
class Walk:
    """Parameters over time, in the user's units. Covariances allow for the uncertainty of the steps.

    Attributes
    ----------
    fit : Fit
        The steady fit, whose rates and δ were kept.
    names : tuple of str
        One for each of the k walking parameters, in the order in which their terms were named.
    stretch : int array, shape (n_trials,)
    means : array, shape (n_stretches, k)
    covariances : array, shape (n_stretches, k, k)
    steps : array, shape (1, k), or (2, k) with blocks
        The SD of each walk's step per trial, and of its further step at a new block.
    statistic : float
        Twice the gain in log evidence over no drift.
    """

    fit: Fit
    names: tuple[str, ...]
    stretch: Ints
    means: Floats
    covariances: Floats
    steps: Floats
    statistic: float
    _estimates: Floats
    _loadings: Floats

    @property
    def df(self) -> int:
        """The number of steps that were fitted."""
        return self.steps.size

    @property
    def p(self) -> float:
        """For no drift, from χ². It errs on the safe side, as steps cannot be negative."""
        return float(chdtrc(self.df, self.statistic))

    def steady(self, name: str) -> tuple[Floats, Floats]:
        """The estimates of a term that did not walk, and their covariance, whatever the walks did."""
        block = self.fit.model.block(name)
        return self._estimates[block], self._loadings[block] @ self._loadings[block].T


def random_walk(fit: Fit, walking: Sequence[str], *, blocks: Ints | None = None) -> Walk:
    """Let some terms of the mean drift, and refit its other terms beside them.

    Raises `NotMeasurableError` if the steady fit failed, or the walks cannot be fitted.

    Parameters
    ----------
    fit : Fit
        Of a `Binary` family, to trials in order of time.
    walking : sequence of str
        The terms that drift. One that the model lacks, and any parameter that is fixed or on a bound, is
        passed over. The bias takes up the means of standardised terms, so name it if one of them walks.
    blocks : int array, shape (n_trials,), optional
        Each trial's block. The walks take a further step where it changes, unless blocks are interleaved.
    """
    if fit.status != OK:
        raise NotMeasurableError(fit.status.cause, fit.status.detail)
    check_trial_count(fit.model.n_rows)
    trials = _Trials(fit, _walking_parameters(fit, walking), blocks)
    try:
        return _search(trials)
    except np.linalg.LinAlgError:
        raise _unsettled() from None


def _walking_parameters(fit: Fit, walking: Sequence[str]) -> dict[int, str]:
    """Their names, by their positions in the model."""
    model = fit.model
    names = {
        position: name
        for term in walking
        if term in model.terms
        for position, name in enumerate(model.terms[term].parameters, model.index(term))
        if fit.interior[position]
    }
    if not names:
        raise NotMeasurableError("nothing to drift", "every parameter that could is fixed")
    if len(names) > MOST_WALKS:
        raise NotMeasurableError(
            "too many weights",
            f"{len(names):,} would drift, and at most {MOST_WALKS} can. Choose fewer features, or average "
            "neighbouring ones",
        )
    return names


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


class _Expansion(NamedTuple):
    """The log-likelihood about a point, with the terms' penalties and the prior of the first stretch."""

    point: Floats
    value: float
    gradient: Floats
    information: Information


class _Trials:
    """The trials by stretch, with the columns of k walking and then m steady parameters."""

    def __init__(self, fit: Fit, walking: dict[int, str], blocks: Ints | None) -> None:
        model = fit.model
        block, design = model.channels[MEAN]
        assert design is not None
        self.fit = fit
        self.names = tuple(walking.values())
        self.k = len(walking)
        steady = [each for each in np.flatnonzero(fit.interior[block]) if each not in walking]
        self.positions = np.array([*walking, *steady])

        n_cells = model.n_rows * self.k * len(self.positions)
        length = max(_SHORTEST_STRETCH, n_cells // _MOST_CELLS)
        starts, self.gaps = _stretches(model.n_rows, length, blocks)
        lengths = np.diff(starts, append=model.n_rows)
        self.stretch = np.repeat(np.arange(len(starts)), lengths)
        self._filled = np.arange(length) < lengths[:, None]  # short stretches are padded with zeros

        self.scale = np.sqrt(np.einsum("kn,kn->k", design, design) / model.n_rows)[self.positions]
        self._columns = np.zeros((len(starts), len(self.positions), length))
        for index, position in enumerate(self.positions):
            self._columns[:, index][self._filled] = design[position] / self.scale[index]
        self.start_sd = _START_SD * max(1.0, float((fit.parameters[block] @ design).std()))

        # Penalties are expanded about the steady fit, so they hold even where a walk leaves its bounds.
        penalties = np.zeros((2, len(fit.parameters)))
        for name, term in model.terms.items():
            if penalty := term.penalty(fit.parameters[None, model.block(name)]):
                penalties[:1, model.block(name)] = penalty.slope
                penalties[1:, model.block(name)] = penalty.curvature
        self._cost_slope = self._spread(penalties[0, self.positions] / self.scale)
        self._cost_curvature = self._spread(np.maximum(penalties[1, self.positions], 0) / self.scale**2)
        self._cost_curvature[: self.k] += self.start_sd**-2
        self._cost_curvature[len(starts) * self.k :] += self.start_sd**-2
        self.origin = np.zeros(len(self._cost_slope))

    def split(self, point: Floats) -> tuple[Floats, Floats]:
        """The walks, of shape (n_stretches, k), and the steady parameters."""
        n_walking = len(self._columns) * self.k
        return point[:n_walking].reshape(-1, self.k), point[n_walking:]

    def moves(self, point: Floats) -> Floats:
        """The walks' changes from each stretch to the next."""
        return np.diff(self.split(point)[0], axis=0)

    def expand(self, point: Floats) -> _Expansion:
        """Sum each stretch's trials."""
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
        return _Expansion(point, value, gradient, information)

    def _each_trial(self, shifts: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood with these shifts of the mean, and each trial's slope and curvature in it.

        The curvature is the expected one, P′²/(P(1 − P)). With lapses the observed one can be negative.
        """
        model = copy(self.fit.model)
        model.offset = shifts[self._filled] + (0 if model.offset is None else model.offset)
        found = model.log_probability(self.fit.parameters[None])
        log = found.value[0]
        slope = found.slopes[MEAN][0]
        other = np.maximum(-np.expm1(log), np.finfo(float).eps)
        counts = 1 if model.frequencies is None else model.frequencies
        slopes, curvatures = np.zeros((2, *shifts.shape))
        slopes[self._filled] = counts * slope
        curvatures[self._filled] = counts * slope**2 * np.exp(log) / other
        return float((counts * log).sum()), slopes, curvatures

    def _spread(self, values: Floats) -> Floats:
        """A number for each parameter as a vector, with a walk's shared out among its stretches."""
        n_stretches = len(self._columns)
        return np.append(np.tile(values[: self.k] / n_stretches, n_stretches), values[self.k :])


def _search(trials: _Trials) -> Walk:
    """Alternate a Newton step for the paths with an update of the steps' variances.

    The update is Fellner and Schall's: it multiplies a variance by the ratio of the moves that were found to
    those that it leads one to expect.
    """
    gaps = trials.gaps
    here = trials.expand(trials.origin)
    precision = np.einsum("tkk->k", here.information.walks)
    visible = 1 / np.outer(gaps.sum(axis=1), precision)  # the variance that adds up to a standard error
    least = _AT_REST * visible
    most = (_LARGEST_STEP * trials.start_sd) ** 2 * gaps[0].sum() / gaps.sum(axis=1, keepdims=True)
    without_drift = _evidence(trials, here, Posterior(here.information, gaps.T @ least))

    steps = np.minimum(_FIRST_PIECES**2 * visible, most)
    for _ in range(_MOST_ROUNDS):
        variances = gaps.T @ steps
        posterior = Posterior(here.information, variances)
        gradient = here.gradient - _tension(trials, trials.moves(here.point) / variances)
        newton = posterior.solve(gradient)

        found = gaps @ (trials.moves(here.point + newton) / variances) ** 2
        expected = gaps @ ((variances - posterior.move_variances()) / variances**2)
        updated = np.clip(steps * found / np.maximum(expected, np.finfo(float).eps * found), least, most)
        gain = gradient @ newton + np.sum((found - expected) * (updated - steps))
        if gain < 2 * _NO_GAIN:
            statistic = 2 * max(_evidence(trials, here, posterior) - without_drift, 0)
            return _in_user_units(trials, here.point + newton, posterior, steps, statistic)
        here = _climb(trials, here, newton, variances)
        steps = updated
    raise _unsettled()


def _tension(trials: _Trials, pulls: Floats) -> Floats:
    """The slope of the walks' cost, as a vector, from its slope in each move."""
    tension = np.zeros_like(trials.origin)
    walks, _ = trials.split(tension)
    walks[1:] += pulls
    walks[:-1] -= pulls
    return tension


def _height(trials: _Trials, at: _Expansion, variances: Floats) -> float:
    """The log posterior, up to a constant."""
    return at.value - float(np.sum(trials.moves(at.point) ** 2 / variances)) / 2


def _evidence(trials: _Trials, peak: _Expansion, posterior: Posterior) -> float:
    """Laplace's approximation to its logarithm, up to a constant."""
    narrowing = posterior.log_determinant + float(np.log(posterior.variances).sum())
    return _height(trials, peak, posterior.variances) - narrowing / 2


def _climb(trials: _Trials, here: _Expansion, step: Floats, variances: Floats) -> _Expansion:
    """Take the step, halving it until it rises."""
    height = _height(trials, here, variances)
    for halvings in range(_MOST_HALVINGS):
        there = trials.expand(here.point + step / 2**halvings)
        if _height(trials, there, variances) >= height:
            return there
    return here


def _step_loadings(trials: _Trials, peak: Floats, posterior: Posterior, steps: Floats) -> Floats:
    """How the peak moves with each independent error in the steps (Kass and Steffey, 1989), as columns.

    The errors' precision is the average of the observed and the expected information about the log steps.
    """
    variances = posterior.variances
    pulls = trials.moves(peak) / variances
    changes = np.array(  # of each pull, with each log step: (n_steps, n_moves, k)
        [
            pulls * np.outer(gaps, own) / variances
            for gaps, row in zip(trials.gaps, steps, strict=True)
            for own in np.diag(row)
        ]
    )
    tensions = np.column_stack([_tension(trials, change) for change in changes])
    shifts = posterior.solve(tensions)
    information = (np.tensordot(changes * variances, changes, ((1, 2), (1, 2))) - tensions.T @ shifts) / 2
    information += np.eye(len(information)) * _LOG_STEP_SD**-2
    loadings: Floats = shifts @ np.linalg.inv(np.linalg.cholesky(information)).T
    return loadings


def _in_user_units(
    trials: _Trials, peak: Floats, posterior: Posterior, steps: Floats, statistic: float
) -> Walk:
    fit = trials.fit
    k = trials.k
    walking = trials.positions[:k]
    to_user = fit.model.user_jacobian(fit.parameters)[:, trials.positions] / trials.scale
    from_walks = to_user[walking, :k]
    from_steady = to_user[:, k:]

    walks, steady = trials.split(peak)
    estimates = fit.estimates + from_steady @ steady
    loadings = np.hstack([posterior.loadings, _step_loadings(trials, peak, posterior, steps)])
    steady_loadings = from_steady @ loadings[walks.size :]
    walk_loadings = from_walks @ posterior.walks(loadings) + steady_loadings[walking]
    return Walk(
        fit,
        trials.names,
        trials.stretch,
        estimates[walking] + walks @ from_walks.T,
        from_walks @ posterior.covariances @ from_walks.T + walk_loadings @ walk_loadings.mT,
        np.sqrt(steps) * np.diag(from_walks),
        statistic,
        estimates,
        steady_loadings,
    )


def _unsettled() -> NotMeasurableError:
    return NotMeasurableError(NO_CONVERGENCE, "the drifting fit did not settle. Try fewer features")
