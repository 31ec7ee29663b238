"""The action of least expected loss (Schrater's equations 2 and 7). Every ideal observer decides here."""

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, Ints, as_floats
from idealobserver.core.errors import InputError
from idealobserver.core.seeds import generator

# Expected losses closer than this share of their size differ by rounding alone.
_TIE = 1e-12


def decide(
    log_likelihoods: ArrayLike,
    *,
    prior: ArrayLike | None = None,
    loss: ArrayLike | None = None,
    seed: int = 0,
) -> Ints:
    """Choose, on each trial, the action whose expected cost is lowest.

    Bayes' rule turns the likelihoods and the prior into the probability of each state. An action's expected
    cost, or loss, is its cost in each state weighted by those probabilities.

    Parameters
    ----------
    log_likelihoods : array, shape (..., n_states)
        ln p(features | state), up to a constant of each trial's own. Minus infinity rules a state out.
    prior : array, shape (n_states,), optional
        Each state's probability before the stimulus is seen. By default they are equal.
    loss : array, shape (n_actions, n_states), optional
        ``loss[a, s]`` is the cost of action a in state s. By default action s names state s, and every
        error costs 1.
    seed : int
        Ties are broken at random.

    Returns
    -------
    array of int, shape (...)
        The row of ``loss`` that was chosen.

    See Also
    --------
    criterion : The same rule for two states, as one number.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equation 2,
      which is misprinted as a maximum.

    Examples
    --------
    A third action, to abstain, costs 0.2 in either state:

    >>> decide(np.log([[9, 1], [3, 2], [1, 9]]), loss=[[0, 1], [1, 0], [0.2, 0.2]]).tolist()
    [0, 2, 1]
    """
    cumulative = action_probabilities(log_likelihoods, prior=prior, loss=loss).cumsum(axis=-1)
    draws = generator(seed, "ties").random((*cumulative.shape[:-1], 1))
    total = cumulative[..., -1:]  # 1, but for rounding
    actions: Ints = (cumulative <= draws * total).sum(axis=-1)
    return actions


def action_probabilities(
    log_likelihoods: ArrayLike, *, prior: ArrayLike | None = None, loss: ArrayLike | None = None
) -> Floats:
    """How often `decide` takes each action: always the best one, or equally often those that tie."""
    beliefs = posterior(log_likelihoods, prior=prior)
    if loss is None:
        expected = -beliefs  # 1 − belief, but for the constant
        tie = _TIE
    else:
        costs = checked_loss(loss, beliefs.shape[-1])
        regrets = costs - costs.min(axis=0)
        expected = beliefs @ regrets.T
        tie = _TIE * expected.min(axis=-1, keepdims=True)
    best = expected <= expected.min(axis=-1, keepdims=True) + tie
    shares: Floats = best / best.sum(axis=-1, keepdims=True)
    return shares


def posterior(log_likelihoods: ArrayLike, *, prior: ArrayLike | None = None) -> Floats:
    """Bayes' rule along the last axis (equation 1)."""
    logs = np.atleast_1d(as_floats(log_likelihoods, "log_likelihoods"))
    with np.errstate(divide="ignore", invalid="ignore"):
        logs += np.log(checked_prior(prior, logs.shape[-1]))
    peak = logs.max(axis=-1, keepdims=True)
    if not np.isfinite(peak).all():
        raise InputError(
            "On some trial a log-likelihood is NaN or +inf, or no state is possible. Give finite values, "
            "or -inf for the states that are ruled out."
        )
    logs -= peak
    beliefs: Floats = np.exp(logs, out=logs)
    beliefs /= beliefs.sum(axis=-1, keepdims=True)
    return beliefs


def criterion(*, prior: ArrayLike | None = None, loss: ArrayLike | None = None) -> float:
    """Find how strong the evidence must be before the ideal observer says "yes".

    Action 1 ("yes") is best where the likelihood ratio p(features | state 1) / p(features | state 0) is above
    this criterion. It is the β of signal detection theory.

    Parameters
    ----------
    prior : array, shape (2,), optional
        The probabilities of state 0 and state 1. By default they are equal.
    loss : array, shape (2, 2), optional
        ``loss[a, s]`` is the cost of action a in state s. By default every error costs 1.

    Returns
    -------
    float
        0 or infinite where one action is best whatever is seen.

    See Also
    --------
    decide : Any number of states and actions.
    sensitivity : The criterion that a person used.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equations 7
      and 8.

    Examples
    --------
    A rare signal calls for strong evidence, unless a miss is costly:

    >>> criterion(prior=[0.8, 0.2]), criterion(prior=[0.8, 0.2], loss=[[0, 8], [1, 0]])
    (4.0, 0.5)
    """
    costs = checked_loss(loss, 2)
    chances = checked_prior(prior, 2)
    if len(costs) != 2:
        raise InputError(f"`loss` has {len(costs)} actions, and a criterion divides two. Use `decide`.")
    # What each error costs beyond the correct action, times the prior of the state in which it is made.
    false_alarm = (costs[1, 0] - costs[0, 0]) * chances[0]
    miss = (costs[0, 1] - costs[1, 1]) * chances[1]
    errors_pay = false_alarm < 0 and miss < 0
    nothing_matters = false_alarm == 0 and miss == 0
    if errors_pay or nothing_matters:
        raise InputError(
            "Under this `loss`, action 1 does not gain from evidence for state 1. Give costs, not rewards, "
            "with the action that suits state 0 in the first row."
        )
    if false_alarm <= 0 <= miss:
        return 0.0
    if miss <= 0:
        return np.inf
    return float(false_alarm / miss)


def checked_prior(prior: ArrayLike | None, n_states: int) -> Floats:
    """A prior that sums to 1."""
    chances = np.ones(n_states) if prior is None else as_floats(prior, "prior")
    in_range = np.isfinite(chances) & (chances >= 0)
    if chances.shape != (n_states,) or not in_range.all() or not chances.any():
        raise InputError(f"`prior` needs {n_states} probabilities, none negative and not all zero.")
    normalised: Floats = chances / chances.sum()
    return normalised


def checked_loss(loss: ArrayLike | None, n_states: int) -> Floats:
    """A loss matrix, by default a cost of 1 for every error."""
    costs = 1 - np.eye(n_states) if loss is None else as_floats(loss, "loss")
    if costs.ndim != 2 or costs.shape[1] != n_states or not costs.size or not np.isfinite(costs).all():
        raise InputError(
            f"`loss` has shape {costs.shape}. Give finite costs, with one row per action and one column "
            f"for each of the {n_states} states."
        )
    return costs
