"""A searchlight's maps in numbers: one row a map, and one a peak."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from idealobserver.core.status import OK
from idealobserver.fmri.maps import Maps

MOST_PEAKS = 20


def peak_tables(maps: Maps, index: pd.DataFrame, radius: float) -> dict[str, pd.DataFrame]:
    """``maps``, which adds to the index of the maps, and ``peaks``."""
    accuracy = maps.arrays["accuracy"]
    p = maps.arrays.get("p_corrected", np.full(accuracy.shape, np.nan))
    overview = index.assign(
        volume=np.arange(len(index)),
        n_spheres=accuracy.shape[1],
        n_significant=np.where(np.isnan(p[:, 0]), np.nan, (p <= 0.05).sum(axis=1)),
        best_accuracy=accuracy.max(axis=1),
        mean_accuracy=accuracy.mean(axis=1),
        status=OK,
    )
    leads = [name for name in ("train_task", "test_task", "contrast") if name in index]
    rows = [
        dict(index[leads].iloc[place]) | peak
        for place in range(len(index))
        for peak in _peaks(maps, place, p[place], radius)
    ]
    return {"maps": overview, "peaks": pd.DataFrame(rows)}


def _peaks(maps: Maps, place: int, p: Any, radius: float) -> Iterator[dict[str, Any]]:
    """The best significant spheres that share no voxel, or the best few if none is significant."""
    assert maps.space is not None
    accuracy, information = maps.arrays["accuracy"][place], maps.arrays["information"][place]
    cells, significant = np.unravel_index(maps.voxels, maps.space.shape, order="F"), p <= 0.05
    affine = maps.space.in_millimetres
    millimetres = np.column_stack(cells) @ affine[:3, :3].T + affine[:3, 3]
    clusters = np.zeros(len(p), dtype=int)
    if significant.any():
        volume = np.zeros(maps.space.shape, dtype=bool)
        volume[cells] = significant
        clusters = ndimage.label(volume)[0][cells]
    left = np.lexsort([-information, -accuracy.round(9)])
    left = left[significant[left]] if significant.any() else left[:2000]
    for _ in range(MOST_PEAKS if significant.any() else 5):
        if not len(left):
            return
        peak = left[0]
        yield dict(zip(["x_mm", "y_mm", "z_mm"], millimetres[peak].round(1), strict=True)) | {
            "accuracy": accuracy[peak],
            "information_nats": information[peak],
            "p_corrected": p[peak],
            "n_cluster_voxels": int(np.sum(clusters == clusters[peak])) if significant[peak] else 0,
        }
        left = left[np.linalg.norm(millimetres[left] - millimetres[peak], axis=1) > 2 * radius]
