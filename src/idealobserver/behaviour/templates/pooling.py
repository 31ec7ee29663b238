"""Maps of several observers together."""

import numpy as np

from idealobserver.behaviour.group_summary import Quantity, add_group_summary
from idealobserver.behaviour.templates.experiment import Experiment, Plan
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


def pooled(found: Findings, trials: Trials, by: list[str], plan: Plan, jobs: Jobs) -> Findings:
    """Put the groups' own arrays under ``each_``, and give the plain names to maps of all together.

    Templates are means over observers. z and p pool the trials, and so speak of these observers alone.
    """
    groups = combined(len(trials), *(trials.table[name].to_numpy() for name in by))
    (together,) = run_each(
        lambda plan: measure_maps(Experiment(trials, plan, groups), jobs), [plan], description="Pooling"
    )
    arrays, fit = dict(together.arrays), found.tables["fit"]
    observers = [rows for _, rows in split_table(fit, found.by[:1])]

    def each_observer(name: str) -> Floats:
        own = [[each for each in found.arrays[name][rows] if np.isfinite(each).all()] for rows in observers]
        return np.reshape([np.mean(each, axis=0) for each in own if each], (-1, *trials.feature_shape))

    for name in ("template", "uncorrected"):
        arrays[name] = each.mean(axis=0) if len(each := each_observer(name)) else found.arrays[name][0]
    tests = together.tables["tests"].assign(population_p=np.nan)
    for place, (name, lead) in enumerate(plan.maps.items()):
        images = each_observer(name if lead else "uncorrected")
        if len(images) >= _FEWEST_OBSERVERS and plan.n_permutations:
            p = arrays[f"{lead}p_population"] = _population_p(images, plan)
            tests.loc[place, "population_p"] = p.min()
    tables = {**found.tables, "group_tests": tests, "group_clusters": together.tables["clusters"]}
    arrays |= {f"each_{name}": each for name, each in found.arrays.items()}
    whole = Findings(tables, found.warnings + together.warnings, found.by, arrays)
    if "efficiency" not in tables:
        return whole
    efficiencies = tables["efficiency"].rename(columns={"measure": "feature"})
    return add_group_summary(whole, [Quantity("efficiency", efficiencies, "efficiency", 0, 1)])


def _population_p(images: Floats, plan: Plan) -> Floats:
    """Flip whole observers' signs, corrected over pixels and scales. The map is of the best scale."""
    shape, flat = images.shape[1:], images.reshape(len(images), -1)
    effects = np.hstack(
        [each * flat.any(axis=0) for each in Smoother(shape, plan.scales or default_scales(shape)).each(flat)]
    )
    p = sign_flip_p(effects, two_sided=True, seed=plan.seed)[1].reshape(-1, *shape)
    best: Floats = p[p.reshape(len(p), -1).min(axis=1).argmin()]
    return best
