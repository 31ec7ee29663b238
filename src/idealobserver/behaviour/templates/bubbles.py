"""Masks from the centres of bubbles."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, as_floats, blocks
from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError, check_count
from idealobserver.io.media.arrays import check_cells
from idealobserver.io.samples import Samples
from idealobserver.io.tables.cells import Table

_AXES = ("x", "y", "frame")
# Bubbles at the edge may be centred outside the picture, but more than this share means other units.
_MOST_OUTSIDE = 0.1
# Along a side of up to this many pixels, centres that are all within 1 may still be in pixels.
_TINY_SIDE = 4
# The far tails of bubbles are set to zero.
_FAINTEST = 1e-12
# Masks are made in batches of about this many values, which bounds the memory that is needed.
_VALUES_AT_ONCE = 2**22


def bubble_masks(centres: ArrayLike, shape: Sequence[int], sigma: float) -> Floats:
    """Add up Gaussian bubbles of height 1, and cut the sum off at 1.

    Parameters
    ----------
    centres : array, shape (n_trials, most_bubbles, n_dimensions)
        x, then y and the frame where the shape has them, in pixels from 0 at the top left. NaN is no bubble.
    shape : ([[n_frames,] n_rows,] n_columns)
    sigma : float
        A bubble's standard deviation along every axis.

    Returns
    -------
    array, shape (n_trials, ...)
        One mask per trial, from 0 where the picture is hidden to 1 where it is seen.

    See Also
    --------
    Bubbles : Simulates pictures that are seen through such masks.
    read_stimuli : With ``bubble_sigma``, makes the masks from stored centres.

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
    _check_units(given, shape, sigma)

    masks = np.empty((len(given), *shape), dtype=np.float32)
    values_per_trial = prod(shape) * max(given.shape[1] // shape[-1], 1)
    for rows in blocks(len(given), _VALUES_AT_ONCE // values_per_trial):
        summed = _summed_bubbles(given[rows], shape, sigma)
        masks[rows] = np.where(summed > _FAINTEST, np.minimum(summed, 1), 0)
    return masks


def _check_units(centres: Floats, shape: Sequence[int], sigma: float) -> None:
    """Refuse centres that are not in pixels of this shape."""
    outside = ((centres < -1 - sigma) | (centres > np.array(shape[::-1]) + sigma)).any(axis=2)
    n_bubbles = np.isfinite(centres[..., 0]).sum()
    largest = np.nanmax(centres, initial=0)
    seem_proportions = largest <= 1 and min(shape) > _TINY_SIDE
    if outside.sum() > _MOST_OUTSIDE * n_bubbles or seem_proportions:
        raise InputError(
            f"The centres run from {np.nanmin(centres, initial=0):g} to {largest:g}, which does not fit the "
            f"shape {tuple(shape)}. Give x and y in pixels from the top left, and the shape as rows and "
            "columns."
        )


def _summed_bubbles(centres: Floats, shape: Sequence[int], sigma: float) -> Floats:
    """A bubble is a product of one Gaussian per axis, so the sum of bubbles is a product of matrices."""
    n_trials, n_bubbles, _ = centres.shape
    profiles = []  # each (n_trials, n_bubbles, side)
    for side, along in zip(shape, centres.transpose(2, 0, 1)[::-1], strict=True):
        distances = (np.arange(side) - along[..., None]) / sigma
        profiles.append(np.nan_to_num(np.exp(-0.5 * distances**2)))

    # Each bubble's height on each line of pixels: (n_trials, n_bubbles, n_lines).
    heights = np.ones((n_trials, n_bubbles, 1))
    for profile in profiles[:-1]:
        heights = (heights[..., None] * profile[:, :, None]).reshape(n_trials, n_bubbles, -1)
    summed: Floats = (heights.mT @ profiles[-1]).reshape(-1, *shape)
    return summed


def table_centres(bubbles: Table, trials: Table, usable: Bools, n_dimensions: int) -> Floats:
    """Each trial's centres, from a table with one row per bubble and the columns that identify its trial."""
    axes = [bubbles.fixed(name) for name in _AXES[:n_dimensions]]
    keys = [name for name in bubbles.columns if name not in axes and matching(name, trials.columns)]
    position = "the bubble's number"
    numbered = bubbles.cells.groupby(keys, dropna=False).cumcount() if keys else 0
    bubbles.cells = bubbles.cells[[*keys, *axes]].assign(**{position: numbered})
    joined = Samples(bubbles, trials, position=position, features=axes, usable=usable)
    centres = np.stack([joined.wide(name) for name in axes], axis=-1)
    return np.where(joined.shown[..., None], centres, np.nan)
