"""The z and p maps of a template, and of its difference between two conditions."""

from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.templates.experiment import PREFIXES, Experiment
from idealobserver.behaviour.templates.pixel_tests import Contrast, PixelTest, default_scales, pixel_test
from idealobserver.behaviour.templates.scores.responses import LEAST_VARIANCE, Responses
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK
from idealobserver.stats.design import TINY

_MAPS = ("z", "p_corrected", "p_cluster")
_TEST_COLUMNS = ("scale", "peak_z", "p", "n_significant", "cluster_p", "n_in_clusters")
_CLUSTER_COLUMNS = {"map": str, "n_pixels": int, "peak_z": float, "peak_at": str, "p_cluster": float}
# The level at which a pixel or a cluster is called reliable.
ALPHA = 0.05


def measure_maps(experiment: Experiment, jobs: Jobs) -> Findings:
    """The maps, a row of ``tests`` for each set of them, and the reliable ``clusters``."""
    rows = []
    clusters = []
    warnings = []
    arrays: dict[str, Floats] = {}
    of_class = dict.fromkeys(["class"] if experiment.classes else [])
    for name in experiment.plan.maps:
        maps = {each: experiment.empty_image() for each in _MAPS}
        row: dict[str, Any] = {"map": name, **of_class, **dict.fromkeys(_TEST_COLUMNS, np.nan), "status": OK}
        difference = experiment.empty_image()
        try:
            scores = experiment.baseline.scores
            if name == "difference":
                contrasts = [_difference_contrast(experiment, each) for each in scores]
                difference = _difference_image(experiment, contrasts)
            else:
                # A bubble can only help, so Bubbles has one side.
                contrasts = [
                    Contrast(each.residuals, each.variances, each.permuted, experiment.bubbles)
                    for each in scores
                ]
            found = _test(experiment, contrasts, jobs)
            maps = {each: getattr(found, each) for each in _MAPS}
            row |= _test_row(experiment, found, one_sided=contrasts[0].one_sided)
            clusters += _cluster_rows(experiment, name, found)
        except NotMeasurableError as error:
            row["status"] = error.reason
        rows.append(row)
        arrays |= {PREFIXES[name] + each: values for each, values in maps.items()}
        # The template's own image and warning come with its fit.
        if name == "difference":
            arrays["difference"] = difference
            warnings = unmeasured("The difference", row["status"])
    tables = {
        "tests": pd.DataFrame(rows).astype(dict.fromkeys(_TEST_COLUMNS, float)),
        "clusters": pd.DataFrame(clusters, columns=[*_CLUSTER_COLUMNS, *of_class]).astype(_CLUSTER_COLUMNS),
    }
    return Findings(tables, warnings, arrays=arrays)


def _difference_contrast(experiment: Experiment, responses: Responses) -> Contrast:
    """The later condition's image less the earlier's, averaged over observers, against random signs.

    Each image is scaled by its own slope, so that a change of criterion alone makes no difference.
    """
    noise = responses.noise
    n_observers = experiment.observers.max() + 1
    cells = 2 * experiment.observers + experiment.later  # one per observer and condition
    variances = np.bincount(cells, responses.variances, 2 * n_observers).reshape(n_observers, 2)
    has_both = variances.min(axis=1) >= LEAST_VARIANCE
    signs = has_both[experiment.observers] * np.where(experiment.later, 1, -1)
    weights = responses.per_slope(cells) * signs / max(has_both.sum(), 1)
    stimulus_weights = noise.per_stimulus(weights)
    # Centring the noise takes more from flipped weights than from centred ones, which matters in small
    # strata.
    leverages: Floats = (noise.design**2).sum(axis=1)
    kept = (noise.residual(weights) ** 2).sum() / (weights**2 @ (1 - leverages) + TINY)
    stimulus_weights *= np.sqrt(kept)

    def with_random_signs(rng: np.random.Generator, size: int) -> Floats:
        return noise.per_trial(stimulus_weights * rng.choice([-1, 1], (size, len(stimulus_weights))))

    null_variances = noise.per_trial(stimulus_weights) ** 2 * noise.passes
    return Contrast(weights, null_variances, with_random_signs, one_sided=False)


def _difference_image(experiment: Experiment, contrasts: list[Contrast]) -> Floats:
    weights = np.array([each.weights for each in contrasts])
    if not weights.any():
        raise NotMeasurableError("too few trials", "an observer needs both responses in both conditions")
    noise = experiment.mapped
    is_measured = weights.any(axis=1, keepdims=True)
    return experiment.image(np.where(is_measured, noise.summed(weights) * noise.varies, np.nan))


def _test(experiment: Experiment, contrasts: list[Contrast], jobs: Jobs) -> PixelTest:
    """The contrasts' test, with its maps shaped as a stimulus. A class without scores shows nothing."""
    plan = experiment.plan
    noise = experiment.mapped
    scales = default_scales(noise.shape) if plan.scales is None else plan.scales
    found = pixel_test(
        noise, contrasts, scales=scales, n_permutations=plan.n_permutations, seed=plan.seed, jobs=jobs
    )
    return PixelTest(
        found.scale,
        z=experiment.image(found.z, blank=0),
        p_corrected=experiment.image(found.p_corrected, blank=1),
        p_cluster=experiment.image(found.p_cluster, blank=1),
        clusters=experiment.image(found.clusters, blank=-1),
    )


def _test_row(experiment: Experiment, found: PixelTest, *, one_sided: bool) -> dict[str, Any]:
    heights = found.z if one_sided else np.abs(found.z)
    location = experiment.location(int(heights.argmax()))
    del location["peak_at"]
    return location | {
        "scale": found.scale,
        "peak_z": found.z.flat[heights.argmax()],
        "p": found.p_corrected.min(),
        "n_significant": n_significant(found.p_corrected),
        "cluster_p": found.p_cluster.min(),
        "n_in_clusters": n_significant(found.p_cluster),
    }


def n_significant(p: Floats) -> float:
    """The number of reliable pixels."""
    if np.isnan(p).any():
        return np.nan  # there were no permutations
    return float((p <= ALPHA).sum())


def _cluster_rows(experiment: Experiment, name: str, found: PixelTest) -> list[dict[str, Any]]:
    """The reliable clusters, the one with the highest peak first."""
    pixels = np.flatnonzero((found.clusters >= 0) & (found.p_cluster <= ALPHA))
    pixels = pixels[np.argsort(-np.abs(found.z.flat[pixels]), kind="stable")]
    # In that order, each cluster's first pixel is its peak.
    _, firsts, sizes = np.unique(found.clusters.flat[pixels], return_index=True, return_counts=True)
    order = np.argsort(firsts)
    return [
        {
            "map": name,
            "n_pixels": size,
            "peak_z": found.z.flat[peak],
            **experiment.location(peak),
            "p_cluster": found.p_cluster.flat[peak],
        }
        for size, peak in zip(sizes[order], pixels[firsts[order]], strict=True)
    ]
