"""The z and p maps of a template, and of its difference between two conditions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.templates.experiment import Experiment
from idealobserver.behaviour.templates.pixel_tests import PixelTest, default_scales, pixel_test
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK

_MAPS = ("z", "p_corrected", "p_cluster")
_TEST = ("scale", "peak_z", "p", "n_significant", "cluster_p", "n_in_clusters")
_CLUSTER = {"map": str, "n_pixels": int, "peak_z": float, "peak_at": str, "p_cluster": float}


def measure_maps(experiment: Experiment, jobs: Jobs) -> Findings:
    """The maps, a row of ``tests`` for each set of them, and the reliable ``clusters``."""
    rows, clusters, warnings = [], [], []
    arrays: dict[str, Floats] = {}
    for name, lead in experiment.plan.maps.items():
        maps = dict.fromkeys(_MAPS, experiment.image(np.nan))
        row: dict[str, Any] = {"map": name, **dict.fromkeys(_TEST, np.nan), "status": OK}
        difference = maps["z"]
        try:
            if lead:
                found, difference = _compared(experiment, jobs)
            else:
                found = _permuted(experiment, jobs)
            maps = {each: experiment.image(getattr(found, each)) for each in _MAPS}
            row |= _test_row(found.scale, maps, one_sided=experiment.bubbles and not lead)
            clusters += _cluster_rows(name, experiment.image(found.clusters), maps["z"], maps["p_cluster"])
        except NotMeasurableError as error:
            row["status"] = str(error)
        rows.append(row)
        arrays |= {lead + each: values for each, values in maps.items()}
        if lead:
            arrays[name], warnings = difference, unmeasured("The difference", row["status"])
    tables = {
        "tests": pd.DataFrame(rows).astype(dict.fromkeys(_TEST, float)),
        "clusters": pd.DataFrame(clusters, columns=list(_CLUSTER)).astype(_CLUSTER),
    }
    return Findings(tables, warnings, arrays=arrays)


def _permuted(experiment: Experiment, jobs: Jobs) -> PixelTest:
    responses = experiment.responses
    return _tested(
        experiment, responses.residuals, responses.variances, responses.permuted, experiment.bubbles, jobs
    )


def _compared(experiment: Experiment, jobs: Jobs) -> tuple[PixelTest, Floats]:
    """The later condition's image less the earlier's, averaged over observers, and its test.

    Each image is scaled by its own slope, so that a change of criterion alone makes no difference.
    """
    responses, cells = experiment.responses, 2 * experiment.observers + experiment.later
    spreads = np.bincount(cells, responses.variances, 2 * experiment.observers.max() + 2)
    if not (both := spreads.reshape(-1, 2).min(axis=1) >= 3).any():
        raise NotMeasurableError("too few trials: an observer needs both responses in both conditions")
    slopes = np.maximum(np.bincount(cells, responses.densities), 1e-300)[cells] * both.sum()
    weights = responses.residuals * both[experiment.observers] * (2 * experiment.later - 1) / slopes
    noise, totals = responses.noise, responses.noise.per_stimulus(weights)

    def draw(rng: np.random.Generator, size: int) -> Floats:
        return noise.per_trial(totals * rng.choice([-1, 1], (size, len(totals))))

    # For an unbiased observer, 4 / √(2π) turns this scale into that of a mean difference.
    image = noise.summed(weights) * noise.varies * 4 / np.sqrt(2 * np.pi)
    variances = noise.per_trial(totals) ** 2 * noise.passes
    return _tested(experiment, weights, variances, draw, False, jobs), experiment.image(image)


def _tested(
    experiment: Experiment,
    weights: Floats,
    variances: Floats,
    draw: Callable[[np.random.Generator, int], Any],
    one_sided: bool,
    jobs: Jobs,
) -> PixelTest:
    plan, noise = experiment.plan, experiment.responses.noise
    scales = plan.scales or default_scales(noise.shape)
    return pixel_test(
        noise,
        weights,
        variances,
        draw,
        scales=scales,
        one_sided=one_sided,
        n_permutations=plan.n_permutations,
        seed=plan.seed,
        jobs=jobs,
    )


def _test_row(scale: float, maps: dict[str, Floats], *, one_sided: bool) -> dict[str, Any]:
    z = maps["z"]
    values = [scale, z.max() if one_sided else z.flat[np.abs(z).argmax()]]
    for p in (maps["p_corrected"], maps["p_cluster"]):
        values += [p.min(), np.nan if np.isnan(p).any() else (p <= 0.05).sum()]
    return dict(zip(_TEST, values, strict=True))


def _cluster_rows(name: str, clusters: Floats, z: Floats, p: Floats) -> list[list[Any]]:
    """The reliable clusters, in order of their peaks."""
    cells = np.flatnonzero((clusters >= 0) & (p <= 0.05))
    cells = cells[np.argsort(-np.abs(z.flat[cells]), kind="stable")]
    _, first, sizes = np.unique(clusters.flat[cells], return_index=True, return_counts=True)
    order = np.argsort(first)
    return [
        [name, size, z.flat[peak], ", ".join(map(str, np.unravel_index(peak, z.shape))), p.flat[peak]]
        for size, peak in zip(sizes[order], cells[first[order]], strict=True)
    ]
