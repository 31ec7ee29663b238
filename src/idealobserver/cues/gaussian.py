"""States that are told apart by Gaussian features, and their ideal observer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from idealobserver.behaviour.coding import is_label
from idealobserver.behaviour.observer import LinearObserver
from idealobserver.core.arrays import Floats, Labels, as_floats
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.labels import decode
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.cues.mixture import Mixture
from idealobserver.cues.performance import Performance, feature_table, performance
from idealobserver.model.lapses import lapsing
from idealobserver.stats.decisions import checked_loss, criterion, decide


class GaussianTask:
    """An ensemble whose features are Gaussian in each state.

    Parameters
    ----------
    shift : array, shape (n_features,), optional
        Δ, for two states with the means ∓Δ/2. Give this or ``means``.
    means : array, shape (n_gaussians, n_features), optional
    covariance : array, shape (n_features, n_features) or (n_gaussians, n_features, n_features), optional
        C, shared or each one's own. By default the identity.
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

    Examples
    --------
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
        if (shift is None) == (means is None) or np.ndim(shift) > 1:  # type: ignore[arg-type]
            raise InputError("Give either `shift`, a vector, or `means`, with one row a state.")
        centres = np.outer([-0.5, 0.5], as_floats(shift, "shift")) if means is None else means
        self.mixture = Mixture(centres, covariance, states, prior)
        self.means, self.states = self.mixture.means, self.mixture.states
        self.covariance = self.mixture.covariances[0] if self.mixture.shared else self.mixture.covariances
        self.loss = checked_loss(loss, len(self.states))
        self.actions = self.states if actions is None else tuple(actions)
        if len(set(self.actions)) != len(self.loss) or len(self.actions) != len(self.loss):
            raise InputError(
                f"`loss` has {len(self.loss)} rows, and the actions are {listing(self.actions)}. Give "
                "`actions`, with a different label for each row."
            )
        self.names = Trials(self.means, names=names).names
        self.ideal = self._linear_ideal() or GaussianObserver(self.mixture, self.loss, self.actions)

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
        check_count("n_trials", n_trials, least=100)
        return performance(self.mixture, self.loss, self.actions, n_trials, seed)

    def accuracy(self, observer: object) -> float | None:
        """The exact accuracy of the ideal, or of a `LinearObserver` with constant noise, if it is known."""
        if observer is self.ideal and self.mixture.sufficient_axis() is not None:
            return self.performance().accuracy.value
        if (
            not isinstance(observer, LinearObserver)
            or observer.variance != "constant"
            or observer.neutral is not None
        ):
            return None
        typical = Trials(self.means, state=decode(self.states, self.mixture.codes), names=self.names)
        weights, labels = observer.weights_for(typical), observer.response_labels(typical)
        spread = np.sqrt(self.mixture.covariances @ weights @ weights + observer.noise**2)
        positive = lapsing(
            ndtr((self.means @ weights + observer.bias) / np.maximum(spread, 1e-300)), observer.lapse
        )
        no, yes = (is_label(np.asarray(typical.state), label) for label in labels)
        return float(self.mixture.prior @ (no * (1 - positive) + yes * positive))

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
        check_count("n_trials", n_trials, least=100)
        return feature_table(self.mixture, self.loss, self.names, n_trials, seed)

    def _linear_ideal(self) -> LinearObserver | None:
        if len(self.means) != 2 or not self.mixture.shared or len(self.loss) != 2:
            return None
        if not ((self.loss[1] - self.loss[0]) * self.mixture.prior * [1, -1] > 0).all():
            return None  # no finite criterion favours the second action
        weights = np.linalg.solve(self.covariance, self.shift)
        limit = np.log(criterion(prior=self.mixture.prior, loss=self.loss))
        bias = float(-weights @ self.means.mean(axis=0) - limit)
        return LinearObserver(weights, bias=bias, noise=0, labels=(self.actions[0], self.actions[1]))


@dataclass(frozen=True, eq=False)
class GaussianObserver:
    """The observer who knows each state's distribution, and takes the action of least expected loss."""

    mixture: Mixture
    loss: Floats
    actions: tuple[Any, ...]

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Give one response a trial."""
        if len(trials.names) != (width := self.mixture.means.shape[1]) or np.isnan(trials.features).any():
            raise InputError(f"This observer needs {width} features on every trial. Give trials of its task.")
        chosen = decide(self.mixture.log_joint(trials.evidence), loss=self.loss, seed=seed)
        return decode(self.actions, chosen)
