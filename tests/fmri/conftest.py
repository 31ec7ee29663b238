import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import idealobserver as ido


@pytest.fixture(scope="session")
def experiment():
    def make(seed=0, *, n_runs=6, n_classes=3, length=4, n_voxels=20, signal=0.5, repeats=1, patterns=None):
        """Simulated blocks in random order. Each block has noise of its own, as scans do."""
        rng = np.random.default_rng(seed)
        labels = np.concatenate(
            [rng.permutation(np.arange(n_classes * repeats) % n_classes) for _ in range(n_runs)]
        )
        patterns = rng.normal(size=(n_classes, n_voxels)) if patterns is None else patterns
        means = signal * patterns[labels] + 0.5 * rng.normal(size=(len(labels), n_voxels))
        X = np.repeat(means, length, axis=0) + rng.normal(size=(len(labels) * length, n_voxels))
        block = np.repeat(np.arange(len(labels)), length)
        state = np.array(list("abcdefgh"))[labels[block]]
        scales = np.linspace(0.5, 2, n_voxels)
        return ido.Trials(
            X * scales, state=state, groups=block // (n_classes * repeats), table={"block": block}
        )

    return make


@pytest.fixture(scope="session")
def volumes():
    def make(
        seed=0, *, shape=(5, 5, 4), n_runs=6, n_classes=2, signal=1.0, lengths=(4,), sizes=(3, 3, 3), tasks=1
    ):
        """Simulated blocks with rest between. Classes differ only in a corner of 2 × 2 × 2 voxels."""
        rng, patterns = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(8, 2, 2, 2))
        rows = [
            (label, run, task)
            for run in range(n_runs)
            for task in range(tasks)
            for code in rng.permutation(n_classes)
            for label in [code] * rng.choice(lengths) + ["rest"] * (max(lengths) > 1)
        ]
        data = 100 + rng.normal(size=(*shape, len(rows))) * rng.uniform(0.5, 2, (*shape, 1))
        for volume, (label, _, _) in enumerate(rows):
            data[:2, :2, :2, volume] += 0 if label == "rest" else signal * patterns[label]
        return nib.Nifti1Image(data, np.diag([*sizes, 1.0])), pd.DataFrame(
            rows, columns=["label", "run", "task"]
        )

    return make
