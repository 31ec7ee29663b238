"""What a Gaussian task's ideal observer achieves, and what each feature says about its decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, ndtr

from idealobserver.core.arrays import Floats
from idealobserver.core.seeds import generator
from idealobserver.cues.mixture import Mixture
from idealobserver.cues.quadrature import joint_information, log_normal, panel_edges, quadrature
from idealobserver.stats.decisions import action_probabilities, decide, posterior
from idealobserver.stats.information import feature_information
from idealobserver.stats.intervals import Estimate, mean_interval


@dataclass(frozen=True, eq=False)
class Performance:
    """The ideal observer's results on a task.

    Attributes
    ----------
    accuracy, expected_loss : Estimate
        Each has ``value``, ``low`` and ``high``: a 95% interval, of no width where it is exact. An action
        is correct when it has the state's label.
    features_nats : Estimate
        MI(state; features).
    decision_nats : float
        MI(state; decision), which cannot be greater.
    confusion : DataFrame
        The joint probability of each action (rows) and state (columns).
    exact : bool
        False if trials were simulated.
    """

    accuracy: Estimate
    expected_loss: Estimate
    features_nats: Estimate
    decision_nats: float
    confusion: pd.DataFrame
    exact: bool


def performance(
    mixture: Mixture, loss: Floats, actions: tuple[Any, ...], n_trials: int, seed: int
) -> Performance:
    """Integrate along the sufficient axis, or else average posteriors over simulated trials."""
    correct = np.array([[action == state for state in mixture.states] for action in actions], dtype=float)
    if (axis := mixture.sufficient_axis()) is not None:
        line = mixture.along(axis)
        joint = _Regions(line, loss).chances(*_moments(line)).T @ _by_state(line)
        values = [float((joint * correct).sum()), float((joint * loss).sum()), _state_information(line)]
        estimates = [Estimate(value, value, value) for value in values]
    else:
        logs = mixture.log_joint(mixture.draw(n_trials, generator(seed, "performance"))[0])
        # A trial's posterior is the expectation of its state, and has less variance than the state itself.
        beliefs, taken = posterior(logs), action_probabilities(logs, loss=loss)
        joint = taken.T @ beliefs / n_trials
        gains = entr(_by_state(mixture).sum(axis=0)).sum() - entr(beliefs).sum(axis=1)
        terms = [(taken @ table * beliefs).sum(axis=1) for table in (correct, loss)]
        estimates = [mean_interval(term) for term in [*terms, gains]]
    confusion = pd.DataFrame(joint, pd.Index(actions, name="action"), pd.Index(mixture.states, name="state"))
    return Performance(
        estimates[0], estimates[1], estimates[2], joint_information(joint), confusion, axis is not None
    )


def feature_table(
    mixture: Mixture, loss: Floats, names: tuple[str, ...], n_trials: int, seed: int
) -> pd.DataFrame:
    """Each feature's information about the state and about the decision."""
    units = np.eye(len(names))
    if (axis := mixture.sufficient_axis()) is not None:
        regions = _Regions(mixture.along(axis), loss)
        decision = np.array([_decision_information(mixture, unit, axis, regions) for unit in units])
    else:
        features = mixture.draw(n_trials, generator(seed, "performance"))[0]
        decision = feature_information(features, decide(mixture.log_joint(features), loss=loss, seed=seed))
    state = [_state_information(mixture.along(unit)) for unit in units]
    return pd.DataFrame(
        {"feature": names, "state_nats": state, "decision_nats": decision, "exact": axis is not None}
    )


class _Regions:
    """The stretches of a line on which each action is taken."""

    def __init__(self, line: Mixture, loss: Floats) -> None:
        def taken(points: Floats) -> Floats:
            return action_probabilities(line.log_joint(points[:, None]), loss=loss)

        points = quadrature(panel_edges(*_moments(line)))[0]
        # Halve every gap across which the action changes. That also finds a third action inside one.
        for _ in range(32):
            changes = np.flatnonzero(np.diff(taken(points), axis=0).any(axis=1))
            ends = np.column_stack([points[changes], points[changes + 1]])
            points = np.unique([points[0], *ends.ravel(), *ends.mean(axis=1)])
        shares = taken(points)
        changes = np.flatnonzero(np.diff(shares, axis=0).any(axis=1))
        self.limits = (points[changes] + points[changes + 1]) / 2
        self.shares = shares[[0, *(changes + 1)]]

    def chances(self, mean: Floats, sigma: Floats) -> Floats:
        """The probability of each action for Gaussians on the line: shape (..., n_actions)."""
        below = ndtr((self.limits - mean[..., None]) / sigma[..., None])
        chances: Floats = np.diff(below, prepend=0, append=1) @ self.shares
        return chances


def _moments(line: Mixture) -> tuple[Floats, Floats]:
    return line.means[:, 0], line.roots[:, 0, 0]


def _by_state(mixture: Mixture) -> Floats:
    """The joint probability of each Gaussian and each state."""
    joint: Floats = mixture.prior[:, None] * np.eye(len(mixture.states))[mixture.codes]
    return joint


def _state_information(line: Mixture) -> float:
    nodes, weights = quadrature(panel_edges(*_moments(line)))
    masses = weights[:, None] * np.exp(log_normal(nodes[:, None], *_moments(line)))
    return joint_information(masses @ _by_state(line))


def _decision_information(mixture: Mixture, unit: Floats, axis: Floats, regions: _Regions) -> float:
    """Given one feature and the Gaussian, the sufficient statistic is still Gaussian."""
    mean, sigma = _moments(mixture.along(unit))
    centre, spread = _moments(mixture.along(axis))
    slope = mixture.covariances @ axis @ unit / sigma**2
    left = np.sqrt(np.maximum(spread**2 - (slope * sigma) ** 2, 1e-24 * spread**2))
    edges = panel_edges(mean, sigma)
    if (steep := np.abs(slope) * sigma > left).any():  # decisions then turn within less than one spread
        turns = mean[steep] + (regions.limits[:, None] - centre[steep]) / slope[steep]
        widths = np.broadcast_to(left[steep] / np.abs(slope[steep]), turns.shape)
        edges = np.union1d(edges, panel_edges(turns.ravel(), widths.ravel()))
    nodes, weights = quadrature(edges)
    masses = weights[:, None] * mixture.prior * np.exp(log_normal(nodes[:, None], mean, sigma))
    chances = regions.chances(centre + slope * (nodes[:, None] - mean), left)
    return joint_information(np.einsum("ng,nga->na", masses, chances))
