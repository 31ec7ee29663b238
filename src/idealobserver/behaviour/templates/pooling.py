"""Maps of several observers together."""

import numpy as np

from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.quantities import Own, Quantity, bounded
from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.templates.experiment import PREFIXES, Experiment, Plan
from idealobserver.behaviour.templates.maps import measure_maps
from idealobserver.behaviour.templates.pixel_tests import Smoother, default_scales
from idealobserver.core.arrays import Floats
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table
from idealobserver.core.labels import combined
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.trials import Trials
from idealobserver.stats.block_permutations import sign_flip_p

# With fewer, no two-sided test of signs can reach 0.05.
_FEWEST_OBSERVERS = 6
# The array whose signs are flipped, to test each map over observers.
_POPULATION_IMAGES = {"template": "uncorrected", "difference": "difference"}


def pooled(found: Findings, trials: Trials, study: Study, plan: Plan, jobs: Jobs) -> Findings:
    """Put the groups' own arrays under ``each_``, and give the plain names to maps of all together.

    Templates are means over observers. z and p pool the trials, and so speak of these observers alone.
    """
    groups = combined(len(trials), *(trials.table[name].to_numpy() for name in study.by))

    def pool(plan: Plan) -> Findings:
        return measure_maps(Experiment(trials, plan, groups), jobs)

    (together,) = run_each(pool, [plan], description="Pooling")
    arrays = dict(together.arrays)
    for name in ("template", "uncorrected"):
        images = _observers_images(found, name)
        if len(images):
            arrays[name] = images.mean(axis=0)
        else:
            arrays[name] = np.full(trials.feature_shape, np.nan)

    tests = together.tables["tests"].assign(population_p=np.nan)
    for row, name in enumerate(plan.maps):
        images = _observers_images(found, _POPULATION_IMAGES[name])
        if len(images) >= _FEWEST_OBSERVERS and plan.n_permutations:
            p = _population_p(images, plan)
            arrays[f"{PREFIXES[name]}p_population"] = p
            tests.loc[row, "population_p"] = p.min()

    arrays |= {f"each_{name}": each for name, each in found.arrays.items()}
    tables = {**found.tables, "group_tests": tests, "group_clusters": together.tables["clusters"]}
    whole = Findings(tables, found.warnings + together.warnings, found.by, arrays)
    own = []
    if "efficiency" in tables:
        table = tables["efficiency"]
        own.append(
            Own.of(
                Quantity("efficiency", scale=bounded(0, 1)), table, "efficiency", features=table["measure"]
            )
        )
    return add_population(whole, trials, study, own)


def _observers_images(found: Findings, name: str) -> Floats:
    """Each observer's mean of this array, over their groups that have one: shape (n_observers, *shape)."""
    images = found.arrays[name]
    means = []
    for _, rows in split_table(found.tables["fit"], found.by[:1]):
        measured = [image for image in images[rows] if np.isfinite(image).all()]
        if measured:
            means.append(np.mean(measured, axis=0))
    return np.reshape(means, (-1, *images.shape[1:]))


def _population_p(images: Floats, plan: Plan) -> Floats:
    """Flip whole observers' signs, corrected over pixels and scales. The map is of the best scale."""
    shape = images.shape[1:]
    flat = images.reshape(len(images), -1)
    scales = default_scales(shape) if plan.scales is None else plan.scales
    has_noise = flat.any(axis=0)  # a blur spills into pixels without any
    effects = np.hstack([blurred * has_noise for blurred in Smoother(shape, scales).each(flat)])
    p = sign_flip_p(effects, two_sided=True, seed=plan.seed)[1].reshape(len(scales), -1)
    best: Floats = p[p.min(axis=1).argmin()]
    return best.reshape(shape)
