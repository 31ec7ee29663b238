"""Detrending and z-scoring a run, and estimating each trial's response in it."""

import warnings

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import InputError


def nuisance_basis(n_volumes: int, confounds: Floats | None) -> Floats:
    """Orthonormal columns that span a constant, a linear trend and the confounds."""
    columns = np.arange(n_volumes, dtype=float)[:, None]
    if confounds is not None:
        columns = np.column_stack([columns, confounds])
    columns = columns - columns.mean(axis=0)
    columns = np.column_stack(
        [np.full(n_volumes, n_volumes**-0.5), columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-30)]
    )
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    basis: Floats = axes[:, sizes > 1e-8]
    if basis.shape[1] > n_volumes / 2:
        raise InputError(
            f"A run of {n_volumes} volumes is too short to have {basis.shape[1]} regressors taken out of it. "
            "Check the runs, or choose fewer confounds with `--confound-columns`."
        )
    return basis


def clean(run: Floats, basis: Floats) -> None:
    """Take the basis out of each voxel and z-score it, in place. A constant voxel becomes zero."""
    for voxels in blocks(run.shape[1], 2**18 // len(run)):
        piece = run[:, voxels].astype(float)
        piece[~np.isfinite(piece)] = np.nan
        size = np.abs(piece[0])
        piece -= basis @ (basis.T @ piece)
        spread = np.sqrt(np.einsum("tv,tv->v", piece, piece) / (len(run) - 1))
        piece /= np.where(spread <= 1e-9 * size, np.inf, spread)
        run[:, voxels] = piece


def trial_filters(events: pd.DataFrame, times: Floats, basis: Floats) -> Floats:
    """Least squares, separate: rows that turn a cleaned run into one estimate an event.

    Each event has its own model, with one regressor for itself and one for all the others together. No
    label enters, so the estimates can be permuted.
    """
    from nilearn.glm.first_level import make_first_level_design_matrix  # slow to import

    names = [f"event{index}" for index in range(len(events))]
    each = pd.DataFrame(
        {"onset": events["onset"], "duration": np.maximum(events["duration"], 0.1), "trial_type": names}
    )
    with warnings.catch_warnings(), np.errstate(divide="ignore"):
        warnings.filterwarnings("ignore", "Matrix is singular")  # it is, whenever events outnumber volumes
        own = make_first_level_design_matrix(times, each, hrf_model="spm", drift_model=None)[names].to_numpy()
    own = own / np.maximum(own.max(axis=0), 1e-3 * own.max())
    own = own - basis @ (basis.T @ own)
    others = own.sum(axis=1, keepdims=True) - own
    unique = own - others * (own * others).sum(axis=0) / np.maximum((others**2).sum(axis=0), 1e-30)
    filters: Floats = (unique / np.maximum((unique**2).sum(axis=0), 1e-30)).T
    return filters
