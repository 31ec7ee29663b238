"""Fitting the population model: to every cell's trials, or to estimates with standard errors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.model.fitting import NO_CONVERGENCE
from idealobserver.model.population.cells import Cells
from idealobserver.model.population.design import Design
from idealobserver.model.population.inference import WIDE_SD, Population
from idealobserver.model.population.mixed import Prior, Solution, Summaries, diagonal
from idealobserver.model.population.skew import MOST_SKEWED, corrections
from idealobserver.model.responses.choices import Nominal

# At these limits a fit takes about half a minute and 1 GB: participants × coefficients², and the size of β.
_MOST_WORK = 2e6
_MOST_MEANS = 600
# The two-stage form is fitted to many quantities, so it takes fewer conditions.
_MOST_WITHIN = 40
_MOST_ROUNDS = 40
_MOST_REFITS = 6
_SLOWEST = 0.85  # of the ratios between the steps of a refit
_TINY = 1e-100  # keeps a divisor above zero
# The first rounds look for each cell's peak, before there is a posterior to average over.
_ROUNDS_AT_THE_MODE = 3
# A round moves the summaries by this share of the way, and no parameter by more than the longest step.
_DAMPING = 0.8
_LONGEST_STEP = 1.0
_FIRST_VARIANCE = 0.25
# Rounds end when no mean moves by more than this share of its standard error.
_SETTLED = 0.02
_UNSETTLED = 0.5  # at the last round, this share is no fit at all
_REFITS_SETTLED = 0.05
# With fewer participants, the bias from skewed posteriors is small beside a standard error.
_MANY = 30
# With this many means for each parameter, as for two conditions, fitting them inflates no estimate by much.
_FEW_MEANS = 2
_N_FOLDS = 8
# An estimate without a standard error has this one, as a share of the estimates' spread.
_LEAST_ERROR = 1e-4


class Parameter(NamedTuple):
    """One of each cell's parameters, with the normal prior on its mean.

    Attributes
    ----------
    fixed, common : bool
        Whether it is held at that mean, or shared by each participant's cells.
    spread : float
        Its usual SD between people, if it has no units and so that is known.
    skewed : bool
        Whether few trials leave its posterior far from normal.
    """

    name: str
    mean: float = 0.0
    sd: float = WIDE_SD
    fixed: bool = False
    common: bool = False
    spread: float = 0.0
    skewed: bool = False


class _State(NamedTuple):
    """Where a round left off: Σ, the cells' posteriors and summaries, and their gradients' bias."""

    between: Floats
    means: Floats
    covariances: Floats | None = None
    summaries: list[Floats] | None = None
    overfit: Floats | float = 0.0


class _Rounds:
    """Average each cell's likelihood over its posterior, solve the mixed model, and step Σ."""

    def __init__(self, cells: Cells, design: Design, parameters: Sequence[Parameter]) -> None:
        self.cells = cells
        self.design = design
        self.damping = _DAMPING
        self.coding, self.prior = _coefficients(design, parameters)
        self.offset = np.array([[each.mean * each.fixed] for each in parameters])
        skewed = np.flatnonzero([each.skewed and not each.fixed for each in parameters])
        n_corrected = MOST_SKEWED if design.n_participants >= _MANY else 0
        self.skewed = skewed[:n_corrected]

    def run(self, state: _State, predictors: Floats, *, at_the_mode: bool = False) -> tuple[_State, Solution]:
        summaries = self._summaries(state)
        # Refits take whole steps, unless the fit itself needed shorter ones.
        if state.summaries is not None and (len(predictors) == 1 or self.damping < _DAMPING):
            summaries = [
                old + self.damping * (new - old) for old, new in zip(state.summaries, summaries, strict=True)
            ]
        of_people = _of_participants(self.design, self.coding, *summaries)
        solution = Solution(of_people, state.between, predictors, self.prior)

        participants = self.design.participants
        coding = self.coding[self.design.within]
        step = coding @ solution.means[:, participants] + self.offset - state.means
        step /= np.maximum(np.abs(step).max(axis=2, keepdims=True) / _LONGEST_STEP, 1)
        if at_the_mode:
            return _State(state.between, state.means + step), solution
        covariances = self._in_cells(solution.covariances)
        means = state.means + step
        # Refits keep the whole fit's correction.
        overfit = self._overfit(solution, means, covariances) if len(predictors) == 1 else state.overfit
        between = solution.next_between(restrained=True)
        return _State(between, means, covariances, summaries, overfit), solution

    def _in_cells(self, covariances: Floats) -> Floats:
        """From each participant's coefficients to each cell's parameters, without a large copy per cell."""
        in_conditions: Floats = self.coding @ covariances[:, :, None] @ self.coding.mT
        return in_conditions[:, self.design.participants, self.design.within]

    def _overfit(self, solution: Solution, means: Floats, covariances: Floats) -> Floats | float:
        """Firth's correction to each cell's gradient, for the means beyond the first few.

        Every fitted mean follows some noise, which makes responses look less noisy and weights larger.
        Averaging over the uncertainty in β moves the gradient by as much again, and so measures the bias.
        """
        share = 1 - _FEW_MEANS / (self.design.predictors.shape[1] * len(self.design.within_coding))
        # For choices among several classes it overshoots, and leaves a bias three times that without it.
        if share <= 0 or isinstance(self.cells.family, Nominal):
            return 0.0
        pooling = np.eye(solution.between.shape[-1]) - solution.between[:, None] @ solution.weights
        from_beta = self._in_cells(pooling @ solution.mean_covariances @ pooling.mT)
        with_beta, _ = self.cells.averaged(means, covariances + from_beta)
        without, _ = self.cells.averaged(means, covariances)
        overfit: Floats = share * (with_beta - without)
        return overfit

    def _summaries(self, state: _State) -> list[Floats]:
        """The fields of `Summaries`, for each cell."""
        gradient, information = self.cells.averaged(state.means, state.covariances)
        shift = gradient - state.overfit + information @ (state.means - self.offset)
        if not len(self.skewed):
            return [information, shift]
        if state.covariances is None:
            return [information, shift, np.zeros_like(information)]
        more, surplus = corrections(
            self.cells, self.skewed, state.means, state.covariances, gradient, information
        )
        return [information, shift + more, surplus]


def is_too_large(design: Design, n_parameters: int) -> bool:
    """Whether cells with this many parameters are more than one model takes."""
    n_within = len(design.within_coding)
    q = n_parameters * n_within
    return (
        n_within > _MOST_WITHIN
        or design.n_participants * q**2 > _MOST_WORK
        or design.predictors.shape[1] * q > _MOST_MEANS
    )


def fit_population(
    cells: Cells, design: Design, parameters: Sequence[Parameter], start: Floats | None = None
) -> Population:
    """Fit the model to every cell's trials, from the priors' means or a ``start`` for each cell.

    Where trials are few, the means depend on Σ, and so vary more than a test that takes Σ as known allows.
    Refits without each fold of the participants measure by how much.
    """
    if is_too_large(design, len(parameters)):
        raise NotMeasurableError(
            "too many parameters",
            f"{len(parameters)} for each participant and condition. Use fewer features or factors",
        )
    rounds = _Rounds(cells, design, parameters)
    if start is None:
        start = np.tile([each.mean for each in parameters], (len(design.participants), 1))
    everyone = design.predictors[None]
    q = rounds.coding.shape[-1]
    state = _State(_FIRST_VARIANCE * np.eye(q)[None], start[None, :, :, None])
    beta = step = rounds.prior.mean
    for number in range(_MOST_ROUNDS):
        state, solution = rounds.run(state, everyone, at_the_mode=number < _ROUNDS_AT_THE_MODE - 1)
        errors = np.sqrt(diagonal(solution.covariance)).reshape(solution.beta.shape)
        last_step = step
        step = (solution.beta - beta) / errors
        beta = solution.beta
        if number > _ROUNDS_AT_THE_MODE and (np.abs(step) < _SETTLED).all():
            break
        if number > 2 * _ROUNDS_AT_THE_MODE and (step * last_step).sum() < -(last_step**2).sum() / 2:
            rounds.damping *= _DAMPING  # the means swing to and fro
    if not (np.abs(step) < _UNSETTLED).all():
        raise NotMeasurableError(
            NO_CONVERGENCE, "the conditions may be too unlike for one model. Analyse them apart"
        )

    refits = _refits(rounds, state, errors)
    return Population(design, rounds.coding, rounds.offset[:, 0], solution, refits=refits)


def _refits(rounds: _Rounds, state: _State, errors: Floats) -> Floats:
    """How β moves without each fold: refitted from the whole fit's ``state``, and with that state frozen.

    The first of the batch leaves out nobody. Taken from the others, it cancels what had not yet settled.
    """
    folds = _folds(rounds.design)
    state, solution = rounds.run(state, folds)
    assert state.covariances is not None
    state = state._replace(covariances=state.covariances.repeat(len(folds), axis=0))
    frozen = moved = settled = step = solution.beta[1:] - solution.beta[0]
    for _ in range(_MOST_REFITS):
        state, solution = rounds.run(state, folds)
        last_step = step
        step = solution.beta[1:] - solution.beta[0] - moved
        moved = moved + step
        # The steps shrink by a steady ratio, so those that are still to come have a known sum.
        ratio = (step * last_step).sum(axis=0) / ((last_step**2).sum(axis=0) + _TINY)
        earlier = settled
        settled = moved + step / (1 / np.clip(ratio, _TINY, _SLOWEST) - 1)
        if (np.linalg.norm(settled - earlier, axis=0) < _REFITS_SETTLED * errors).all():
            break
    return np.array([settled, frozen])


def fit_estimates(design: Design, estimates: Floats, errors: Floats) -> Iterator[Population]:
    """The two-stage form: a model for each row of estimates, (n_quantities, n_cells). NaN is left out."""
    size = max(design.n_participants, design.predictors.shape[1] ** 2) * len(design.within_coding) ** 2
    for some in blocks(len(estimates), int(_MOST_WORK // size)):
        yield from _fit_batch(design, estimates[some], errors[some])


def _fit_batch(design: Design, estimates: Floats, errors: Floats) -> list[Population]:
    known = np.isfinite(estimates)
    estimates = np.where(known, estimates, 0)
    n_known = np.maximum(known.sum(axis=1, keepdims=True), 1)
    centres = estimates.sum(axis=1, keepdims=True) / n_known
    centred = np.where(known, estimates - centres, 0)
    scales = np.sqrt((centred**2).sum(axis=1, keepdims=True) / n_known)
    scales[scales == 0] = 1
    precisions = np.where(known, np.fmax(errors / scales, _LEAST_ERROR) ** -2, 0)[..., None, None]

    # This prior is so wide that, with small errors, the tests are Student's to six digits.
    coding, prior = _coefficients(design, [Parameter("", sd=1e3)])
    summaries = _of_participants(design, coding, precisions, precisions * (centred / scales)[..., None, None])
    between: Floats = np.tile(np.eye(coding.shape[-1]), (len(estimates), 1, 1))
    for _ in range(_MOST_ROUNDS):
        solution = Solution(summaries, between, design.predictors[None], prior)
        earlier = between
        between = solution.next_between(restrained=False)
        if np.abs(between - earlier).max() < _SETTLED**2:
            break
    return [
        Population(design, coding * scale, centre, solution, member=member)
        for member, (centre, scale) in enumerate(zip(centres, scales, strict=True))
    ]


def _coefficients(design: Design, parameters: Sequence[Parameter]) -> tuple[Floats, Prior]:
    """The matrices from a participant's coefficients to each of their cells' parameters, and β's prior."""
    _, means, sds, fixed, common, spreads, _ = map(np.array, zip(*parameters, strict=True))
    n_within = len(design.within_coding)
    kept = np.concatenate([~fixed, np.tile(~fixed & ~common, n_within - 1)])
    coding = np.kron(design.within_coding, np.eye(len(parameters)))[:, kept]
    mean = np.zeros((design.predictors.shape[1], kept.sum()))
    mean[0, : (~fixed).sum()] = means[~fixed]
    precision = np.broadcast_to(np.tile(sds, n_within)[kept] ** -2.0, mean.shape)
    usual_variances = np.concatenate([spreads**2, np.zeros(len(spreads) * (n_within - 1))])[kept]
    return coding.reshape(n_within, len(parameters), -1), Prior(mean, precision, usual_variances)


def _of_participants(
    design: Design, coding: Floats, information: Floats, shift: Floats, surplus: Floats | None = None
) -> Summaries:
    """The summaries of cells, summed as those of their participants' coefficients."""

    def summed(of_cells: Floats) -> Floats:
        batch, _, *shape = of_cells.shape
        every = np.zeros((batch, design.n_participants, len(coding), *shape))
        every[:, design.participants, design.within] = of_cells
        stacked = every.reshape(*every.shape[:2], -1, shape[-1])
        total: Floats = coding.reshape(-1, coding.shape[-1]).T @ stacked
        return total

    own = coding[design.within]
    surplus_sums = None if surplus is None else summed(surplus @ own)
    return Summaries(summed(information @ own), summed(shift), surplus_sums)


def _folds(design: Design) -> Floats:
    """The predictors with everyone, and then without each fold. Every group is spread over the folds."""
    n_participants = design.n_participants
    fold = np.argsort(np.argsort(design.group, kind="stable")) % _N_FOLDS
    takes_part = fold != np.arange(-1, min(n_participants, _N_FOLDS))[:, None]
    predictors: Floats = takes_part[..., None] * design.predictors
    return predictors
