"""States that are told apart by Gaussian features, and their ideal observer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from idealobserver.behaviour.observer import LinearObserver
from idealobserver.core.arrays import Floats, Labels, as_floats
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.labels import decode
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.cues.mixture import Mixture
from idealobserver.cues.performance import Performance, information_table, performance
from idealobserver.model.lapses import lapsing
from idealobserver.stats.decisions import checked_loss, criterion, decide

_FEWEST_SIMULATED = 100  # with fewer trials, a standard error is itself too uncertain
_TINY = 1e-300  # stands in for a standard deviation of zero


class GaussianTask:
    """A task whose features are Gaussian in each state, with its ideal observer.

    A state is what is true on a trial, such as signal or noise. Use this to draw trials, and to ask how well
    any observer could do and how much each feature says.

    Parameters
    ----------
    shift : array, shape (n_features,), optional
        Δ, the difference between the means of two states, which then lie at ∓Δ/2. Give this or ``means``.
    means : array, shape (n_gaussians, n_features), optional
        The mean of each Gaussian, in the features' units.
    covariance : array, shape (n_features, n_features) or (n_gaussians, n_features, n_features), optional
        C, the features' covariance: one for all Gaussians, or one for each. By default the identity.
    states : sequence of labels, optional
        Each Gaussian's state, by default 0, 1 and so on. Gaussians with one label form a mixture, as
        "A or B" does in a detection task.
    prior : array, shape (n_gaussians,), optional
        How often each Gaussian is drawn. By default the states are equally likely, and so are the
        Gaussians within one.
    loss : array, shape (n_actions, n_states), optional
        The cost of each action in each state, with the states in their order of first mention. By
        default every error costs 1.
    actions : sequence of labels, optional
        The responses that the rows of ``loss`` stand for. By default the states.
    names : sequence of str, optional
        The features' names.

    Attributes
    ----------
    ideal : Observer
        The observer of least expected loss. For two states with one covariance it is a noiseless
        `LinearObserver`, with the weights C⁻¹Δ (Schrater's equation 10) and equation 7's criterion.

    See Also
    --------
    idealobserver.simulate : Have an observer do the task.
    idealobserver.credit : Compare an observer's weights with the ideal ones.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, equations 2, 3,
      7 and 10.

    Examples
    --------
    Independent features with a d′ of 3 and of 4 together give √(3² + 4²):

    >>> task = GaussianTask([3.0, 4.0])
    >>> task.d_prime, round(task.performance().accuracy.value, 4)
    (5.0, 0.9938)
    """

    def __init__(
        self,
        shift: ArrayLike | None = None,
        *,
        means: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        states: Sequence[Any] | None = None,
        prior: ArrayLike | None = None,
        loss: ArrayLike | None = None,
        actions: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.mixture = Mixture(_state_means(shift, means), covariance, states, prior)
        self.means = self.mixture.means
        self.states = self.mixture.states
        self.covariance = self.mixture.covariances[0] if self.mixture.shared else self.mixture.covariances
        self.loss = checked_loss(loss, len(self.states))
        self.actions = self.states if actions is None else tuple(actions)
        if len(set(self.actions)) != len(self.loss) or len(self.actions) != len(self.loss):
            raise InputError(
                f"`loss` has {len(self.loss)} rows, and the actions are {listing(self.actions)}. Give "
                "`actions`, with a different label for each row."
            )
        self.names = Trials(self.means, names=names).names  # checked, or x1, x2 and so on
        self.ideal: LinearObserver | GaussianObserver
        if self._has_linear_ideal():
            self.ideal = self._linear_ideal()
        else:
            self.ideal = GaussianObserver(self.mixture, self.loss, self.actions)

    @property
    def shift(self) -> Floats:
        """Δ, the second state's mean less the first's."""
        if len(self.means) != 2 or not self.mixture.shared:
            raise InputError("Δ and d′ belong to two Gaussians of one covariance. Use `performance()`.")
        shift: Floats = self.means[1] - self.means[0]
        return shift

    @property
    def d_prime(self) -> float:
        """The ideal's sensitivity, √(ΔᵀC⁻¹Δ), for two states of one covariance."""
        return float(np.sqrt(self.shift @ np.linalg.solve(self.covariance, self.shift)))

    def sample(self, n_trials: int, *, seed: int = 0) -> Trials:
        """Draw states and their features."""
        features, codes = self.mixture.draw(n_trials, generator(seed, "Gaussian task"))
        return Trials(features, state=decode(self.states, codes), names=self.names, ideal=self.ideal)

    def performance(self, *, n_trials: int = 200_000, seed: int = 0) -> Performance:
        """The ideal observer's accuracy, expected loss and information.

        They are exact where one number sums up the features: with one feature, or with one covariance and
        means on a line, as two always are. Otherwise they come from ``n_trials`` simulated trials.
        """
        check_count("n_trials", n_trials, least=_FEWEST_SIMULATED)
        return performance(self.mixture, self.loss, self.actions, n_trials, seed)

    def accuracy(self, observer: object) -> float | None:
        """The exact accuracy of the ideal, or of a `LinearObserver` with constant noise, if it is known."""
        if observer is self.ideal and self.mixture.sufficient_axis() is not None:
            return self.performance().accuracy.value
        if not isinstance(observer, LinearObserver):
            return None
        if observer.variance != "constant" or observer.neutral is not None:
            return None
        return self._linear_accuracy(observer)

    def information(self, *, n_trials: int = 200_000, seed: int = 0) -> pd.DataFrame:
        """Each feature's information about the state, and about the ideal's decision (equation 3).

        Returns
        -------
        DataFrame
            With ``feature``, ``state_nats``, ``decision_nats`` and ``exact``. The first is always found
            by quadrature. So is the second where `performance` is exact; otherwise it is
            `feature_information` on ``n_trials`` simulated trials.

        Examples
        --------
        A decision is a function of the features, so it can share more with one than the state does:

        >>> GaussianTask([1.0]).information().round(3)
          feature  state_nats  decision_nats  exact
        0      x1       0.111          0.693   True
        """
        check_count("n_trials", n_trials, least=_FEWEST_SIMULATED)
        return information_table(self.mixture, self.loss, self.names, n_trials, seed)

    def _linear_accuracy(self, observer: LinearObserver) -> float:
        """Within each Gaussian, a weighted sum of the features plus noise is Gaussian too."""
        states = decode(self.states, self.mixture.codes)
        at_means = Trials(self.means, state=states, names=self.names)  # one trial per Gaussian
        weights = observer.weights_for(at_means)
        negative, positive = observer.response_labels(at_means)
        mean = self.means @ weights + observer.bias
        sd = np.sqrt(self.mixture.covariances @ weights @ weights + observer.noise**2)
        p_positive = lapsing(ndtr(mean / np.maximum(sd, _TINY)), observer.lapse)
        coded = at_means.coded("state")
        p_correct = coded.means(negative) * (1 - p_positive) + coded.means(positive) * p_positive
        return float(self.mixture.prior @ p_correct)

    def _has_linear_ideal(self) -> bool:
        """Whether the ideal takes the second of two actions where a weighted sum exceeds a criterion."""
        if len(self.means) != 2 or not self.mixture.shared or len(self.loss) != 2:
            return False
        # The criterion is finite only if both states occur, and each one's own action costs less in it.
        extra_cost_of_second = (self.loss[1] - self.loss[0]) * self.mixture.prior
        return bool(extra_cost_of_second[0] > 0 > extra_cost_of_second[1])

    def _linear_ideal(self) -> LinearObserver:
        weights = np.linalg.solve(self.covariance, self.shift)
        log_criterion = np.log(criterion(prior=self.mixture.prior, loss=self.loss))
        midpoint = self.means.mean(axis=0)
        bias = float(-weights @ midpoint - log_criterion)
        return LinearObserver(weights, bias=bias, noise=0, labels=(self.actions[0], self.actions[1]))


def _state_means(shift: ArrayLike | None, means: ArrayLike | None) -> ArrayLike:
    if shift is None and means is not None:
        return means
    if shift is not None and means is None and np.ndim(shift) <= 1:
        return np.outer([-0.5, 0.5], as_floats(shift, "shift"))
    raise InputError("Give either `shift`, a vector, or `means`, with one row per state.")


@dataclass(frozen=True, eq=False)
class GaussianObserver:
    """The observer who knows each state's distribution, and takes the action of least expected loss."""

    mixture: Mixture
    loss: Floats
    actions: tuple[Any, ...]

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Give one response per trial."""
        n_features = self.mixture.means.shape[1]
        if len(trials.names) != n_features or np.isnan(trials.features).any():
            raise InputError(
                f"This observer needs {n_features} features on every trial. Give trials of its task."
            )
        chosen = decide(self.mixture.log_joint(trials.evidence), loss=self.loss, seed=seed)
        return decode(self.actions, chosen)
