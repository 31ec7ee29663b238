"""Fitting the population model: to every cell's trials, or to estimates with standard errors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.model.population.cells import Cells
from idealobserver.model.population.design import Design
from idealobserver.model.population.inference import WIDE, Population
from idealobserver.model.population.mixed import Prior, Solution, Summaries

# At these limits a fit takes about half a minute and 1 GB: participants × coefficients², and the size of β.
_MOST_WORK = 2e6
_MOST_MEANS = 600
# The two-stage form is fitted to many quantities, so it takes fewer conditions.
_MOST_WITHIN = 40
_MOST_ROUNDS = 40
_MOST_REFITS = 10
# The first rounds look for each cell's peak, before there is a posterior to average over.
_ROUNDS_AT_THE_MODE = 3
# A round moves the summaries by this share of the way, and no parameter by more than the longest step.
_DAMPING = 0.8
_LONGEST_STEP = 1.0
_FIRST_VARIANCE = 0.25
# Rounds end when no mean moves by more than this share of its standard error.
_SETTLED = 0.02
_N_FOLDS = 8
# An estimate without a standard error has this one, as a share of the estimates' spread.
_LEAST_ERROR = 1e-4


class Parameter(NamedTuple):
    """One of each cell's parameters, with the prior on its mean.

    It may be ``fixed`` at that mean, or ``common`` to each participant's cells.
    """

    name: str
    mean: float = 0.0
    sd: float = WIDE
    fixed: bool = False
    common: bool = False


class _State(NamedTuple):
    """Where a round left off: each cell's posterior, the participants' summaries, and Σ."""

    means: Floats
    covariances: Floats | None
    summaries: Summaries | None
    between: Floats


class _Rounds:
    """Average each cell's likelihood over its posterior, solve the mixed model, and step Σ."""

    def __init__(self, cells: Cells, design: Design, parameters: Sequence[Parameter]) -> None:
        self.cells = cells
        self.design = design
        self.coding, self.prior = _coefficients(design, parameters)
        self.offset = np.array([[each.mean * each.fixed] for each in parameters])

    def run(self, state: _State, predictors: Floats, *, at_the_mode: bool = False) -> tuple[_State, Solution]:
        summaries = self.summarised(state)
        if state.summaries is not None:
            moved = (
                old + _DAMPING * (new - old) for old, new in zip(state.summaries, summaries, strict=True)
            )
            summaries = Summaries(*moved)
        if len(predictors) > len(state.between):  # the refits share their first summaries
            summaries = Summaries(*(each.repeat(len(predictors), axis=0) for each in summaries))
        solution = Solution(summaries, state.between, predictors, self.prior)

        participants = self.design.participants
        coding = self.coding[self.design.within]
        step = coding @ solution.means[:, participants] + self.offset - state.means
        step /= np.maximum(np.abs(step).max(axis=2, keepdims=True) / _LONGEST_STEP, 1)
        if at_the_mode:
            return _State(state.means + step, None, None, state.between), solution
        covariances = coding @ solution.covariances[:, participants] @ coding.mT
        between = solution.next_between(restrained=True)
        return _State(state.means + step, covariances, summaries, between), solution

    def summarised(self, state: _State) -> Summaries:
        gradient, information = self.cells.averaged(state.means, state.covariances)
        shift = gradient + information @ (state.means - self.offset)
        return _of_participants(Summaries(information, shift), self.design, self.coding)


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
    cells: Cells, design: Design, parameters: Sequence[Parameter], start: Floats
) -> Population:
    """Fit the model to every cell's trials, from parameters of shape (n_cells, n_parameters).

    Where trials are few, the means depend on Σ, and so vary more than a test that takes Σ as known allows.
    Refits without each fold of the participants measure by how much.
    """
    if is_too_large(design, len(parameters)):
        raise NotMeasurableError(
            "too many parameters",
            f"{len(parameters)} for each participant and condition. Use fewer features or factors",
        )
    rounds = _Rounds(cells, design, parameters)
    everyone = design.predictors[None]
    q = rounds.coding.shape[-1]
    state = _State(start[None, :, :, None], None, None, _FIRST_VARIANCE * np.eye(q)[None])
    beta = np.inf
    for number in range(_MOST_ROUNDS):
        state, solution = rounds.run(state, everyone, at_the_mode=number < _ROUNDS_AT_THE_MODE - 1)
        errors = np.sqrt(solution.covariance.diagonal(axis1=1, axis2=2)).reshape(solution.beta.shape)
        change = np.abs((solution.beta - beta) / errors).max()
        beta = solution.beta
        if number > _ROUNDS_AT_THE_MODE and change < _SETTLED:
            break

    folds = _folds(design)
    refitted, frozen = rounds.run(state, folds)
    deviations = frozen.beta[1:] - frozen.beta[0]
    for n2 in range(_MOST_REFITS):
        refitted, refit = rounds.run(refitted, folds)
        earlier, deviations = deviations, refit.beta[1:] - refit.beta[0]
        if (np.square(deviations - earlier).sum(axis=0) < (_SETTLED * errors) ** 2).all():
            break
    p = Population(
        design,
        rounds.coding,
        rounds.offset[:, 0],
        solution,
        rounds.prior,
        refits=(deviations, frozen.beta[1:] - frozen.beta[0]),
    )
    p.info = (number, n2, change)
    return p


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
    summaries = Summaries(precisions, precisions * (centred / scales)[..., None, None])
    summaries = _of_participants(summaries, design, coding)
    predictors = design.predictors[None].repeat(len(estimates), axis=0)
    between = np.eye(coding.shape[-1])[None]
    for _ in range(_MOST_ROUNDS):
        solution = Solution(summaries, between, predictors, prior)
        earlier, between = between, solution.next_between(restrained=False)
        if np.abs(between - earlier).max() < _SETTLED**2:
            break
    return [
        Population(design, coding * scale, centre, solution, prior, member=member)
        for member, (centre, scale) in enumerate(zip(centres, scales, strict=True))
    ]


def _coefficients(design: Design, parameters: Sequence[Parameter]) -> tuple[Floats, Prior]:
    """The matrices from a participant's coefficients to each of their cells' parameters, and β's prior."""
    _, means, sds, fixed, common = map(np.array, zip(*parameters, strict=True))
    n_within = len(design.within_coding)
    kept = np.concatenate([~fixed, np.tile(~fixed & ~common, n_within - 1)])
    coding = np.kron(design.within_coding, np.eye(len(parameters)))[:, kept]
    mean = np.zeros((design.predictors.shape[1], kept.sum()))
    mean[0, : (~fixed).sum()] = means[~fixed]
    precision = np.broadcast_to(np.tile(sds, n_within)[kept] ** -2.0, mean.shape)
    return coding.reshape(n_within, len(parameters), -1), Prior(mean, precision)


def _of_participants(summaries: Summaries, design: Design, coding: Floats) -> Summaries:
    """The summaries of cells, summed as those of their participants' coefficients."""
    n_within, n_parameters, q = coding.shape
    batch = len(summaries.shift)
    both = np.zeros((batch, design.n_participants, n_within, n_parameters, q + 1))
    own = summaries.information @ coding[design.within]
    both[:, design.participants, design.within] = np.concatenate([own, summaries.shift], axis=-1)
    summed = coding.reshape(-1, q).T @ both.reshape(batch, design.n_participants, -1, q + 1)
    return Summaries(summed[..., :q], summed[..., q:])


def _folds(design: Design) -> Floats:
    """The predictors with everyone, and then without each fold. Every group is spread over the folds."""
    n_participants = design.n_participants
    fold = np.argsort(np.argsort(design.group, kind="stable")) % _N_FOLDS
    takes_part = fold != np.arange(-1, min(n_participants, _N_FOLDS))[:, None]
    predictors: Floats = takes_part[..., None] * design.predictors
    return predictors
