"""Masks from the centres of bubbles."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, as_floats, blocks
from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError, check_count
from idealobserver.io.media.arrays import check_cells
from idealobserver.io.samples import Samples
from idealobserver.io.tables.cells import Table

_AXES = ("x", "y", "frame")


def bubble_masks(centres: ArrayLike, shape: Sequence[int], sigma: float) -> Floats:
    """Add up Gaussian bubbles of height 1, and cut the sum off at 1.

    Parameters
    ----------
    centres : array, shape (n_trials, most_bubbles, n_dimensions)
        x, then y and the frame where the shape has them, in pixels from 0 at the top left. NaN is no bubble.
    shape : ([[n_frames,] n_rows,] n_columns)
    sigma : float
        A bubble's standard deviation along every axis.

    Examples
    --------
    >>> bubble_masks([[[2, 0]]], (2, 3), sigma=1).astype(float).round(1).tolist()
    [[[0.1, 0.6, 1.0], [0.1, 0.4, 0.6]]]
    """
    given = as_floats(centres, "centres")
    for side in shape:
        check_count("shape", side, least=1)
    if given.ndim != 3 or given.shape[2] != len(shape) or not 0 < sigma < np.inf:
        raise InputError(
            f"The centres have shape {given.shape}, and `sigma` is {sigma}. Give (n_trials, "
            f"most_bubbles, {len(shape)}), and a positive number."
        )
    check_cells((len(given), *shape), "The masks")
    outside = (given < -1 - sigma) | (given > np.array(shape[::-1]) + sigma)
    if (
        outside.any(axis=2).sum() > 0.1 * np.isfinite(given[..., 0]).sum()
        or np.nanmax(given, initial=0) <= 1 < min(shape) / 4
    ):
        raise InputError(
            f"The centres run from {np.nanmin(given, initial=0):g} to {np.nanmax(given, initial=0):g}, "
            f"which does not fit the shape {tuple(shape)}. Give x and y in pixels from the top left, "
            "and the shape as rows and columns."
        )
    masks = np.empty((len(given), *shape), dtype=np.float32)
    for rows in blocks(len(given), 2**22 // (masks[:1].size * max(given.shape[1] // shape[-1], 1) or 1)):
        *others, last = (
            np.nan_to_num(np.exp(-0.5 * ((np.arange(side) - along[..., None]) / sigma) ** 2))
            for side, along in zip(shape, given[rows].transpose(2, 0, 1)[::-1], strict=True)
        )
        lines = reduce(
            lambda a, b: (a[..., None] * b[:, :, None]).reshape(*a.shape[:2], -1),
            others,
            np.ones_like(last[..., :1]),
        )
        summed = (lines.mT @ last).reshape(-1, *shape)
        masks[rows] = np.where(summed > 1e-12, np.minimum(summed, 1), 0)
    return masks


def table_centres(bubbles: Table, trials: Table, usable: Bools, n_dimensions: int) -> Floats:
    """Each trial's centres, from a table with one row a bubble and the columns that identify its trial."""
    axes = [bubbles.fixed(name) for name in _AXES[:n_dimensions]]
    keys = [name for name in bubbles.columns if name not in axes and matching(name, trials.columns)]
    places = bubbles.cells.groupby(keys, dropna=False).cumcount() if keys else 0
    bubbles.cells = bubbles.cells[[*keys, *axes]].assign(**{"the bubble's place": places})
    joined = Samples(bubbles, trials, position="the bubble's place", features=axes, usable=usable)
    return np.where(joined.shown[..., None], np.stack([joined.wide(name) for name in axes], axis=-1), np.nan)
