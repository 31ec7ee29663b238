"""What the fitter and the profiler work on: a log-likelihood with two derivatives, and bounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints


class Evaluation(NamedTuple):
    """A log-likelihood at a batch of points. The information is its negated second derivative."""

    value: Floats  # (batch,)
    gradient: Floats  # (batch, n_parameters)
    information: Floats  # (batch, n_parameters, n_parameters)


class Objective(ABC):
    """A log-likelihood with bounds.

    Attributes
    ----------
    reach : array, shape (n_parameters,)
        The most that one unit of each parameter moves any trial. It tells the fitter what a small step is.
    lower, upper : array, shape (n_parameters,)
    """

    def __init__(self, reach: Floats) -> None:
        self.reach = reach
        self.lower = np.full(len(reach), -np.inf)
        self.upper = np.full(len(reach), np.inf)

    def interior(self, parameters: Floats) -> Bools:
        """Which parameters are not on a bound."""
        return (parameters > self.lower) & (parameters < self.upper)

    @abstractmethod
    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> Evaluation:
        """Evaluate each row of ``parameters``. ``counts`` says how often each trial counts in each row."""

    def scores(self, parameters: Floats) -> Floats:
        """The gradient of each row's own log-likelihood at one point, per trial: (n_parameters, n_rows)."""
        raise NotImplementedError(f"{type(self).__name__} is no sum over trials.")


class Joint(Objective):
    """The sum of several objectives. ``indices`` says which of the joint parameters each one takes."""

    def __init__(self, objectives: Sequence[Objective], indices: Sequence[Ints]) -> None:
        super().__init__(np.zeros(max(own.max() for own in indices) + 1))
        self.parts = list(zip(objectives, indices, strict=True))
        for objective, own in self.parts:
            self.reach[own] = np.maximum(self.reach[own], objective.reach)
            self.lower[own] = np.maximum(self.lower[own], objective.lower)
            self.upper[own] = np.minimum(self.upper[own], objective.upper)

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> Evaluation:
        """Trials cannot be reweighted."""
        assert counts is None
        batch, size = parameters.shape
        total = Evaluation(np.zeros(batch), np.zeros((batch, size)), np.zeros((batch, size, size)))
        for objective, own in self.parts:
            value, gradient, information = objective.evaluate(parameters[:, own])
            total.value[:] += value
            total.gradient[:, own] += gradient
            total.information[:, own[:, None], own] += information
        return total


class Mapped(Objective):
    """Another objective in other parameters, or under a constraint. It starts with the other's bounds.

    Parameters
    ----------
    inner : Objective
    mapping : callable
        From a batch of our parameters to the inner's, and their derivatives: (batch, inner, ours).
        Where it is not linear, the information leaves out its curvature, which vanishes at a free peak.
    near : array
        A typical point.
    """

    def __init__(
        self, inner: Objective, mapping: Callable[[Floats], tuple[Floats, Floats]], near: Floats
    ) -> None:
        _, jacobian = mapping(near[None])
        super().__init__(inner.reach @ np.abs(jacobian[0]))
        self.inner = inner
        self.mapping = mapping
        self.lower = inner.lower.copy()
        self.upper = inner.upper.copy()

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> Evaluation:
        """Apply the chain rule."""
        theirs, jacobian = self.mapping(parameters)
        value, gradient, information = self.inner.evaluate(theirs, counts)
        return Evaluation(value, (gradient[:, None] @ jacobian)[:, 0], jacobian.mT @ information @ jacobian)

    def scores(self, parameters: Floats) -> Floats:
        """Apply the chain rule."""
        (theirs,), (jacobian,) = self.mapping(parameters[None])
        scores: Floats = jacobian.T @ self.inner.scores(theirs)
        return scores
