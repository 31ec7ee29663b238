"""What a Gaussian task's ideal observer achieves, and what each feature says about its decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, ndtr

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.seeds import generator
from idealobserver.cues.mixture import Mixture
from idealobserver.cues.quadrature import joint_information, log_normal, panel_edges, quadrature
from idealobserver.stats.decisions import action_probabilities, decide, posterior
from idealobserver.stats.information import feature_information
from idealobserver.stats.intervals import Estimate, mean_interval

# This many halvings narrow a gap between quadrature nodes to about 1e-11 standard deviations.
_N_BISECTIONS = 32
# A feature that is the sufficient statistic leaves none of its variance. This share keeps divisions finite.
_LEAST_VARIANCE_LEFT = 1e-24


@dataclass(frozen=True, eq=False)
class Performance:
    """The ideal observer's results on a task.

    Attributes
    ----------
    accuracy, expected_loss : Estimate
        Each has ``value``, ``low`` and ``high``: a 95% confidence interval, of no width where it is exact.
        An action is correct when it has the state's label.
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
    axis = mixture.sufficient_axis()
    if axis is None:
        features = _simulated_features(mixture, n_trials, seed)
        log_joint = mixture.log_joint(features)
        # A trial's posterior is the expectation of its state, and has less variance than the state itself.
        beliefs = posterior(log_joint)
        p_action = action_probabilities(log_joint, loss=loss)
        joint = p_action.T @ beliefs / n_trials
        accuracy = mean_interval((p_action @ correct * beliefs).sum(axis=1))
        expected_loss = mean_interval((p_action @ loss * beliefs).sum(axis=1))
        prior_entropy = entr(_by_state(mixture).sum(axis=0)).sum()
        features_nats = mean_interval(prior_entropy - entr(beliefs).sum(axis=1))
    else:
        line = mixture.along(axis)
        p_action = _DecisionRegions(line, loss).probabilities(*_means_and_sds(line))
        joint = p_action.T @ _by_state(line)
        accuracy = _exactly((joint * correct).sum())
        expected_loss = _exactly((joint * loss).sum())
        features_nats = _exactly(_state_information(line))
    return Performance(
        accuracy=accuracy,
        expected_loss=expected_loss,
        features_nats=features_nats,
        decision_nats=joint_information(joint),
        confusion=pd.DataFrame(
            joint, index=pd.Index(actions, name="action"), columns=pd.Index(mixture.states, name="state")
        ),
        exact=axis is not None,
    )


def information_table(
    mixture: Mixture, loss: Floats, names: tuple[str, ...], n_trials: int, seed: int
) -> pd.DataFrame:
    """Each feature's information about the state and about the decision."""
    feature_axes = np.eye(len(names))
    axis = mixture.sufficient_axis()
    if axis is None:
        features = _simulated_features(mixture, n_trials, seed)
        decisions = decide(mixture.log_joint(features), loss=loss, seed=seed)
        decision_nats = feature_information(features, decisions)
    else:
        regions = _DecisionRegions(mixture.along(axis), loss)
        decision_nats = np.array(
            [_decision_information(mixture, feature, axis, regions) for feature in feature_axes]
        )
    return pd.DataFrame(
        {
            "feature": names,
            "state_nats": [_state_information(mixture.along(feature)) for feature in feature_axes],
            "decision_nats": decision_nats,
            "exact": axis is not None,
        }
    )


class _DecisionRegions:
    """The stretches of a line on which each action is taken.

    Attributes
    ----------
    boundaries : array, shape (n_regions - 1,)
    p_action : array, shape (n_regions, n_actions)
        1 for the region's action. Actions that tie share it.
    """

    def __init__(self, line: Mixture, loss: Floats) -> None:
        def p_action_at(points: Floats) -> Floats:
            return action_probabilities(line.log_joint(points[:, None]), loss=loss)

        def changes(points: Floats) -> Ints:
            """The indices of the points after which the action changes."""
            return np.flatnonzero(np.diff(p_action_at(points), axis=0).any(axis=1))

        points, _ = quadrature(panel_edges(*_means_and_sds(line)))
        # Halve every gap across which the action changes. That also finds a third action inside one.
        for _ in range(_N_BISECTIONS):
            before = changes(points)
            gaps = np.column_stack([points[before], points[before + 1]])
            points = np.unique([points[0], *gaps.ravel(), *gaps.mean(axis=1)])
        before = changes(points)
        self.boundaries = (points[before] + points[before + 1]) / 2
        first_in_region = [0, *(before + 1)]
        self.p_action = p_action_at(points)[first_in_region]

    def probabilities(self, mean: Floats, sd: Floats) -> Floats:
        """The probability of each action for Gaussians on the line: shape (..., n_actions)."""
        p_below = ndtr((self.boundaries - mean[..., None]) / sd[..., None])
        p_region = np.diff(p_below, prepend=0, append=1)
        probabilities: Floats = p_region @ self.p_action
        return probabilities


def _exactly(value: float) -> Estimate:
    return Estimate(float(value), float(value), float(value))


def _simulated_features(mixture: Mixture, n_trials: int, seed: int) -> Floats:
    features, _ = mixture.draw(n_trials, generator(seed, "performance"))
    return features


def _means_and_sds(line: Mixture) -> tuple[Floats, Floats]:
    """Each Gaussian's mean and standard deviation, in a mixture of one feature."""
    return line.means[:, 0], line.roots[:, 0, 0]


def _by_state(mixture: Mixture) -> Floats:
    """The joint probability of each Gaussian and each state."""
    joint: Floats = mixture.prior[:, None] * np.eye(len(mixture.states))[mixture.codes]
    return joint


def _state_information(line: Mixture) -> float:
    """MI(state; feature), for a mixture of one feature."""
    means, sds = _means_and_sds(line)
    nodes, weights = quadrature(panel_edges(means, sds))
    p_node = weights[:, None] * np.exp(log_normal(nodes[:, None], means, sds))  # (node, Gaussian)
    return joint_information(p_node @ _by_state(line))


def _decision_information(
    mixture: Mixture, feature: Floats, axis: Floats, regions: _DecisionRegions
) -> float:
    """MI(decision; feature). Given the feature and the Gaussian, the sufficient statistic is Gaussian."""
    feature_means, feature_sds = _means_and_sds(mixture.along(feature))
    statistic_means, statistic_sds = _means_and_sds(mixture.along(axis))
    # In each Gaussian, the regression of the statistic on the feature.
    slopes = mixture.covariances @ axis @ feature / feature_sds**2
    explained_sds = np.abs(slopes) * feature_sds
    variances_left = statistic_sds**2 - explained_sds**2
    residual_sds = np.sqrt(np.maximum(variances_left, _LEAST_VARIANCE_LEFT * statistic_sds**2))

    edges = panel_edges(feature_means, feature_sds)
    # Where decisions turn within less than the feature's standard deviation, each turn needs finer panels.
    steep = explained_sds > residual_sds
    if steep.any():
        turns = feature_means[steep] + (regions.boundaries[:, None] - statistic_means[steep]) / slopes[steep]
        widths = np.broadcast_to(residual_sds[steep] / np.abs(slopes[steep]), turns.shape)
        edges = np.union1d(edges, panel_edges(turns.ravel(), widths.ravel()))

    nodes, weights = quadrature(edges)
    densities = np.exp(log_normal(nodes[:, None], feature_means, feature_sds))
    joint = weights[:, None] * mixture.prior * densities  # (node, Gaussian)
    expected_statistic = statistic_means + slopes * (nodes[:, None] - feature_means)
    p_action = regions.probabilities(expected_statistic, residual_sds)  # (node, Gaussian, action)
    return joint_information(np.einsum("ng,nga->na", joint, p_action))
