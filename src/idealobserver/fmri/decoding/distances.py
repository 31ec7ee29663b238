"""Cross-validated Mahalanobis distances between the classes (crossnobis), from held-out scores."""

from typing import Any

import numpy as np

from idealobserver.core.labels import combined
from idealobserver.core.status import OK, Reason
from idealobserver.fmri.decoding.scores import HeldOut
from idealobserver.fmri.layout import Layout
from idealobserver.fmri.maps import mean_of_known
from idealobserver.stats.classifiers.shrinkage import group_means

NEVER_TOGETHER = Reason(
    "never in one run", "a distance is free of bias only between classes that are held out together"
)


def distance_columns(held_out: HeldOut, layout: Layout, n_voxels: int) -> dict[str, Any]:
    """Each pair's mean over runs of δ_testᵀ C⁻¹ δ_train, per voxel, in the order of ``squareform``.

    A pair's log odds are (x − midpoint)ᵀ C⁻¹ δ_train, so that is the difference between its two classes' mean
    log odds. The covariance comes from the training runs: one from all runs would give noise a distance.
    """
    names = np.array(held_out.contrast.classes, dtype=object)
    n_classes = len(names)
    parts = combined(len(held_out.rows), held_out.folds, layout.cell[layout.block_of[held_out.rows]])
    n_parts = parts.max() + 1
    cells = parts * n_classes + held_out.truth
    means = np.full((n_parts * n_classes, n_classes), np.nan)
    occur = np.unique(cells)
    means[occur] = group_means(held_out.evidence.T, cells)[occur]
    means = means.reshape(n_parts, n_classes, n_classes)  # by part, true class and scored class

    first, second = np.triu_indices(n_classes, 1)
    of_second = means[:, second, second] - means[:, second, first]
    of_first = means[:, first, second] - means[:, first, first]
    differences = of_second - of_first
    distances = mean_of_known(differences) / n_voxels
    return {
        "label_1": names[first],
        "label_2": names[second],
        "distance": distances,
        "status": [OK if known else NEVER_TOGETHER for known in np.isfinite(differences).any(axis=0)],
    }
