"""Simulated runs, and ways to save them."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest


class Study:
    """Runs of forty volumes of 60 voxels. Each run has its own noise, and its own order of four blocks."""

    shape = (5, 4, 3)

    def volumes(self, seed):
        return 1000 + 10 * np.random.default_rng(seed).normal(size=(40, 60))

    def events(self, seed):
        order = np.random.default_rng(seed).permutation(["face", "house", "tool", "word"])
        return pd.DataFrame({"onset": [6, 24, 42, 60], "duration": 12, "trial_type": order})

    def path(self, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return Path(path)

    def image(self, path, values, tr=2.0, unit="sec", description=""):
        grid = np.asarray(values, "float32").T.reshape(*self.shape, *values.shape[:-1], order="F")
        image = nib.Nifti1Image(grid, np.diag([3.0, 3, 3, 1]))
        image.header.set_xyzt_units("mm", unit)
        image.header["pixdim"][4] = tr
        image.header["descrip"] = description
        nib.save(image, self.path(path))
        return str(path)

    def table(self, path, rows):
        pd.DataFrame(rows).to_csv(self.path(path), sep="\t", index=False, na_rep="n/a")
        return str(path)

    def sidecar(self, path, **fields):
        self.path(path).write_text(json.dumps(fields))

    def bids(self, root, stems, end="", *, events=True, seed=0):
        """A run for each stem, such as ``sub-01_task-see_run-1``."""
        self.sidecar(f"{root}/dataset_description.json")
        for index, stem in enumerate(stems):
            levels = [part for part in stem.split("_") if part.startswith(("sub-", "ses-"))]
            start = Path(root, *levels, "func", stem)
            self.image(f"{start}{end}_bold.nii", self.volumes([seed, index]))
            if events:
                self.table(f"{start}_events.tsv", self.events(index))


@pytest.fixture(scope="session")
def study():
    return Study()
