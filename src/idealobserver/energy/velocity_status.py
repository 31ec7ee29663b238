"""Whether a window has one velocity, and if not, why.

Some plane always holds most energy. Whether that means anything is judged with isotropic weights, since the
user's own could favour a plane that the movie does not fill.
"""

from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.status import OK, Reason
from idealobserver.energy.planes import GRID_STEP, PlaneSearch
from idealobserver.energy.spectrum import AXES, TINY

# A window is blank if its best plane has this share of its energy or less, which is only rounding error.
_BLANK = 1e-20
# The best plane must exceed the mean energy by this many of white noise's standard deviations.
_LEAST_Z = 5
# A Hann window correlates neighbouring bins, which multiplies the variance of a sum of their energies by
# 35/18 along each of the three axes.
_HANN_VARIANCE = 7.4
# The integral of the square of a plane's profile, cos⁴, over that of the profile.
_PROFILE_VARIANCE = 0.75
# A plane this far from the best, in pixels per frame, is a rival if it rises this share of the way from
# the mean plane's energy to the best one's.
_RIVAL_DISTANCE = 1
_RIVAL_SHARE = 0.75
# Aliased motion scatters its energy over the planes more unevenly than noise does. It is suspected where the
# strength is below the first of these, and the peak is less than the second times the planes' standard
# deviation above their mean.
_ALIASED_STRENGTH = 2.2
_ALIASED_Z = 4.2
# The resultant length of the energy's doubled orientations: 1 for stripes, and 0 for an isotropic pattern.
_STRIPED = 0.7
# How far the user's weights may move the velocity, in pixels per frame.
_MOST_SHIFT = GRID_STEP / 2


class Measured(NamedTuple):
    """Each window's velocity (window, 2), strength and `Status`. Unless that is ok, the velocity is NaN."""

    velocities: Floats
    strengths: Floats
    statuses: Labels


def measure_windows(windows: Floats, search: PlaneSearch) -> Measured:
    """Find the best plane of each window, (window, frame, row, column), and judge it."""
    if not np.isfinite(windows).all():
        raise InputError("The movie has missing or infinite pixels. Fill them in.")
    energies = search.energies(windows)
    best, on_grid = search.best(energies, isotropic=True)
    velocities = best
    if search.pooling is not None:
        velocities, _ = search.best(energies, isotropic=False)

    over_time = energies.reshape(len(windows), search.n_frames, search.n_waves).mean(axis=1)
    per_wave = over_time * search.isotropic_weights
    mean_energy = per_wave @ search.half_thickness / (search.isotropic_weights @ search.half_thickness)
    best_energy = search.pooled(energies, best[:, None], isotropic=True)[:, 0]
    strengths = best_energy / np.maximum(mean_energy, TINY)

    # The transform is not normalised, so its energy is the window's times the number of pixels.
    blank = on_grid.max(axis=1) <= _BLANK * (windows**2).sum(axis=AXES) * windows[0].size
    like_noise = strengths < 1 + _LEAST_Z * _sd_in_white_noise(search)
    ambiguous = _has_rival(on_grid, best, search.grid) | _seems_aliased(on_grid, strengths)
    best_on_grid = search.grid[on_grid.argmax(axis=1)]
    statuses, failed = _first_failure(
        no_motion=blank | like_noise,
        one_orientation=ambiguous & _is_striped(per_wave, search),
        ambiguous=ambiguous,
        at_end=np.abs(best_on_grid).max(axis=1) == search.grid.max(),
        misled=np.linalg.norm(velocities - best, axis=1) > _MOST_SHIFT,
    )
    return Measured(
        velocities=np.where(failed[:, None], np.nan, velocities),
        strengths=np.where(blank, np.nan, strengths),
        statuses=statuses,
    )


def _first_failure(
    *, no_motion: Bools, one_orientation: Bools, ambiguous: Bools, at_end: Bools, misled: Bools
) -> tuple[Labels, Bools]:
    """Each window's status, from the first of these checks that it fails, and whether it fails any."""
    checks = [
        (no_motion, "no motion", "no plane holds more energy than noise would give it"),
        (
            one_orientation,
            "aperture problem",
            "the pattern has one orientation, so only its motion across that is determined",
        ),
        (
            ambiguous,
            "no single velocity",
            "planes far apart hold much the same energy. The pattern flickers, has two motions, or is "
            f"faster than {option('max_speed')}",
        ),
        (
            at_end,
            "too fast",
            f"the best plane is at the end of the search. Raise {option('max_speed')}, or lower "
            f"{option('frequency')}",
        ),
        (
            misled,
            "misled by the pooling",
            "under these weights the best plane is not the one that the movie's energy lies in",
        ),
    ]
    statuses = np.full(len(no_motion), OK, dtype=object)
    failed = np.zeros(len(no_motion), dtype=bool)
    for fails, cause, detail in checks:
        statuses[fails & ~failed] = Reason(cause, detail)
        failed |= fails
    return statuses, failed


def _sd_in_white_noise(search: PlaneSearch) -> float:
    """Roughly the standard deviation of one plane's strength, where the movie is white noise."""
    weights = search.isotropic_weights
    variance = _HANN_VARIANCE * _PROFILE_VARIANCE * (weights**2 @ search.half_thickness)
    return float(np.sqrt(variance) / (weights @ search.half_thickness))


def _has_rival(on_grid: Floats, best: Floats, grid: Floats) -> Bools:
    """Whether a plane far from the best one holds nearly as much energy."""
    distant = np.linalg.norm(grid - best[:, None], axis=-1) >= _RIVAL_DISTANCE
    rival = np.where(distant, on_grid, 0).max(axis=1)
    mean = on_grid.mean(axis=1)
    has_rival: Bools = rival - mean > _RIVAL_SHARE * (on_grid.max(axis=1) - mean)
    return has_rival


def _seems_aliased(on_grid: Floats, strengths: Floats) -> Bools:
    """Whether the best plane is weak, and hardly stands out from the others."""
    prominence = on_grid.max(axis=1) - on_grid.mean(axis=1)
    aliased: Bools = (strengths < _ALIASED_STRENGTH) & (prominence < _ALIASED_Z * on_grid.std(axis=1))
    return aliased


def _is_striped(per_wave: Floats, search: PlaneSearch) -> Bools:
    """Whether the energy, (window, wave), lies mostly at one orientation."""
    doubled_orientations = np.exp(2j * np.arctan2(search.y, search.x))
    striped: Bools = np.abs(per_wave @ doubled_orientations) > _STRIPED * per_wave.sum(axis=1)
    return striped
