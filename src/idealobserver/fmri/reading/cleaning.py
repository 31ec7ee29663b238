"""Detrending and z-scoring a run, and estimating each trial's response in it."""

import warnings

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.stats.design import TINY_SINGLE

# Regressors have unit length. A direction among them with a smaller singular value is only rounding error.
_LEAST_SINGULAR_VALUE = 1e-8
# A voxel whose standard deviation is below this share of its value is constant, but for rounding error.
_LEAST_VARIATION = 1e-9
# A run is cleaned in copies of this many values: 2 MB in double precision.
_VALUES_AT_ONCE = 2**18
# In seconds. BIDS gives an instantaneous event a duration of 0.
_SHORTEST_EVENT = 0.1
# Each response is scaled to a peak of 1, unless its peak is below this share of the highest one.
_LEAST_PEAK = 1e-3
# nilearn takes times to be evenly spaced. For others, responses are computed at this step in seconds, with
# this many samples per step, and interpolated.
_FINE_STEP = 0.25
_FINE_SAMPLES = 10


def nuisance_basis(times: Floats, confounds: Floats | None) -> Floats:
    """Orthonormal columns that span a constant, a linear trend and the confounds."""
    n_volumes = len(times)
    regressors = times[:, None]
    if confounds is not None:
        regressors = np.column_stack([regressors, confounds])
    regressors = regressors - regressors.mean(axis=0)
    regressors /= np.maximum(np.linalg.norm(regressors, axis=0), TINY_SINGLE)
    constant = np.full(n_volumes, n_volumes**-0.5)
    axes, singular_values, _ = np.linalg.svd(np.column_stack([constant, regressors]), full_matrices=False)
    basis: Floats = axes[:, singular_values > _LEAST_SINGULAR_VALUE]
    if basis.shape[1] > n_volumes / 2:
        raise InputError(
            f"A run of {n_volumes} volumes is too short to have {basis.shape[1]} regressors taken out of it. "
            f"Check the runs, or choose fewer confounds with {option('confound_columns')}."
        )
    return basis


def clean(run: Floats, basis: Floats) -> None:
    """Take the basis out of each voxel and z-score it, in place. A constant voxel becomes zero."""
    for voxels in blocks(run.shape[1], _VALUES_AT_ONCE // len(run)):
        piece = run[:, voxels].astype(float)
        piece[~np.isfinite(piece)] = np.nan
        size = np.abs(piece[0])
        piece -= basis @ (basis.T @ piece)
        spread = np.sqrt(np.einsum("tv,tv->v", piece, piece) / (len(run) - 1))
        piece /= np.where(spread <= _LEAST_VARIATION * size, np.inf, spread)
        run[:, voxels] = piece


def trial_filters(events: pd.DataFrame, times: Floats, basis: Floats) -> Floats:
    """Least squares, separate: rows that turn a cleaned run into one estimate per event.

    Each event has its own model, with one regressor for itself and one for all the others together. No
    label enters, so the estimates can be permuted.
    """
    if np.allclose(np.diff(times), times[1] - times[0]):
        own = _responses(events, times)
    else:
        fine = np.arange(times[0], times[-1] + _FINE_STEP, _FINE_STEP)
        responses = _responses(events, fine, oversampling=_FINE_SAMPLES)
        own = np.column_stack([np.interp(times, fine, response) for response in responses.T])
    own = own / np.maximum(own.max(axis=0), _LEAST_PEAK * own.max())
    own = own - basis @ (basis.T @ own)

    # An event's coefficient is that of the part of its regressor which the others' does not explain.
    others = own.sum(axis=1, keepdims=True) - own
    unique = own - others * (own * others).sum(axis=0) / np.maximum((others**2).sum(axis=0), TINY_SINGLE)
    filters: Floats = (unique / np.maximum((unique**2).sum(axis=0), TINY_SINGLE)).T
    return filters


def _responses(events: pd.DataFrame, times: Floats, **sampling: int) -> Floats:
    """Each event's expected response at evenly spaced times, with the shape (n_times, n_events)."""
    from nilearn.glm.first_level import make_first_level_design_matrix  # slow to import

    names = [f"event{index}" for index in range(len(events))]
    durations = np.maximum(events["duration"], _SHORTEST_EVENT)
    each = pd.DataFrame({"onset": events["onset"], "duration": durations, "trial_type": names})
    with warnings.catch_warnings(), np.errstate(divide="ignore"):
        warnings.filterwarnings("ignore", "Matrix is singular")  # it is, whenever events outnumber volumes
        design = make_first_level_design_matrix(times, each, hrf_model="spm", drift_model=None, **sampling)
    responses: Floats = design[names].to_numpy()
    return responses
