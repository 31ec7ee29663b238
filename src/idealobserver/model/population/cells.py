"""The likelihood of every cell's trials, averaged over what is known of the cell's parameters.

A fit at the most probable parameters is biased where trials are few. So the gradient and the information
are averaged over each cell's normal posterior. A trial depends on the parameters only through a few channels,
so a few points along those do that, however many parameters there are.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.labels import combined
from idealobserver.core.parallel import Jobs, fill_in_threads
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
# Probabilities and variances stop here, so that dividing by them is safe.
_LEAST_SHARE = 1e-14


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
    jobs : int, optional
        Threads that share the trials.
    """

    def __init__(
        self, model: Model, cells: Ints, channels: Mapping[str, Channel], link: Link, jobs: Jobs = 1
    ) -> None:
        self._jobs = jobs
        self._model = model
        self.family = model.family
        self._link = link
        # Channels that are one number come first, so that their points too are one number for each strip.
        self._channels = dict(sorted(channels.items(), key=lambda item: item[1].design is not None))
        self.n_parameters = max(np.r_[channel.block].max() for channel in channels.values()) + 1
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

        ``means`` and the gradient have shape (batch, n_cells, n_parameters, 1). ``covariances``, if they are
        given, and the information have a last axis of n_parameters.
        """
        points, shares = _points(0 if covariances is None else len(self._channels))
        batch = len(means)
        n_strips, length = self._rows.shape
        gradient = np.zeros((batch, n_strips, self.n_parameters, 1))
        information = np.zeros((batch, n_strips, self.n_parameters, self.n_parameters))

        def fill(strips: slice) -> None:
            cells = self._cell[strips]
            spreads = None if covariances is None else covariances[:, cells]
            found = self._derivatives(self._at_points(strips, means[:, cells], spreads, points), strips)

            shape = found.value.shape  # (point, batch, strip, trial)
            counts = self._counts[strips]
            for name, slopes in found.slopes.items():
                slope = _mean(slopes, shares, shape) * counts
                design = self._designs[name][strips]
                gradient[:, strips, self._channels[name].block] += design @ slope[..., None]
            for names, curvature in found.curvatures.items():
                # Weighting the design with fewer columns is the less work.
                narrow, wide = sorted(names, key=lambda name: self._designs[name].shape[1])
                weights = _mean(curvature, shares, shape) * counts
                weighted = self._designs[narrow][strips] * weights[:, :, None]
                products = weighted @ self._designs[wide][strips].mT
                first = self._channels[narrow]
                second = self._channels[wide]
                information[:, strips, *first.crossed(second)] += products
                if narrow != wide:
                    information[:, strips, *second.crossed(first)] += products.mT

        fill_in_threads(fill, blocks(n_strips, _VALUES_AT_ONCE // (len(shares) * batch * length)), self._jobs)
        of_cells = self._by_cell(information)
        if not isinstance(self._model.family, Binary):
            of_cells = _not_negative(of_cells)
        return self._by_cell(gradient), of_cells

    def log_likelihoods(self, parameters: Floats) -> Floats:
        """Each cell's log-likelihood, at points of shape (batch, n_cells, n_parameters, n_points)."""
        batch, _, _, n_points = parameters.shape
        n_strips, length = self._rows.shape
        values = np.zeros((batch, n_strips, n_points))
        for strips in blocks(n_strips, _VALUES_AT_ONCE // (n_points * batch * length)):
            own = parameters[:, self._cell[strips]]
            predictors: dict[str, Floats] = {
                name: np.moveaxis(own[:, :, block].mT @ self._design(name, strips), 2, 0)
                for name, (block, _) in self._channels.items()
            }
            rows = self._rows[strips]
            predictors |= {name: each.value for name, each in self._link(predictors, rows).items()}
            made = self._model.probability_at(self._held | predictors, rows).value
            values[:, strips] = np.einsum("pbst,st->bsp", np.log(made + _LEAST_SHARE), self._counts[strips])
        return self._by_cell(values)

    def _by_cell(self, of_strips: Floats) -> Floats:
        if len(self._rows) == len(self._first_strips):
            return of_strips
        return np.add.reduceat(of_strips, self._first_strips, axis=1)

    def _design(self, name: str, strips: slice) -> Floats:
        """A channel's columns. One that is the same on every trial has a single trial."""
        design = self._designs[name][strips]
        return design[..., :1] if self._channels[name].design is None else design

    def _at_points(
        self, strips: slice, means: Floats, covariances: Floats | None, points: Floats
    ) -> dict[str, Floats]:
        """Each channel at each point, by the Cholesky factor of the channels' covariance on each trial."""
        predictors: dict[str, Floats] = {}
        earlier: list[tuple[slice | Ints, Floats, list[Floats]]] = []
        for name, (block, _) in self._channels.items():
            design = self._design(name, strips)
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
        """The slopes of each trial's log-likelihood in the cells' channels, and its information."""
        rows = self._rows[strips]
        linked = self._link(predictors, rows)
        predictors = self._held | predictors | {name: each.value for name, each in linked.items()}
        is_binary = isinstance(self._model.family, Binary)
        if is_binary:
            found = self._model.probability_at(predictors, rows)._replace(curvatures={})
        else:
            found = self._model.log_probability_at(predictors, rows)
        for name, inner in linked.items():
            found = chained(found, name, inner)
        if not is_binary:
            return found

        # With lapses the curvature can have either sign. With two responses its expected value is at hand.
        made = np.maximum(found.value, _LEAST_SHARE)
        scores: dict[str, Floats] = {name: slope / made for name, slope in found.slopes.items()}
        return Derivatives(made, scores, outer_products(made / np.maximum(1 - made, _LEAST_SHARE), scores))


def binned(cells: Ints, *columns: ArrayLike) -> tuple[Ints, Ints]:
    """The first of each set of trials that are alike in all these, and each trial's set."""
    sets = combined(len(cells), cells, *columns)
    return np.unique(sets, return_index=True)[1], sets


def _not_negative(information: Floats) -> Floats:
    """Where a few lapses make the likelihood curve upwards, take that curvature as none."""
    try:
        np.linalg.cholesky(information + _LEAST_SHARE**0.5 * np.eye(information.shape[-1]))
    except np.linalg.LinAlgError:
        values, axes = np.linalg.eigh(information)
        information = (axes * np.maximum(values, 0)[..., None, :]) @ axes.mT
    return information


def _mean(values: Floats, shares: Floats, shape: tuple[int, ...]) -> Floats:
    """The mean over the points, which are the first axis of ``shape``, weighted by their shares."""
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
    # The largest cell is tried as one strip, as two and so on, and the cheapest length is kept.
    lengths = np.unique(np.ceil(sizes.max() / np.arange(1, _MOST_STRIPS + 1)).astype(int))[:, None]
    lengths = np.minimum(lengths, _VALUES_AT_ONCE // _MOST_STRIPS)
    n_strips = np.ceil(sizes / lengths).astype(int)  # (length, cell)
    best = (n_strips * (lengths + _STRIP_COST)).sum(axis=1).argmin()
    cell = np.arange(len(sizes)).repeat(n_strips[best])
    number = np.arange(len(cell)) - np.searchsorted(cell, cell)
    within = number[:, None] * lengths[best] + np.arange(lengths[best, 0])
    is_trial = within < sizes[cell, None]
    starts = np.cumsum(sizes) - sizes
    by_cell = np.argsort(cells, kind="stable")
    rows = by_cell[starts[cell, None] + within * is_trial]  # padding repeats the cell's first row
    return rows, is_trial, cell
