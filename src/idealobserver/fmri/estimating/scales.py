"""The two kinds of label that are not classes: quantities and angles."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from idealobserver.core.arrays import Floats

# Harmonics of an angle, or the degree of a polynomial. With six harmonics, intervals cover only 90%.
N_TERMS = 3
# The posterior is found at this many values, or at the labels themselves if there are no more than these few.
_GRID = 360
_MOST_LEVELS = 20
# Angles that agree to this many decimals, once they are wrapped, are one level.
_DECIMALS = 9
# The step of a numerical derivative, as a share of the period.
_STEP = 1e-4
_TAILS = np.array([0.025, 0.975])


class Posteriors(NamedTuple):
    """Each trial's posterior mean and standard deviation, and its central 95% interval."""

    estimate: Floats
    sd: Floats
    low: Floats
    high: Floats


class Scale(ABC):
    """The values that a label can take.

    Attributes
    ----------
    grid : array
        Those at which the posterior is found, in rising order. The prior is flat over them.
    period : float
        An angle's period. For a quantity it is twice the range, which no difference of two labels exceeds.
    n_held : int
        How many degrees or harmonics of the label are held constant in the link to behaviour. Either scale
        then has eight columns.
    """

    grid: Floats
    period: float
    n_held: int

    def __init__(self, labels: Floats) -> None:
        self.levels = np.unique(labels)
        self.has_few_levels = len(self.levels) <= _MOST_LEVELS

    @abstractmethod
    def basis(self, values: Floats, n_terms: int = N_TERMS) -> Floats:
        """Smooth functions of the values, on a new last axis. The labels' levels tell them all apart."""

    @abstractmethod
    def errors(self, values: Floats, truth: Floats) -> Floats:
        """The values less the truth, in the label's units."""

    @abstractmethod
    def linear_errors(self, values: Floats, truth: Floats) -> Floats:
        """The same where they are small, in a form that can be correlated."""

    @abstractmethod
    def _means(self, posteriors: Floats) -> Floats:
        """The posterior means, from a row of probabilities over the grid for each trial."""

    def slopes(self, values: Floats) -> Floats:
        """The derivatives of `basis`, up to a factor."""
        step = _STEP * self.period
        return self.basis(values + step) - self.basis(values - step)

    def biases(self, state: Floats, neighbours: Floats) -> Floats:
        """Columns that span what may bias both a brain and a report: the label, and a pull to its neighbours.

        The pull is strongest for near neighbours, which takes more than one sine of their difference.
        """
        phases = 2 * np.pi / self.period * (neighbours - state[:, None])
        pulls = [np.sin(harmonic * phases) for harmonic in range(1, N_TERMS + 1)]
        carried = self.basis(neighbours, 1).reshape(len(state), -1)
        columns: Floats = np.nan_to_num(np.column_stack([self.basis(state, self.n_held), carried, *pulls]))
        return columns

    def summarised(self, posteriors: Floats) -> Posteriors:
        """From probabilities of shape (n_trials, n_grid)."""
        means = self._means(posteriors)
        offsets = self.errors(self.grid, means[:, None])
        sd = np.sqrt(np.einsum("ng,ng,ng->n", posteriors, offsets, offsets))
        # Offsets rise along the grid from the most negative, which for an angle lies opposite the mean.
        cumulative = np.cumsum(posteriors, axis=1)
        trials = np.arange(len(means))
        start = offsets.argmin(axis=1)
        before = cumulative[trials, start] - posteriors[trials, start]
        reached = (before[:, None] + _TAILS) % 1
        steps = np.array([(cumulative < tail[:, None]).sum(axis=1) for tail in reached.T])
        low, high = means + offsets[trials, np.minimum(steps, len(self.grid) - 1)]
        # A point of a fine grid stands for the values around it.
        margin = 0 if self.has_few_levels else (self.grid[1] - self.grid[0]) / 2
        return Posteriors(means, sd, np.minimum(low - margin, means), np.maximum(high + margin, means))


class Quantity(Scale):
    """A label on a line, within the range of those that occur."""

    n_held = 8

    def __init__(self, labels: Floats) -> None:
        super().__init__(labels)
        self.period = 2 * float(np.ptp(labels))
        self.grid = self.levels if self.has_few_levels else np.linspace(labels.min(), labels.max(), _GRID)

    def basis(self, values: Floats, n_terms: int = N_TERMS) -> Floats:
        """Legendre polynomials over the range."""
        within_range = 2 * (values - self.levels[0]) / np.ptp(self.levels) - 1
        return legendre.legvander(within_range, min(n_terms, len(self.levels) - 1))[..., 1:]

    def errors(self, values: Floats, truth: Floats) -> Floats:
        """As for `Scale`."""
        return values - truth

    linear_errors = errors

    def _means(self, posteriors: Floats) -> Floats:
        return posteriors @ self.grid


class Angle(Scale):
    """A label on a circle. Estimates lie in the period that the labels use."""

    n_held = 4

    def __init__(self, labels: Floats, period: float) -> None:
        self.period = period
        usual_starts = [
            start for start in (0, -period / 2) if start <= labels.min() <= labels.max() <= start + period
        ]
        self.start = float(usual_starts[0] if usual_starts else labels.min())
        super().__init__(self._wrapped(labels).round(_DECIMALS))
        self.grid = self.levels if self.has_few_levels else self.start + period * np.arange(_GRID) / _GRID

    def basis(self, values: Floats, n_terms: int = N_TERMS) -> Floats:
        """The cosine and sine of each harmonic."""
        phases = 2 * np.pi / self.period * values[..., None] * np.arange(1, n_terms + 1)
        terms = np.stack([np.cos(phases), np.sin(phases)], axis=-1).reshape(*values.shape, -1)
        most_harmonics = max((len(self.levels) - 1) // 2, 1)  # higher ones alias on so few levels
        return terms[..., : 2 * most_harmonics]

    def errors(self, values: Floats, truth: Floats) -> Floats:
        """As for `Scale`, the shorter way round."""
        differences = values - truth
        differences -= self.period * np.rint(differences / self.period)
        return differences

    def linear_errors(self, values: Floats, truth: Floats) -> Floats:
        """Their sines, in the label's units."""
        radians_per_unit = 2 * np.pi / self.period
        return np.sin(radians_per_unit * (values - truth)) / radians_per_unit

    def _means(self, posteriors: Floats) -> Floats:
        cosine, sine = (posteriors @ self.basis(self.grid, 1)).T
        return self._wrapped(np.arctan2(sine, cosine) * self.period / (2 * np.pi))

    def _wrapped(self, values: Floats) -> Floats:
        return (values - self.start) % self.period + self.start
