"""The likelihood of every cell's trials, averaged over what is known of the cell's parameters.

A fit at the most probable parameters is biased where trials are few. So the gradient and the information
are averaged over each cell's normal posterior. A trial depends on the parameters only through a few channels,
so a few points along those do that, however many parameters there are.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.model.derivatives import Derivatives, chained, outer_products
from idealobserver.model.families import Binary, Predictors
from idealobserver.model.likelihood import Channel
from idealobserver.model.observer_model import Model

# From the cells' channels to those of the observer model that differ from them, with their slopes.
Link: TypeAlias = Callable[[Predictors, Ints], dict[str, Derivatives]]

# Points × batch × trials whose arrays stay in the processor's cache.
_VALUES_AT_ONCE = 2**15
# A cell's trials are cut into strips of one length. Each costs about as much as this many more trials would.
_STRIP_COST = 8
_MOST_STRIPS = 64  # of the largest cell
# The share of an unlikely response stops here, so that the odds of the other stay finite.
_LEAST_SHARE = 1e-12


class Rate(NamedTuple):
    """A lapse or guess rate, as logit(rate / limit)."""

    name: str
    limit: float

    @property
    def channel(self) -> str:
        """The cells' channel that holds the logit."""
        return f"logit {self.name}"

    def linked(self, predictors: Predictors) -> Derivatives:
        """The rate."""
        share = expit(predictors[self.channel])
        rate = self.limit * share
        return Derivatives(rate, {self.channel: rate * (1 - share)}, {})


class Cells:
    """An observer model whose parameters differ between cells.

    Parameters
    ----------
    model : Model
        Of all the trials. A term that it holds at one value is so in every cell.
    cells : int array, shape (n_rows,)
        Numbered from 0.
    channels : mapping of name to Channel
        How a cell's parameters feed the ``link``, or the model's channel of that name.
    link : callable
    """

    def __init__(self, model: Model, cells: Ints, channels: Mapping[str, Channel], link: Link) -> None:
        self._model = model
        self._link = link
        # Channels that are one number come first, so that their points too are one number for each strip.
        self._channels = dict(sorted(channels.items(), key=lambda item: item[1].design is not None))
        self.n_parameters = max(channel.block.stop for channel in channels.values())
        self._held = {
            term.channel: np.asarray(term.start, dtype=float)
            for term in model.terms.values()
            if term.fitted is False and term.columns is None
        }

        self._rows, is_trial, self._cell = _strips(cells)
        self._first_strips = np.searchsorted(self._cell, np.arange(cells.max() + 1))
        self._counts = is_trial * (1.0 if model.frequencies is None else model.frequencies[self._rows])
        ones = np.broadcast_to(1.0, (len(self._rows), 1, self._rows.shape[1]))
        self._designs = {  # (strip, column, trial)
            name: ones if design is None else np.ascontiguousarray(design[:, self._rows].swapaxes(0, 1))
            for name, (_, design) in self._channels.items()
        }

    def averaged(self, means: Floats, covariances: Floats | None) -> tuple[Floats, Floats]:
        """Each cell's mean gradient and information.

        ``means`` and the gradient have shape (batch, n_cells, n_parameters, 1). ``covariances``, if there is
        any doubt, and the information have a last axis of n_parameters.
        """
        points, shares = _points(0 if covariances is None else len(self._channels))
        batch = len(means)
        n_strips, length = self._rows.shape
        gradient = np.zeros((batch, n_strips, self.n_parameters, 1))
        information = np.zeros((batch, n_strips, self.n_parameters, self.n_parameters))
        for strips in blocks(n_strips, _VALUES_AT_ONCE // (len(shares) * batch * length)):
            cells = self._cell[strips]
            spreads = None if covariances is None else covariances[:, cells]
            found = self._derivatives(self._at_points(strips, means[:, cells], spreads, points), strips)

            shape = found.value.shape  # (point, batch, strip, trial)
            counts = self._counts[strips]
            for name, (block, _) in self._channels.items():
                slope = _mean(found.slopes[name], shares, shape) * counts
                gradient[:, strips, block] += self._designs[name][strips] @ slope[..., None]
            for (a, b), curvature in found.curvatures.items():
                if a not in self._channels or b not in self._channels:  # one that is held
                    continue
                weights = _mean(curvature, shares, shape) * counts
                first, second = sorted((a, b), key=lambda name: self._designs[name].shape[1])
                weighted = self._designs[first][strips] * weights[:, :, None]
                products = weighted @ self._designs[second][strips].mT
                information[:, strips, self._channels[first].block, self._channels[second].block] += products
                if a != b:
                    information[:, strips, self._channels[second].block, self._channels[first].block] += (
                        products.mT
                    )
        if n_strips == len(self._first_strips):
            return gradient, information
        return (
            np.add.reduceat(gradient, self._first_strips, axis=1),
            np.add.reduceat(information, self._first_strips, axis=1),
        )

    def _at_points(
        self, strips: slice, means: Floats, covariances: Floats | None, points: Floats
    ) -> dict[str, Floats]:
        """Each channel at each point, by the Cholesky factor of the channels' covariance on each trial."""
        predictors = {}
        earlier: list[tuple[slice, Floats, list[Floats]]] = []
        for name, (block, columns) in self._channels.items():
            design = self._designs[name][strips]
            if columns is None:
                design = design[..., :1]
            values = (means[:, :, block].mT @ design)[None, :, :, 0]
            if covariances is not None:
                with_parameters = covariances[..., block] @ design  # (batch, strip, parameter, trial)
                loadings: list[Floats] = []
                earlier.append((block, design, loadings))
                for other_block, other_design, others in earlier:
                    left = np.einsum("bspt,spt->bst", with_parameters[:, :, other_block], other_design)
                    for ours, theirs in zip(loadings, others, strict=False):
                        left = left - ours * theirs
                    if others is loadings:
                        loadings.append(np.sqrt(np.maximum(left, _LEAST_SHARE)))
                    else:
                        loadings.append(left / others[-1])
                offsets = points[:, : len(loadings)] @ np.reshape(loadings, (len(loadings), -1))
                values = values + offsets.reshape(-1, *values.shape[1:])
            predictors[name] = values
        return predictors

    def _derivatives(self, predictors: dict[str, Floats], strips: slice) -> Derivatives:
        """Each trial's log-likelihood, with its slopes and its information in the cells' channels."""
        rows = self._rows[strips]
        linked = self._link(predictors, rows)
        values = {name: each.value for name, each in linked.items()}
        found = self._model.log_probability_at(self._held | predictors | values, rows)
        # With lapses the curvature can have either sign. Its expected value is always positive.
        is_expected = isinstance(self._model.family, Binary) and (len(self._model.channels) > 1 or EXPECT)
        if is_expected:
            found = found._replace(curvatures={})
        for name, inner in linked.items():
            found = chained(found, name, inner)
        if is_expected:
            made = np.exp(found.value)
            odds = made / np.maximum(1 - made, _LEAST_SHARE)
            found = found._replace(curvatures=outer_products(odds, found.slopes))
        return found


EXPECT = False


def _mean(values: Floats, shares: Floats, shape: tuple[int, ...]) -> Floats:
    """Over the points."""
    if values.shape != shape:
        values = np.broadcast_to(values, shape)
    mean: Floats = shares @ values.reshape(len(shares), -1)
    return mean.reshape(shape[1:])


@cache
def _points(n_channels: int) -> tuple[Floats, Floats]:
    """Points that stand for a standard normal distribution, (n_points, n_channels), and their shares.

    They are Gauss and Hermite's three along each axis. Beyond three axes the centre's share would be
    negative, so they move out instead.
    """
    radius = np.sqrt(max(n_channels, 3))
    points = radius * np.vstack([np.eye(n_channels), -np.eye(n_channels)])
    shares = np.full(len(points), 0.5 / radius**2)
    if n_channels >= 3:
        return points, shares
    return np.vstack([points, np.zeros((1, n_channels))]), np.append(shares, 1 - shares.sum())


def _strips(cells: Ints) -> tuple[Ints, Floats, Ints]:
    """Rows, of shape (n_strips, length); which of them are no padding; and each strip's cell."""
    sizes = np.bincount(cells)
    lengths = np.unique(-(-sizes.max() // np.arange(1, _MOST_STRIPS + 1)))[:, None]
    lengths = np.minimum(lengths, _VALUES_AT_ONCE // _MOST_STRIPS)
    n_strips = -(-sizes // lengths)  # (length, cell)
    best = (n_strips * (lengths + _STRIP_COST)).sum(axis=1).argmin()
    cell = np.arange(len(sizes)).repeat(n_strips[best])
    number = np.arange(len(cell)) - np.searchsorted(cell, cell)
    within = number[:, None] * lengths[best] + np.arange(lengths[best, 0])
    is_trial = within < sizes[cell, None]
    starts = np.cumsum(sizes) - sizes
    return np.argsort(cells, kind="stable")[starts[cell, None] + within * is_trial], is_trial, cell
