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

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.model.drift_posterior import Information, Links, Posterior
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import NO_CONVERGENCE, Fit
from idealobserver.model.terms import Bias
from idealobserver.stats.dependence import seem_sorted
from idealobserver.stats.design import TINY_SINGLE, check_trial_count

# The work grows with the square of their number. At this many, a million trials take about a minute.
MOST_WALKS = 50
# Fewer trials than this say next to nothing about a weight, so shorter stretches would only cost time.
_SHORTEST_STRETCH = 10
# But drift within a stretch looks like history. At this length a fast one adds under 0.02 to its weight.
_SHORTEST_IF_RETURNING = 4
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
# The trials over which a bias may return to its level. A slower return is as good as none, and a faster one
# cannot be told from history.
_MEMORIES = (320, 160, 80, 40, 20, 10)
# What rounding leaves of a fixed parameter's standard error.
_NO_ERROR = 1e-7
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
        Twice the gain in log evidence over no drift. Both models give the last response a weight, for an
        observer who repeats it would otherwise seem to drift.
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
    _scores: Floats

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

    def influence(self, name: str) -> Floats:
        """How much each trial moves those estimates: (n_parameters, n_trials)."""
        return self._loadings[self.fit.model.block(name), : len(self._scores)] @ self._scores


def random_walk(
    fit: Fit, walking: Sequence[str], *, blocks: Ints | None = None, returning: bool = False
) -> Walk:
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
    returning : bool
        Let the bias return towards a level of its own, if that has more evidence. A plain walk is too smooth
        for a bias that does, and leaves the rest to look like an effect of the last response.
    """
    if fit.status != OK:
        raise NotMeasurableError(fit.status.cause, fit.status.detail)
    check_trial_count(fit.model.n_rows)
    if seem_sorted(fit.model.family.responses):
        raise NotMeasurableError(
            "rows not in order of time", "the response hardly ever changes from one row to the next"
        )
    names = _walking_parameters(fit, walking)
    try:
        statistic = _Search(_Trials(fit, names, blocks, last_response=True)).statistic()
        trials = _Trials(fit, names, blocks, returning=returning)
        search = _Search(trials)
        peak = search.best()
        return _in_user_units(trials, peak, search.wider(peak), statistic)
    except np.linalg.LinAlgError:
        raise _unsettled() from None


def free_parameters(fit: Fit) -> Bools:
    """Those that are not on a bound, and that neither the model nor a larger fit holds fixed."""
    per_unit = np.abs(np.diag(fit.model.user_jacobian(fit.parameters)))
    return fit.interior & (fit.errors > _NO_ERROR * per_unit)


def _walking_parameters(fit: Fit, walking: Sequence[str]) -> dict[int, str]:
    """Their names, by their positions in the model."""
    model = fit.model
    free = free_parameters(fit)
    names = {
        position: name
        for term in walking
        if term in model.terms
        for position, name in enumerate(model.terms[term].parameters, model.index(term))
        if free[position]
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
    slopes: Floats  # of each trial in the mean, by stretch


class _Trials:
    """The trials by stretch, with the columns of k walking and then m steady parameters."""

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
        length = max(_SHORTEST_IF_RETURNING if returning else _SHORTEST_STRETCH, n_cells // _MOST_CELLS)
        starts, self.gaps = _stretches(model.n_rows, length, blocks)
        lengths = np.diff(starts, append=model.n_rows)
        self.stretch = np.repeat(np.arange(len(starts)), lengths)
        self._filled = np.arange(length) < lengths[:, None]  # short stretches are padded with zeros

        if Bias.name in model.terms and model.index(Bias.name) not in self.positions:
            # A fixed bias cannot take up the columns' means, so they get them back.
            design = design - model.unscaling()[model.index(Bias.name), block, None]
        self.scale = np.sqrt(np.einsum("kn,kn->k", design, design) / model.n_rows)[self.positions]
        self._columns = np.zeros((len(starts), len(self.positions) + last_response, length))
        for index, position in enumerate(self.positions):
            self._columns[:, index][self._filled] = design[position] / self.scale[index]
        if last_response:
            self._columns[:, -1][self._filled] = np.append(0, 2.0 * model.family.responses[:-1] - 1)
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

    def links(self, steps: Floats, memory: float = np.inf) -> Links:
        """Those between stretches, from the steps' variances and the memory of a bias that returns."""
        return Links(np.exp(np.outer(self.gaps[0], self.returns) / -memory), self.gaps.T @ steps)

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
        return _Expansion(point, value, gradient, information, slopes)

    def scores(self, at: _Expansion, posterior: Posterior) -> Floats:
        """Each trial's slope along the posterior's loadings: (m, n_trials)."""
        walks = posterior.walks(posterior.loadings)
        steady = posterior.loadings[len(walks) * self.k :]
        shifts = self._columns[:, : self.k].mT @ walks + self._columns[:, self.k :].mT @ steady
        scores: Floats = shifts[self._filled].T * at.slopes[self._filled]
        return scores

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
        n_stretches, n_columns, _ = self._columns.shape
        values = np.pad(values, (0, n_columns - len(values)))  # the last response costs nothing
        return np.append(np.tile(values[: self.k] / n_stretches, n_stretches), values[self.k :])


class _Peak(NamedTuple):
    """The most probable paths, under the steps' variances of shape (1 or 2, k)."""

    at: _Expansion
    steps: Floats
    memory: float
    posterior: Posterior

    @property
    def evidence(self) -> float:
        """Laplace's approximation to its logarithm, up to a constant."""
        links = self.posterior.links
        narrowing = self.posterior.log_determinant + float(np.log(links.variances).sum())
        return self.at.value - links.cost(self.at.point) - narrowing / 2


class _Search:
    """The search for the steps with the most evidence."""

    def __init__(self, trials: _Trials) -> None:
        self._trials = trials
        self._origin = trials.expand(trials.origin)
        totals = trials.gaps.sum(axis=1, keepdims=True)
        # The variance of steps that add up to one standard error of a steady estimate.
        visible = 1 / (totals * np.einsum("tkk->k", self._origin.information.walks))
        self._least = _AT_REST * visible
        self._most = (_LARGEST_STEP * trials.start_sd) ** 2 * totals[0] / totals
        self._first = np.minimum(_FIRST_PIECES**2 * visible, self._most)

    def best(self) -> _Peak:
        """A plain walk, or one whose bias returns if it may and that has more evidence."""
        peaks = [self._climb(self._origin, self._first)]
        for memory in _MEMORIES if self._trials.returns.any() else ():
            peaks.append(self._climb(peaks[-1].at, peaks[-1].steps, memory))
            if len(peaks) > 2 and peaks[-1].evidence < peaks[-2].evidence:
                break
        return max(peaks, key=lambda peak: peak.evidence)

    def wider(self, peak: _Peak) -> _Peak:
        """The same at the mode of the log steps, under a flat prior on their SDs.

        Weak drift often has the most evidence at a step of zero, whose bands would be those of a steady fit.
        """
        return self._climb(peak.at, np.maximum(peak.steps, self._first / _FIRST_PIECES), peak.memory, prior=1)

    def statistic(self) -> float:
        """Twice the gain in log evidence over no drift."""
        at_rest = self._climb(self._origin, self._least, most=self._least)
        return 2 * max(self.best().evidence - at_rest.evidence, 0)

    def _climb(
        self,
        here: _Expansion,
        steps: Floats,
        memory: float = np.inf,
        *,
        prior: float = 0.0,
        most: Floats | None = None,
    ) -> _Peak:
        """Alternate a Newton step for the paths with an update of the steps' variances.

        The update is Fellner and Schall's. It multiplies a variance by the ratio of the squared moves that
        were found to those that it leads one to expect. ``prior`` is the power of each step's SD by which the
        evidence is weighted.
        """
        gaps = self._trials.gaps
        limits = (self._least, self._most if most is None else most)
        for _ in range(_MOST_ROUNDS):
            links = self._trials.links(steps, memory)
            variances = links.variances
            posterior = Posterior(here.information, links)
            gradient = here.gradient - links.tension(links.moves(here.point) / variances, len(here.point))
            newton = posterior.solve(gradient)

            found = gaps @ (links.moves(here.point + newton) / variances) ** 2 + prior / steps
            expected = gaps @ ((variances - posterior.move_variances()) / variances**2)
            updated = np.clip(steps * found / np.maximum(expected, TINY_SINGLE), *limits)
            gain = gradient @ newton + np.sum((found - expected) * (updated - steps))
            here = self._risen(here, newton, links)
            if gain < 2 * _NO_GAIN:
                return _Peak(here, steps, memory, posterior)
            steps = updated
        raise _unsettled()

    def _risen(self, here: _Expansion, step: Floats, links: Links) -> _Expansion:
        """Take the step, halving it until it rises."""
        height = here.value - links.cost(here.point)
        for halvings in range(_MOST_HALVINGS):
            there = self._trials.expand(here.point + step / 2**halvings)
            if there.value - links.cost(there.point) >= height - _NO_GAIN:
                return there
        return here


def _in_user_units(trials: _Trials, peak: _Peak, wider: _Peak, statistic: float) -> Walk:
    """The estimates at the peak, with their mean squared errors under the wider posterior."""
    fit = trials.fit
    k = trials.k
    walking = trials.positions[:k]
    to_user = fit.model.user_jacobian(fit.parameters)[:, trials.positions] / trials.scale
    from_walks = to_user[walking, :k]
    from_steady = to_user[:, k:]

    walks, steady = trials.split(peak.at.point)
    estimates = fit.estimates + from_steady @ steady
    posterior = wider.posterior
    loadings = np.column_stack([posterior.loadings, wider.at.point - peak.at.point])
    steady_loadings = from_steady @ loadings[walks.size :]
    walk_loadings = from_walks @ posterior.walks(loadings) + steady_loadings[walking]
    return Walk(
        fit,
        trials.names,
        trials.stretch,
        estimates[walking] + walks @ from_walks.T,
        from_walks @ posterior.covariances @ from_walks.T + walk_loadings @ walk_loadings.mT,
        np.sqrt(peak.steps) * np.diag(from_walks),
        statistic,
        estimates,
        steady_loadings,
        trials.scores(peak.at, peak.posterior),
    )


def _unsettled() -> NotMeasurableError:
    return NotMeasurableError(NO_CONVERGENCE, "the drifting fit did not settle. Try fewer features")
