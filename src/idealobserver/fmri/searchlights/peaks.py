"""A searchlight's maps in numbers: one row per map, and one per peak."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from idealobserver.core.arrays import Floats
from idealobserver.core.status import OK
from idealobserver.fmri.maps import Maps
from idealobserver.fmri.study import ALPHA
from idealobserver.stats.classifiers.accuracy import TIE_DECIMALS

MOST_PEAKS = 20
# Where no sphere is significant, a few peaks are still listed, from among this many of the best spheres.
_PEAKS_IF_NONE = 5
_CANDIDATES_IF_NONE = 2000


def peak_tables(maps: Maps, index: pd.DataFrame, radius: float) -> dict[str, pd.DataFrame]:
    """``maps``, which adds to the index of the maps, and ``peaks``."""
    accuracy = maps.arrays["accuracy"]
    p = maps.arrays.get("p_corrected", np.full(accuracy.shape, np.nan))
    overview = index.assign(
        volume=np.arange(len(index)),
        n_spheres=accuracy.shape[1],
        n_significant=np.where(np.isnan(p[:, 0]), np.nan, (p <= ALPHA).sum(axis=1)),
        best_accuracy=accuracy.max(axis=1),
        mean_accuracy=accuracy.mean(axis=1),
        status=OK,
    )
    named = index[[name for name in ("train_task", "test_task", "contrast") if name in index]]
    rows = [
        dict(named.iloc[volume]) | peak
        for volume in range(len(index))
        for peak in _peaks(maps, volume, p[volume], radius)
    ]
    return {"maps": overview, "peaks": pd.DataFrame(rows)}


def _peaks(maps: Maps, volume: int, p: Floats, radius: float) -> list[dict[str, Any]]:
    """The best significant spheres that share no voxel, or the best few if none is significant."""
    assert maps.space is not None
    accuracy = maps.arrays["accuracy"][volume]
    information = maps.arrays["information"][volume]
    ijk = np.unravel_index(maps.voxels, maps.space.shape, order="F")
    affine = maps.space.in_millimetres
    millimetres = np.column_stack(ijk) @ affine[:3, :3].T + affine[:3, 3]

    candidates = np.lexsort([-information, -accuracy.round(TIE_DECIMALS)])  # information breaks ties
    significant = p <= ALPHA
    if significant.any():
        candidates = candidates[significant[candidates]]
        n_peaks = MOST_PEAKS
        image = np.zeros(maps.space.shape, dtype=bool)
        image[ijk] = significant
        clusters = ndimage.label(image)[0][ijk]
        cluster_sizes = np.bincount(clusters)[clusters]
    else:
        candidates = candidates[:_CANDIDATES_IF_NONE]
        n_peaks = _PEAKS_IF_NONE
        cluster_sizes = np.zeros(len(p), dtype=int)

    peaks: list[dict[str, Any]] = []
    while len(candidates) and len(peaks) < n_peaks:
        best = candidates[0]
        x, y, z = millimetres[best].round(1)
        peaks.append(
            {
                "x_mm": x,
                "y_mm": y,
                "z_mm": z,
                "accuracy": accuracy[best],
                "information_nats": information[best],
                "p_corrected": p[best],
                "n_cluster_voxels": int(cluster_sizes[best]),
            }
        )
        distances = np.linalg.norm(millimetres[candidates] - millimetres[best], axis=1)
        candidates = candidates[distances > 2 * radius]
    return peaks
