"""Drift: parameters of the mean as Gaussian random walks, after Roy et al. (2021).

The walks are constant over short stretches of trials. Their steps maximise Laplace's approximation to the
evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.model.drift_posterior import Links, Posterior
from idealobserver.model.drift_stretches import Expansion, Stretches, free_parameters
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import NO_CONVERGENCE, Fit
from idealobserver.model.lapses import LAPSE
from idealobserver.model.selection import lapses_earned
from idealobserver.stats.dependence import seem_sorted
from idealobserver.stats.design import TINY_SINGLE, check_trial_count

# The work grows with the square of their number. At this many, a million trials take about a minute.
MOST_WALKS = 50
# A walk is at rest if its variance over the whole experiment is this share of a steady estimate's.
_AT_REST = 0.01
# The search starts from walks that the trials could follow in this many pieces, and never lets one move by
# more per trial than this share of the prior's SD: that would be noise, and no longer drift.
_FIRST_PIECES = 10
_LARGEST_STEP = 0.05
# The trials over which a bias may return to its level. A slower return is as good as none, and a faster one
# cannot be told from history.
_MEMORIES = (320, 160, 80, 40, 20, 10)
# The search ends when a round promises less than this gain in log evidence.
_NO_GAIN = 3e-3
# An update seldom goes half of the way, so it is raised to a power, which shrinks each time it turns back.
_OVERSHOOT = 1.7
_DAMPING = 0.7
# Lapses that gain less than this in twice the steady log-likelihood are not tried beside the walks.
_WORTH_A_TRY = 1.0
# These two only bound the time of a search that does not settle.
_MOST_ROUNDS = 300
_MOST_HALVINGS = 10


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
    evidence : float
        Its logarithm, up to a constant that is shared by walks of the same terms on the same trials.
    """

    fit: Fit
    names: tuple[str, ...]
    stretch: Ints
    means: Floats
    covariances: Floats
    steps: Floats
    statistic: float
    evidence: float
    _estimates: Floats
    _loadings: Floats
    _scores: Floats

    @property
    def df(self) -> int:
        """The number of steps that were fitted."""
        return self.steps.size

    @property
    def p(self) -> float:
        """The p-value of no drift, from χ². It is conservative, as the steps' SDs cannot be negative."""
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
        To trials in order of time. The precision of continuous responses is kept.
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
        trials = Stretches(fit, names, blocks, returning=returning)
        search = _Search(trials)
        peak = search.best()
        wider = search.wider(peak)
        statistic = _Search(Stretches(fit, names, blocks, last_response=True)).statistic(wider.steps)
        return _in_user_units(trials, peak, wider, statistic)
    except np.linalg.LinAlgError:
        raise _unsettled() from None


def walk_with_earned_lapses(lapsing: Fit, walking: Sequence[str], *, blocks: Ints | None = None) -> Walk:
    """`random_walk`, which keeps a steady fit's lapses only if they are earned beside the walks.

    To a steady fit, the trials before an observer has learned look like lapses, which would inflate every
    path. And drift can hide true ones from it.
    """
    attentive = lapsing.with_terms(without=[LAPSE])
    walk = random_walk(attentive, walking, blocks=blocks)
    earned = partial(lapses_earned, lapsing)
    if not earned(lapsing.log_likelihood - attentive.log_likelihood, _WORTH_A_TRY):
        return walk
    with_lapses = random_walk(lapsing, walking, blocks=blocks)
    return with_lapses if earned(with_lapses.evidence - walk.evidence) else walk


def _walking_parameters(fit: Fit, walking: Sequence[str]) -> dict[int, str]:
    """The names of the parameters that drift, by their positions in the model."""
    model = fit.model
    free = free_parameters(fit)
    names = {
        position: name
        for term in walking
        if term in model.terms and model.terms[term].channel == MEAN
        for position, name in enumerate(model.terms[term].parameters, model.index(term))
        if free[position]
    }
    if not names:
        raise NotMeasurableError(
            "nothing to drift", "every parameter is fixed, or is one of a choice among several"
        )
    if len(names) > MOST_WALKS:
        raise NotMeasurableError(
            "too many weights",
            f"{len(names):,} would drift, and at most {MOST_WALKS} can. Choose fewer features, or average "
            "neighbouring ones",
        )
    return names


class _Peak(NamedTuple):
    """The most probable paths, under the steps' variances of shape (1 or 2, k)."""

    at: Expansion
    steps: Floats
    memory: float
    posterior: Posterior

    @property
    def evidence(self) -> float:
        """Laplace's approximation to the log evidence, up to a constant."""
        links = self.posterior.links
        narrowing = self.posterior.log_determinant + float(np.log(links.variances).sum())
        return self.at.value - links.cost(self.at.point) - narrowing / 2


class _Search:
    """The search for the steps with the most evidence."""

    def __init__(self, trials: Stretches) -> None:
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
        if not self._trials.returns.any():
            return peaks[0]
        for memory in _MEMORIES:
            peaks.append(self._climb(peaks[-1].at, peaks[-1].steps, memory))
            if len(peaks) > 2 and peaks[-1].evidence < peaks[-2].evidence:
                break
        return max(peaks, key=lambda peak: peak.evidence)

    def wider(self, peak: _Peak) -> _Peak:
        """The paths at the mode of the log steps, under a flat prior on their SDs.

        Weak drift often has the most evidence at a step of zero, whose bands would be those of a steady fit.
        """
        return self._climb(peak.at, np.maximum(peak.steps, self._first / _FIRST_PIECES), peak.memory, prior=1)

    def statistic(self, start: Floats) -> float:
        """Twice the gain in log evidence over no drift, searching from these steps."""
        at_rest = self._climb(self._origin, self._least, most=self._least)
        return 2 * max(self._climb(at_rest.at, start).evidence - at_rest.evidence, 0)

    def _climb(
        self,
        here: Expansion,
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
        power = np.full(steps.shape, _OVERSHOOT)
        last_ratio = np.ones(steps.shape)
        for _ in range(_MOST_ROUNDS):
            links = self._trials.links(steps, memory)
            variances = links.variances
            posterior = Posterior(here.information, links)
            gradient = here.gradient - links.tension(links.moves(here.point) / variances, len(here.point))
            newton = posterior.solve(gradient)

            found = gaps @ (links.moves(here.point + newton) / variances) ** 2 + prior / steps
            expected = gaps @ ((variances - posterior.move_variances()) / variances**2)
            ratio = found / np.maximum(expected, TINY_SINGLE)
            power[(ratio - 1) * (last_ratio - 1) < 0] *= _DAMPING
            last_ratio = ratio
            updated = np.clip(steps * ratio**power, *limits)
            gain = gradient @ newton + np.sum((found - expected) * (updated - steps))
            here = self._risen(here, newton, links)
            if gain < 2 * _NO_GAIN:
                return _Peak(here, steps, memory, posterior)
            steps = updated
        raise _unsettled()

    def _risen(self, here: Expansion, step: Floats, links: Links) -> Expansion:
        """Take the step, halving it until it rises."""
        height = here.value - links.cost(here.point)
        for halvings in range(_MOST_HALVINGS):
            there = self._trials.expand(here.point + step / 2**halvings)
            if there.value - links.cost(there.point) >= height:
                return there
        return here


def _in_user_units(trials: Stretches, peak: _Peak, wider: _Peak, statistic: float) -> Walk:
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
        fit=fit,
        names=trials.names,
        stretch=trials.stretch,
        means=estimates[walking] + walks @ from_walks.T,
        covariances=from_walks @ posterior.covariances @ from_walks.T + walk_loadings @ walk_loadings.mT,
        steps=np.sqrt(peak.steps) * np.diag(from_walks),
        statistic=statistic,
        evidence=peak.evidence - len(trials.positions) * np.log(trials.start_sd),  # the priors' normalisers
        _estimates=estimates,
        _loadings=steady_loadings,
        _scores=trials.scores(peak.at, peak.posterior),
    )


def _unsettled() -> NotMeasurableError:
    return NotMeasurableError(NO_CONVERGENCE, "the drifting fit did not settle. Try fewer features")
