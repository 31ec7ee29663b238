"""Opponent energy: the energy of motion in one direction, less that in its opposite."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.energy.gabor.pyramid import GaborPyramid, prefers_direction
from idealobserver.io.media.video import VideoSource, check_grey

# A step of a quarter of a cycle tells a direction from its opposite best: at half a cycle they are alike.
_STEPS_PER_CYCLE = 4
# One cycle lasts 0.16 s. That is four steps of dots that take 0.04 s for each, as three interleaved sets do
# at 75 Hz. A faster filter would reverse their direction.
_USUAL_HERTZ = 6.25
_CLOSE_SPACING = 2.0  # in standard deviations, so that no part of the picture falls between filters


def opponent_energy(movies: ArrayLike, fps: float, *, direction_deg: float = 0.0, **pyramid: Any) -> Floats:
    """Measure the energy of motion in one direction, less that in its opposite, at every frame of movies.

    Parameters
    ----------
    movies : array, shape (..., n_frames, n_rows, n_columns)
        Grey levels.
    fps : float
        Frames per second.
    direction_deg : float
        The direction that counts as positive, in degrees anticlockwise from rightwards.
    **pyramid
        Settings of `GaborPyramid`. The filters here span one cycle of 6.25 Hz by default, and cover the whole
        picture closely. Choose ``spatial_frequencies`` at which the stimulus moves a quarter of a cycle in
        0.04 s.

    Returns
    -------
    array, shape (..., n_frames)
        The difference, summed over the filters of a pyramid.

    See Also
    --------
    idealobserver.dots.motion_energy : Opponent energy from dots' positions, with no images.

    References
    ----------
    - Adelson and Bergen (1985), *Spatiotemporal energy models for the perception of motion*.

    Examples
    --------
    A grating that drifts to the right, and the same played backwards:

    >>> frame, _, column = np.indices((12, 32, 32))
    >>> rightwards = np.sin(2 * np.pi * (column / 8 - frame / 4))
    >>> energy = opponent_energy([rightwards, rightwards[::-1]], fps=60, spatial_frequencies=[4])
    >>> np.sign(energy.mean(axis=1)).tolist()
    [1.0, -1.0]
    """
    given = np.asarray(movies)
    if given.ndim < 3 or not given.size:
        raise InputError(f"The movies have shape {given.shape}. Give (..., n_frames, n_rows, n_columns).")
    check_grey(given.shape)
    n_frames, n_rows, n_columns = given.shape[-3:]
    filters = OpponentFilters((n_rows, n_columns), fps, direction_deg, pyramid)
    time_courses = [filters.energy(movie) for movie in given.reshape(-1, n_frames, n_rows, n_columns)]
    return np.reshape(time_courses, given.shape[:-2])


class OpponentFilters:
    """The filters of one direction and of its opposite.

    Attributes
    ----------
    pyramid : GaborPyramid
    signs : array, shape (n_filters,)
        +1 for the direction, −1 for its opposite, and 0 for filters that prefer no direction.
    """

    def __init__(
        self, size: tuple[int, int], fps: float, direction_deg: float, settings: Mapping[str, Any]
    ) -> None:
        if "directions" in settings:
            raise InputError(
                f"Opponent energy has one direction and its opposite. Leave out {option('directions')}."
            )
        frequency = min(_USUAL_HERTZ, fps / _STEPS_PER_CYCLE)
        defaults: dict[str, Any] = {
            "n_taps": max(round(fps / frequency), _STEPS_PER_CYCLE),
            "temporal_frequencies": [frequency],
            "spacing": _CLOSE_SPACING,
            "edges": True,
        }
        preferred = direction_deg % 360
        opposite = (direction_deg + 180) % 360
        self.pyramid = GaborPyramid(size, fps, directions=(preferred, opposite), **{**defaults, **settings})
        filters = self.pyramid.filters
        moving = prefers_direction(filters)
        if not moving.any():
            raise InputError("Opponent energy needs a temporal frequency above zero.")
        self.signs: Floats = np.where(filters["direction_deg"] == preferred, 1.0, -1.0) * moving

    def energy(self, video: VideoSource) -> Floats:
        """The opponent energy at every frame."""
        amplitudes = self.pyramid.features(video, log=False).astype(float)
        energy: Floats = amplitudes**2 @ self.signs
        return energy


def tuned_to_dots(stimulus: Any, n_rows: int, fps: float) -> dict[str, Any]:
    """The settings at which a step of these dots is a quarter of a cycle. For other stimuli, none.

    ``stimulus`` is the setting of that name in a folder from `dots.make`.
    """
    if not isinstance(stimulus, dict) or not np.any(stimulus.get("displacement")):
        return {}
    cycles_per_height = stimulus["size"] / (_STEPS_PER_CYCLE * np.max(stimulus["displacement"]))
    finest = n_rows / _STEPS_PER_CYCLE  # suits a step of one pixel
    n_taps = _STEPS_PER_CYCLE * stimulus["interleave"]  # a dot steps once in `interleave` frames
    return {
        "spatial_frequencies": [min(float(cycles_per_height), finest)],
        "temporal_frequencies": [fps / n_taps],
        "n_taps": n_taps,
    }
