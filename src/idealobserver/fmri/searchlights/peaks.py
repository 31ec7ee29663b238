"""A searchlight's maps in numbers: one row per map, and one per peak."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.status import OK
from idealobserver.fmri.maps import Maps
from idealobserver.fmri.searchlights.clusters import cluster_sums
from idealobserver.fmri.searchlights.spheres import Neighbourhoods
from idealobserver.fmri.study import ALPHA
from idealobserver.stats.classifiers.accuracy import TIE_DECIMALS

MOST_PEAKS = 20
# Where no sphere is significant, a few peaks are still listed.
_PEAKS_IF_NONE = 5
# The maps that a peak's row shows, by the names of their columns.
_SHOWN = {"accuracy": "accuracy", "information_nats": "information", "distance": "distance"}


class Signed(NamedTuple):
    """A map of correlations: with what, whether negative ones count too, and what a significant one shows."""

    compared: str
    two_sided: bool
    finding: str


SIGNED = {
    "model": Signed("model", two_sided=False, finding="had distances like the model's"),
    "behaviour": Signed("response", two_sided=True, finding="predicted the response beyond the stimulus"),
}


def peak_tables(maps: Maps, index: pd.DataFrame, spheres: Neighbourhoods) -> dict[str, pd.DataFrame]:
    """``maps``, which adds to the index of the maps; ``peaks``; and the peaks of each map of correlations."""
    arrays = maps.arrays
    accuracy = arrays["accuracy"]
    untested = np.full(accuracy.shape, np.nan)
    p = arrays.get("p_corrected", untested)
    overview = index.assign(
        volume=np.arange(len(index)),
        n_spheres=accuracy.shape[1],
        n_significant=_n_significant(p),
        best_accuracy=accuracy.max(axis=1),
        mean_accuracy=accuracy.mean(axis=1),
    )
    columns = {column: arrays[kind] for column, kind in _SHOWN.items()} | {"p_corrected": p}
    significant = p <= ALPHA
    if "p_cluster" in arrays:
        overview["n_in_significant_clusters"] = _n_significant(arrays["p_cluster"])
        columns["p_cluster"] = arrays["p_cluster"]
        significant |= arrays["p_cluster"] <= ALPHA
    order = np.lexsort([-arrays["information"], -accuracy.round(TIE_DECIMALS), p])
    tables = {"peaks": _table(index, columns, order, significant, spheres)}

    for name, signed in SIGNED.items():
        if f"{name}_correlation" in arrays:
            correlation = arrays[f"{name}_correlation"]
            p = arrays.get(f"{name}_p_corrected", untested)
            overview[f"n_{name}_significant"] = _n_significant(p)
            strength = np.abs(correlation) if signed.two_sided else correlation
            order = np.lexsort([-strength, p])
            columns = {"correlation": correlation, "p_corrected": p}
            tables[f"{name}_peaks"] = _table(index, columns, order, p <= ALPHA, spheres)
    return {"maps": overview.assign(status=OK), **tables}


def _n_significant(p: Floats) -> Floats:
    return np.where(np.isnan(p).all(axis=1), np.nan, (p <= ALPHA).sum(axis=1))


def _table(
    index: pd.DataFrame, columns: dict[str, Floats], order: Ints, significant: Bools, spheres: Neighbourhoods
) -> pd.DataFrame:
    """The best significant spheres of each map, or the best few if none is significant.

    All arrays have shape (n_maps, n_voxels). ``order`` lists each map's spheres from the best. The first of
    the ``columns`` is NaN where nothing was measured.
    """
    named = index.filter(["train_task", "test_task", "contrast"])
    is_measured = np.isfinite(next(iter(columns.values())))
    sizes = cluster_sums(significant, np.ones(significant.shape), spheres.neighbours())
    rows: list[dict[str, Any]] = []
    for volume, in_order in enumerate(order):
        if significant[volume].any():
            peaks = _apart(in_order[significant[volume, in_order]], MOST_PEAKS, spheres)
        else:
            peaks = _apart(in_order[is_measured[volume, in_order]], _PEAKS_IF_NONE, spheres)
        names = dict(named.iloc[volume])
        for peak in peaks:
            values = {name: each[volume, peak] for name, each in columns.items()}
            rows.append(
                names | spheres.location(peak) | values | {"n_cluster_voxels": int(sizes[volume, peak])}
            )
    return pd.DataFrame(rows, columns=[*named, *spheres.location(0), *columns, "n_cluster_voxels"])


def _apart(candidates: Ints, most: int, spheres: Neighbourhoods) -> Iterator[int]:
    """The first few of these spheres that share no voxel with an earlier one."""
    for _ in range(most):
        if not len(candidates):
            return
        yield int(candidates[0])
        members = spheres.around(candidates[:1])
        candidates = candidates[~np.isin(candidates, spheres.around(members[members >= 0]))]
