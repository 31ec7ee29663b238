"""A log-likelihood that is a sum over trials: from each trial's derivatives to gradient and information."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.model.derivatives import Derivatives, Pair
from idealobserver.model.objective import Evaluation, Objective

# Trials are summed in blocks whose arrays stay in the processor's cache. These are their numbers of cells:
_CELLS_PER_BLOCK = 2**15  # members of the batch × trials
_COLUMN_CELLS_PER_BLOCK = 2**16  # columns × trials
_PRODUCTS_PER_BLOCK = 2**21  # pairs of columns × trials
# In shorter blocks, Python's own overhead would take most of the time.
_FEWEST_ROWS = 128
_FEWEST_ROWS_IF_WIDE = 32
# A large batch multiplies each pair of columns once, for all its members. That pays from this many members
# on, if they are also this share of the columns.
_LARGE_BATCH = 4
_MEMBERS_PER_COLUMN = 0.25
# From this many columns on, it is faster still to take each member alone, and only half of its products.
_MANY_COLUMNS = 64


class Channel(NamedTuple):
    """A linear predictor, ``parameters[block] @ design``.

    The design has shape (n_columns, n_trials). Without one, the predictor is its one parameter.
    """

    block: slice | Ints
    design: Floats | None = None

    def predictor(self, parameters: Floats, rows: slice) -> Floats:
        """The predictor's value on these trials, for each row of parameters."""
        own = parameters[:, self.block]
        return own if self.design is None else own @ self.design[:, rows]

    def summed(self, weights: Floats, rows: slice) -> Floats:
        """Each column's weighted sum over these trials: (batch, n_columns)."""
        if self.design is None:
            total: Floats = weights.sum(axis=1, keepdims=True)
            return total
        return weights @ self.design[:, rows].T

    def crossed(self, other: "Channel") -> tuple[Any, Any]:
        """Where the two channels' parameters meet in a matrix."""
        if isinstance(self.block, slice) or isinstance(other.block, slice):
            return self.block, other.block
        return self.block[:, None], other.block


class Likelihood(Objective):
    """A sum over trials that depends on its parameters through named channels.

    ``frequencies`` says how many trials each row stands for, where rows are counts. ``width`` is the most
    columns that a channel has.
    """

    def __init__(
        self, channels: dict[str, Channel], n_parameters: int, n_rows: int, frequencies: Floats | None = None
    ) -> None:
        super().__init__(np.zeros(n_parameters))
        self.channels = channels
        self.n_rows = n_rows
        self.frequencies = frequencies
        self.width = max((len(design) for _, design in channels.values() if design is not None), default=1)
        for block, design in channels.values():
            largest = 1 if design is None else np.maximum(design.max(axis=1), -design.min(axis=1))
            self.reach[block] = np.maximum(self.reach[block], largest)

    @abstractmethod
    def log_probability(self, parameters: Floats, rows: slice) -> Derivatives:
        """Each of these trials' log-likelihood, for parameters of shape (batch, n_parameters)."""

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> Evaluation:
        """Sum over the trials. With ``counts``, one row of parameters may serve the whole batch."""
        batch = len(parameters if counts is None else counts)
        n_parameters = parameters.shape[1]
        counts = self._with_frequencies(counts)

        value = np.zeros(batch)
        gradient = np.zeros((batch, n_parameters))
        sums: dict[Pair, Floats] = {}
        in_pairs = self.width < _MANY_COLUMNS and batch >= max(_LARGE_BATCH, _MEMBERS_PER_COLUMN * self.width)
        for rows in self.blocks(batch, in_pairs=in_pairs):
            trials = self.log_probability(parameters, rows)
            if counts is not None:
                trials = _counted(trials, counts[:, rows])
            value += trials.value.sum(axis=1)
            for name, slope in trials.slopes.items():
                channel = self.channels[name]
                gradient[:, channel.block] += channel.summed(slope, rows)
            for (a, b), curvature in trials.curvatures.items():
                products = _products(self.channels[a], self.channels[b], curvature, rows, in_pairs)
                if (a, b) in sums:
                    products += sums[a, b]
                sums[a, b] = products
        return Evaluation(value, gradient, self._information(sums, batch))

    def gradient(self, parameters: Floats, counts: Floats | None = None) -> Floats:
        """The gradient of `evaluate`, for each row of ``parameters``, without the cost of the information."""
        counts = self._with_frequencies(counts)
        gradient = np.zeros(parameters.shape)
        for rows in self.blocks(len(parameters)):
            for name, slope in self.log_probability(parameters, rows).slopes.items():
                channel = self.channels[name]
                counted = slope if counts is None else slope * counts[:, rows]
                gradient[:, channel.block] += channel.summed(counted, rows)
        return gradient

    def blocks(self, batch: int = 1, *, in_pairs: bool = False) -> Iterator[slice]:
        """The trials, in blocks of a size that suits a batch, and the products of columns ``in_pairs``."""
        by_batch = max(_CELLS_PER_BLOCK // batch, _FEWEST_ROWS)
        if in_pairs:
            by_width = _PRODUCTS_PER_BLOCK // self.width**2
        else:
            by_width = _COLUMN_CELLS_PER_BLOCK // self.width
        return blocks(self.n_rows, min(by_batch, by_width + _FEWEST_ROWS_IF_WIDE))

    def scores(self, parameters: Floats) -> Floats:
        """Each row's gradient, for one of its trials."""
        scores = np.empty((len(parameters), self.n_rows))
        for rows in self.blocks():
            scores[:, rows] = self.per_trial(self.log_probability(parameters[None], rows).slopes, rows)
        return scores

    def per_trial(self, slopes: dict[str, Floats], rows: slice) -> Floats:
        """Slopes in the channels, at one point, as slopes in the parameters: (n_parameters, n_trials)."""
        found = np.zeros((len(self.reach), rows.stop - rows.start))
        for name, slope in slopes.items():
            block, design = self.channels[name]
            found[block] += slope if design is None else slope * design[:, rows]
        return found

    def _with_frequencies(self, counts: Floats | None) -> Floats | None:
        """How many trials each row stands for in each member of the batch. None is one each."""
        if self.frequencies is None:
            return counts
        return self.frequencies[None] if counts is None else counts * self.frequencies

    def _information(self, sums: dict[Pair, Floats], batch: int) -> Floats:
        information = np.zeros((batch, len(self.reach), len(self.reach)))
        for (a, b), products in sums.items():
            first = self.channels[a]
            second = self.channels[b]
            if products.ndim == 2:
                products = products[:, _triangle_positions(len(self.reach[first.block]))]
            information[:, *first.crossed(second)] += products
            if a != b:
                information[:, *second.crossed(first)] += products.mT
        return information


def _counted(trials: Derivatives, counts: Floats) -> Derivatives:
    return Derivatives(
        trials.value * counts,
        {name: slope * counts for name, slope in trials.slopes.items()},
        {names: curvature * counts for names, curvature in trials.curvatures.items()},
    )


def _products(first: Channel, second: Channel, weights: Floats, rows: slice, in_pairs: bool) -> Floats:
    """Sum ``weights * first[i] * second[j]`` over trials: (batch, i, j), or a flat upper triangle."""
    if first.design is None:
        return second.summed(weights, rows)[:, None, :]
    if second.design is None:
        return first.summed(weights, rows)[:, :, None]
    left = first.design[:, rows]
    right = second.design[:, rows]
    if first.design is second.design and len(left) >= _MANY_COLUMNS:
        by_trial = np.ascontiguousarray(left.T)
        return np.array([_symmetric_products(by_trial, own) for own in weights])
    if not in_pairs:
        return (left * weights[:, None, :]) @ right.T
    if first.design is not second.design:
        pairs = (left[:, None] * right).reshape(-1, left.shape[1])
        return (weights @ pairs.T).reshape(len(weights), len(left), len(right))

    width = len(left)
    pairs = np.empty((width * (width + 1) // 2, left.shape[1]))
    start = 0
    for index in range(width):
        stop = start + width - index
        np.multiply(left[index], left[index:], out=pairs[start:stop])
        start = stop
    return weights @ pairs.T


def _symmetric_products(by_trial: Floats, weights: Floats) -> Floats:
    """One member's sums. NumPy halves the work for a matrix times itself, and unweighted trials cost none."""
    is_negative = weights < 0
    is_positive = (weights != 0) & ~is_negative  # with NaN, which must reach the sums
    adding = by_trial[is_positive] * np.sqrt(weights[is_positive])[:, None]
    products: Floats = adding.T @ adding
    if is_negative.any():
        taking = by_trial[is_negative] * np.sqrt(-weights[is_negative])[:, None]
        products -= taking.T @ taking
    return products


@cache
def _triangle_positions(width: int) -> Ints:
    """Where each cell of a symmetric matrix lies in its flat upper triangle."""
    positions = np.zeros((width, width), dtype=np.intp)
    positions[np.triu_indices(width)] = np.arange(width * (width + 1) // 2)
    return np.maximum(positions, positions.T)
