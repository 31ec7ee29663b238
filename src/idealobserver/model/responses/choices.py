"""Choices among several classes: each is chosen in proportion to the exponential of its own predictor.

Predictors are taken less the first class's, so that class has no channel. It keeps its parameters, held at
zero, and in the user's units each weight is taken less the mean over the classes.
"""

from collections.abc import Sequence
from copy import copy
from itertools import combinations_with_replacement
from typing import TypeVar

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.model.derivatives import Derivatives, Pair, pair
from idealobserver.model.families import Family, Predictors, Rows
from idealobserver.model.terms import Branch, Term
from idealobserver.stats.design import standardised

AnyTerm = TypeVar("AnyTerm", bound=Term)

CLASSES = "classes"


class Nominal(Family):
    """The softmax. ``classes`` are numbered from 0, and all occur."""

    lapse_price = -np.inf

    def __init__(self, classes: Ints) -> None:
        super().__init__(classes)
        self.channels = [_channel(number) for number in range(1, classes.max() + 1)]
        self.guessing = 1 / (len(self.channels) + 1)
        self._chosen = [1.0 * (classes == number + 1) for number in range(len(self.channels))]

    def log_probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The chosen class's predictor, less the logarithm of the sum of all their exponentials."""
        chosen = [each[rows] for each in self._chosen]
        shares, log_total = self._shares(predictors)
        value = sum(predictors[name] * each for name, each in zip(self.channels, chosen, strict=True))
        slopes = {name: each - shares[name] for name, each in zip(self.channels, chosen, strict=True)}
        curvatures: dict[Pair, Floats] = {
            pair(a, b): shares[a] * ((a == b) - shares[b])
            for a, b in combinations_with_replacement(shares, 2)
        }
        return Derivatives(value - log_total, slopes, curvatures)

    def shows_lapses(self, predictors: Predictors) -> Bools:
        """Where some class is unlikely."""
        shares, log_total = self._shares(predictors)
        shows: Bools = np.min([np.exp(-log_total), *shares.values()], axis=0).ravel() < self.unlikely
        return shows

    def _shares(self, predictors: Predictors) -> tuple[dict[str, Floats], Floats]:
        """The probability of each class but the first, and the logarithm of the softmax's denominator."""
        each = np.array([predictors[name] for name in self.channels])
        top = each.max(axis=0, initial=0)
        powers = np.exp(each - top)
        total = powers.sum(axis=0) + np.exp(-top)
        return dict(zip(self.channels, powers / total, strict=True)), top + np.log(total)


def for_classes(
    term: AnyTerm,
    labels: Sequence[object],
    n_trials: int,
    *,
    alternatives: Floats | None = None,
    common: Floats | None = None,
    centred: bool = True,
) -> AnyTerm:
    """The term with other columns, for a choice among these classes.

    Parameters
    ----------
    term : Term
        Its ``parameters`` name the alternatives' columns, and then the common ones.
    labels : sequence
    n_trials : int
    alternatives : array, shape (n_trials, n_classes, n_columns), optional
        Columns that each class has its own value of. Each gets one weight.
    common : array, shape (n_trials, n_columns), optional
        Columns that get a weight for each class. With neither, the term is a bias for each.
    centred : bool
        Whether the model has such a bias, to take up the common columns' means.
    """
    n_classes = len(labels)
    design: Floats = np.ones((1, n_trials))
    centres: Floats = np.zeros(1)
    scales: Floats = np.ones(1)
    if common is not None or alternatives is not None:
        columns = np.zeros((n_trials, 0)) if common is None else common
        design, centres, scales = standardised(columns, intercept=centred)
        design = design[:-1]
    # Each alternative's features less those of the first: (class, feature, trial).
    differences = np.zeros((n_classes, 0, n_trials))
    if alternatives is not None:
        differences = (alternatives - alternatives[:, :1]).transpose(1, 2, 0)
    spreads = np.sqrt((differences[1:] ** 2).mean(axis=(0, 2)))
    n_shared = len(spreads)

    made = copy(term)
    made.channel = CLASSES
    made.columns = None
    made.standardised = False
    own_names = [f"{name}_{label}" for name in term.parameters[n_shared:] for label in labels]
    made.parameters = (*term.parameters[:n_shared], *own_names)
    made.size = len(made.parameters)
    own = n_shared + np.arange(len(own_names)).reshape(-1, n_classes)  # (column, class)
    made.fitted = ~np.isin(np.arange(made.size), own[:, 0])
    made.branches = {
        _channel(number): Branch(
            np.append(np.arange(n_shared), own[:, number]),
            np.vstack([differences[number] / spreads[:, None], design]),
        )
        for number in range(1, n_classes)
    }
    less_the_mean = np.eye(n_classes) - 1 / n_classes
    made.to_user = np.diag(np.append(1 / spreads, np.zeros(own.size)))
    made.to_user[n_shared:, n_shared:] = np.kron(np.diag(1 / scales), less_the_mean)
    if centres.any():
        made.into_bias = np.pad(np.kron(centres / scales, less_the_mean), ((0, 0), (n_shared, 0)))
    return made


def _channel(number: int) -> str:
    return f"class {number}"
