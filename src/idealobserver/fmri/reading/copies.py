"""Finding two runs that are one acquisition, whatever their names say."""

from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints

# So many voxels, spread over the mask, and so many steps in time are compared, however large the scans are.
_MOST_VOXELS = 500
_MOST_STEPS = 100
# Over two voxels, every correlation is 1 or −1.
_FEWEST_VOXELS = 3
# Among fewer changes than this, voxels times steps, two runs can be alike by chance.
_FEWEST_VALUES = 50
# A pair is a copy if its correlation is this far above the median pair's, which holds what all runs share.
_LEAST_EXCESS = 0.3
# Among so few runs the median pair may itself be a copy, so a task is taken to explain this much at most.
_FEW_RUNS = 3
_MOST_SHARED = 0.5
# In a few voxels or steps, chance alone can give the excess. It must also be this many standard errors.
_LEAST_STANDARD_ERRORS = 6
# Estimates are mostly signal, which some runs may share and others not. So their copies must be closer.
_CLOSE_ESTIMATES = 0.9
# This is a copy whatever the median pair.
_IDENTICAL = 0.99999


class Copy(NamedTuple):
    """Two runs' codes, the correlation of their changes, and that of the median pair."""

    first: int
    second: int
    correlation: float
    usual: float


def find_copy(volumes: Floats, runs: Ints, *, series: bool) -> Copy | None:
    """A pair of runs whose changes from one volume to the next are too much alike to be independent."""
    sample = volumes[:, :: max(1, volumes.shape[1] // _MOST_VOXELS)]
    sample = sample[:, np.isfinite(sample).all(axis=0)]
    sample = sample[:, np.ptp(sample, axis=0) > 0]
    lengths = np.bincount(runs)
    # A run that was cut short must not leave the others too few steps.
    codes = np.flatnonzero(lengths >= max(2, np.median(lengths) / 2))
    if len(codes) < 2 or sample.shape[1] < _FEWEST_VOXELS:
        return None
    n_volumes = min(lengths[codes].min(), _MOST_STEPS + 1)
    if (n_volumes - 1) * sample.shape[1] < _FEWEST_VALUES:
        return None
    first, second = np.triu_indices(len(codes), 1)
    # Runs are laid together at their starts, and at their ends in case a copy has lost its dummy scans.
    for part in (slice(None, n_volumes), slice(-n_volumes, None)):
        each_step = step_correlations(np.stack([sample[runs == code][part] for code in codes]))
        correlations = np.median(each_step, axis=0)
        usual = float(np.median(correlations))
        if series:
            most_shared = _MOST_SHARED if len(codes) <= _FEW_RUNS else _IDENTICAL - _LEAST_EXCESS
            shared = min(usual, most_shared)
            error = each_step.std(axis=0) / np.sqrt(len(each_step))
            beyond_chance = each_step.mean(axis=0) - shared > _LEAST_STANDARD_ERRORS * error
            is_copy = (correlations > shared + _LEAST_EXCESS) & beyond_chance
        else:
            threshold = np.clip(usual + _LEAST_EXCESS, _CLOSE_ESTIMATES, _IDENTICAL)
            is_copy = each_step.min(axis=0) > threshold
        if is_copy.any():
            pair = int(np.argmax(np.where(is_copy, correlations, -1)))
            return Copy(codes[first[pair]], codes[second[pair]], float(correlations[pair]), usual)
    return None


def step_correlations(runs: Floats) -> Floats:
    """For each step in time and each pair of runs, the correlation over voxels of their changes.

    ``runs`` has the shape (n_runs, n_volumes, n_voxels).
    """
    steps = np.diff(runs.astype(float), axis=1).transpose(1, 0, 2)  # (n_steps, n_runs, n_voxels)
    # Every voxel counts alike, so that a few noisy ones cannot make the correlation.
    steps = _divided(steps, np.sqrt((steps**2).mean(axis=(0, 1))))
    steps -= steps.mean(axis=2, keepdims=True)
    steps = _divided(steps, np.linalg.norm(steps, axis=2, keepdims=True))
    first, second = np.triu_indices(len(runs), 1)
    correlations: Floats = (steps @ steps.transpose(0, 2, 1))[:, first, second]
    return correlations


def _divided(values: Floats, scale: Floats) -> Floats:
    return values / np.where(scale > 0, scale, 1)
