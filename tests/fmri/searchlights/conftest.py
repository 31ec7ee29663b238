from copy import copy
from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import idealobserver as ido

AFFINE = np.diag([3.0, 3, 3, 1])


@pytest.fixture(scope="module", autouse=True)
def _no_hidden_blocks():
    """Their test finds some in one of twenty sets of independent estimates, and differs between spheres."""
    with patch("idealobserver.fmri.blocks._LEVEL", 0):
        yield


@pytest.fixture(scope="session")
def estimates():
    def make(values, label, run, mask=None, **columns):
        """Scans of simulated estimates, whose shape is (n_trials, x, y, z)."""
        mask = np.ones(values.shape[1:]) if mask is None else mask
        return ido.fmri.read_scans(
            nib.Nifti1Image(np.moveaxis(values, 0, -1), AFFINE),
            labels=pd.DataFrame({"label": label, "run": run, **columns}),
            mask=nib.Nifti1Image(mask.astype(np.uint8), AFFINE),
            design="estimates",
        )

    return make


@pytest.fixture(scope="session")
def shuffled_runs():
    def make(rng, n_classes, n_runs, repeats=1):
        """Each run's classes in random order, and the runs."""
        codes = rng.permuted(np.tile(np.arange(n_classes), (n_runs, repeats)), axis=1)
        return codes.ravel(), np.repeat(np.arange(n_runs), n_classes * repeats)

    return make


@pytest.fixture(scope="session")
def sphere_of():
    def make(scans, centre, radius):
        """The same scans, with just one sphere's voxels, found by brute force."""
        ijk = np.column_stack(np.unravel_index(scans.voxels, scans.space.shape, order="F"))
        places = ijk @ scans.space.affine[:3, :3].T
        inside = np.linalg.norm(places - places[centre], axis=1) <= radius + 1e-9
        own = copy(scans)
        own.features = scans.features[:, inside]
        own.voxels = scans.voxels[inside]
        own.names = tuple(np.array(scans.names)[inside])
        return own

    return make
