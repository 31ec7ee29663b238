"""The energy near a velocity's plane in frequency space, and the search for the plane that holds most.

A pattern that moves at (vx, vy) has all its energy at the temporal frequency −(vx·x + vy·y), for each spatial
frequency (x, y). So a plane pools only the few temporal bins about that one.
"""

from collections.abc import Callable, Iterable
from itertools import product
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, sparse

from idealobserver.core.arrays import Floats, Ints, as_floats, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.energy.spectrum import (
    AXES,
    THICKNESS,
    TINY,
    Shape,
    axial_deg,
    bump,
    check_frequency,
    frequencies,
    multiplicity,
    ring,
)
from idealobserver.stats.bands import AZIMUTH_EDGES

PoolingFunction: TypeAlias = Callable[[Floats, Floats], ArrayLike]
Pooling: TypeAlias = ArrayLike | PoolingFunction | None

# The search starts on a grid of this spacing, in pixels per frame, and refines its best point at these.
GRID_STEP = 0.25
_REFINING_STEPS = (GRID_STEP / 2, GRID_STEP / 2, GRID_STEP / 8, GRID_STEP / 20)
# Six points determine a quadratic in two variables. It is trusted to this many steps from their centre.
_STENCIL = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1]])
_LONGEST_MOVE = 1.5
# The smallest search: two steps of the grid each way, over this many spatial frequencies.
_LEAST_MAX_SPEED = 2 * GRID_STEP
_FEWEST_WAVES = 8
_N_AZIMUTHS = 36  # the user's weights are averaged over azimuths 5° apart
# These bound memory: the weights of the grid that are built together, and that are kept between calls.
_WEIGHTS_AT_ONCE = 2**18
_MOST_WEIGHTS_KEPT = 2**22


class PlaneSearch:
    """Pools the energy near planes, in windows of one shape. A wave is one spatial frequency.

    Weights are either the user's, or isotropic: the user's, averaged over azimuth.

    Attributes
    ----------
    x, y : array, shape (n_waves,)
        The waves within an octave of the middle frequency, in cycles per pixel.
    isotropic_weights : array, shape (n_waves,)
    half_thickness : array, shape (n_waves,)
        How far a plane reaches each way, in temporal bins.
    grid : array, shape (n_candidates, 2)
        The velocities at which the search starts. Its outermost lie beyond ``max_speed``.
    pooling : function or None
        The user's weights.
    """

    def __init__(self, shape: Shape, pooling: Pooling, frequency: float, max_speed: float) -> None:
        check_frequency(frequency)
        half_period = 1 / (2 * frequency)  # a greater step aliases
        if not _LEAST_MAX_SPEED <= max_speed <= half_period:
            raise InputError(
                f"{option('max_speed')} must be from {_LEAST_MAX_SPEED} pixels per frame to half a period, "
                f"which is {half_period:g}."
            )
        self.n_frames = shape[0]
        self.pooling = _pooling_function(pooling)

        y, x = np.broadcast_arrays(*frequencies(shape)[1:])
        ring_weights = ring(np.hypot(x, y), frequency) * multiplicity(shape)
        self._in_ring = ring_weights > 0
        self._ring_weights = ring_weights[self._in_ring]
        self.x = x[self._in_ring]
        self.y = y[self._in_ring]
        self.n_waves = len(self.x)

        azimuths = np.linspace(-90, 90, _N_AZIMUTHS, endpoint=False)[:, None] + np.zeros(self.n_waves)
        self.isotropic_weights = self._ring_weights * np.abs(self._users_weights(azimuths)).mean(axis=0)
        if np.count_nonzero(self.isotropic_weights) < _FEWEST_WAVES:
            raise InputError(
                f"A window of shape {shape} holds too few waves of this {option('frequency')} and "
                f"{option('pooling')}. Make it larger."
            )

        # A plane is at least as thick as the bins' spacing, or it could pass between them.
        self.half_thickness = np.maximum(THICKNESS * np.hypot(self.x, self.y) * self.n_frames, 1)
        reach = int(np.ceil(self.half_thickness.max()))
        self._bin_offsets = np.arange(1 - reach, reach + 1)[:, None]
        self._taper = _hann_window(shape)

        n_each_way = np.ceil(max_speed / GRID_STEP) + 1
        speeds = GRID_STEP * np.arange(-n_each_way, n_each_way + 1)
        self.grid = np.array(list(product(speeds, repeat=2)))
        self._kept_matrices: dict[bool, list[sparse.csr_array]] = {}

    def energies(self, windows: Floats) -> Floats:
        """Each window's energy, without its mean and under a Hann window: (window, temporal bin × wave)."""
        tapered = (windows - windows.mean(axis=AXES, keepdims=True)) * self._taper
        spectra = fft.rfftn(tapered, axes=AXES)[..., self._in_ring]
        energies: Floats = np.abs(spectra) ** 2
        return energies.reshape(len(windows), -1)

    def best(self, energies: Floats, *, isotropic: bool) -> tuple[Floats, Floats]:
        """Each window's best velocity, (window, 2), and its energy in the grid's planes, (window, plane)."""
        on_grid = np.vstack([matrix @ energies.T for matrix in self._grid_matrices(isotropic)]).T
        velocities = self.grid[on_grid.argmax(axis=1)]
        for step in _REFINING_STEPS:
            around = self.pooled(energies, velocities[:, None] + step * _STENCIL, isotropic=isotropic)
            velocities = velocities + step * _move_to_peak(around)
        return velocities, on_grid

    def pooled(self, energies: Floats, candidates: Floats, *, isotropic: bool) -> Floats:
        """The weighted mean energy near each plane. Candidates are (n_windows, n_candidates, 2)."""
        bins, weights = self._near_planes(candidates, isotropic)
        windows = np.arange(len(energies))[:, None, None]
        pooled: Floats = np.einsum("wcb,wcb->wc", energies[windows, bins], weights)
        return pooled

    def _grid_matrices(self, isotropic: bool) -> Iterable[sparse.csr_array]:
        """The weights of the grid's planes, which all windows share, with a block of planes per matrix."""
        if isotropic in self._kept_matrices:
            return self._kept_matrices[isotropic]
        weights_per_plane = len(self._bin_offsets) * self.n_waves
        planes = blocks(len(self.grid), _WEIGHTS_AT_ONCE // weights_per_plane)
        matrices = (self._matrix(self.grid[block], isotropic) for block in planes)
        if len(self.grid) * weights_per_plane > _MOST_WEIGHTS_KEPT:
            return matrices
        self._kept_matrices[isotropic] = list(matrices)
        return self._kept_matrices[isotropic]

    def _matrix(self, candidates: Floats, isotropic: bool) -> sparse.csr_array:
        bins, weights = self._near_planes(candidates, isotropic)
        n_planes, weights_per_plane = bins.shape
        row_starts = np.arange(n_planes + 1) * weights_per_plane
        return sparse.csr_array(
            (weights.ravel(), bins.ravel(), row_starts), shape=(n_planes, self.n_frames * self.n_waves)
        )

    def _near_planes(self, candidates: Floats, isotropic: bool) -> tuple[Ints, Floats]:
        """The bins near each candidate's plane, as columns of `energies`, and their weights."""
        vx = candidates[..., 0, None, None]
        vy = candidates[..., 1, None, None]
        along = vx * self.x + vy * self.y
        on_plane = -along * self.n_frames  # in temporal bins
        temporal_bins = np.floor(on_plane).astype(np.intp) + self._bin_offsets  # (..., offset, wave)
        weights = bump((temporal_bins - on_plane) / self.half_thickness)
        if isotropic:
            weights *= self.isotropic_weights
        else:
            # The azimuth is that of `Coordinates`, whose plane lies at 45° and so is √2 longer this way.
            across = vx * self.y - vy * self.x
            azimuths = np.degrees(np.arctan2(across, np.sqrt(2) * along))
            weights *= self._ring_weights
            weights *= self._users_weights(axial_deg(azimuths))
        weights /= np.abs(weights).sum(axis=(-2, -1), keepdims=True) + TINY
        bins = temporal_bins % self.n_frames * self.n_waves + np.arange(self.n_waves)
        flat = (*candidates.shape[:-1], -1)
        return bins.reshape(flat), weights.reshape(flat)

    def _users_weights(self, azimuths_deg: Floats) -> Floats:
        """The user's weights, for azimuths whose last axis is that of the waves."""
        if self.pooling is None:
            return np.ones(azimuths_deg.shape)
        given = self.pooling(np.hypot(self.x, self.y), azimuths_deg)
        try:
            return np.broadcast_to(as_floats(given, "pooling"), azimuths_deg.shape)
        except ValueError as error:
            raise InputError(
                "A `pooling` function must give one number for each frequency and azimuth."
            ) from error


def _hann_window(shape: Shape) -> Floats:
    """A Hann window in t, y and x, without the zeros at its ends, which would waste the outermost pixels."""
    t, y, x = (np.hanning(size + 2)[1:-1] for size in shape)
    window: Floats = t[:, None, None] * y[:, None] * x
    return window


def _move_to_peak(values: Floats) -> Floats:
    """Newton's step on the quadratic through the stencil, or where that has no peak, its best point."""
    centre, right, left, down, up, corner = values.T
    slope_x = (right - left) / 2
    slope_y = (down - up) / 2
    curvature_xx = right + left - 2 * centre
    curvature_yy = down + up - 2 * centre
    curvature_xy = corner - right - down + centre
    determinant = curvature_xx * curvature_yy - curvature_xy**2
    has_peak = (curvature_xx < 0) & (determinant > 0)

    move_x = curvature_xy * slope_y - curvature_yy * slope_x
    move_y = curvature_xy * slope_x - curvature_xx * slope_y
    newton = np.column_stack([move_x, move_y]) / np.where(has_peak, determinant, 1)[:, None]
    best_point = _STENCIL[values.argmax(axis=1)]
    moves: Floats = np.where(has_peak[:, None], np.clip(newton, -_LONGEST_MOVE, _LONGEST_MOVE), best_point)
    return moves


def _pooling_function(pooling: Pooling) -> PoolingFunction | None:
    """Turn weights for the bands 1 to 6 into a function of spatial frequency and azimuth."""
    if pooling is None or callable(pooling):
        return pooling
    weights = as_floats(pooling, "pooling")
    n_bands_in_plane = len(AZIMUTH_EDGES) - 1
    if weights.shape != (n_bands_in_plane,) or not np.isfinite(weights).all() or weights.sum() <= 0:
        raise InputError(
            f"{option('pooling')} needs a weight for each of the bands 1 to 6, with a positive sum."
        )
    return lambda _, azimuths_deg: weights[np.digitize(azimuths_deg, AZIMUTH_EDGES[1:-1])]
