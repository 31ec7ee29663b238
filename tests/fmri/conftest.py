import numpy as np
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
