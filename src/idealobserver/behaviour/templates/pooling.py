"""Maps of several observers together, and the tables and arrays that hold them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.quantities import Own, Quantity, bounded
from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.population.tables import contrast_kind, contrast_name
from idealobserver.behaviour.templates.experiment import PREFIXES, Experiment, Plan
from idealobserver.behaviour.templates.maps import measure_maps
from idealobserver.behaviour.templates.population_maps import CellImages, PopulationMap
from idealobserver.core.arrays import Floats
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table
from idealobserver.core.labels import combined
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.trials import Trials
from idealobserver.stats.resampling import holm


def pooled(found: Findings, trials: Trials, study: Study, plan: Plan, jobs: Jobs) -> Findings:
    """Put the groups' own arrays under ``each_``, and give the plain names to maps of all together.

    Templates are means over observers. z and p pool the trials, and so speak of these observers alone.
    """
    groups = combined(len(trials), *(trials.table[name].to_numpy() for name in study.by))
    (together,) = run_each(
        lambda experiment: _together(experiment, study, jobs),
        [Experiment(trials, plan, groups)],
        description="Pooling",
    )
    fit = found.tables["fit"]
    tables = found.tables | together.tables
    arrays = together.arrays | {f"each_{name}": each for name, each in found.arrays.items()}
    observers = [rows for _, rows in split_table(fit, found.by[:1])]
    for name in ("template", "uncorrected"):
        of_observers = [_mean(found.arrays[name][rows]) for rows in observers]
        arrays[name] = _mean(np.array(of_observers))
    if study.participant and len(study.by) > 1:
        conditions = [rows for _, rows in split_table(fit, found.by[1:])]
        templates = [found.arrays["template"][rows] for rows in conditions]
        arrays["condition_template"] = np.array([_mean(each) for each in templates])
        labels = fit[found.by[1:]].iloc[[rows[0] for rows in conditions]].reset_index(drop=True)
        tables["conditions"] = labels.assign(n_participants=[_n_measured(each) for each in templates])

    own = []
    if "efficiency" in tables:
        table = tables["efficiency"]
        efficiency = Quantity("efficiency", scale=bounded(0, 1))
        own.append(Own.of(efficiency, table, "efficiency", features=table["measure"]))
    whole = Findings(tables, found.warnings + together.warnings, found.by, arrays)
    whole = add_population(whole, trials, study, own)
    if "contrasts" in tables and whole.tables["contrasts"] is not tables["contrasts"]:
        both = [tables["contrasts"], whole.tables["contrasts"]]
        whole.tables["contrasts"] = _status_last(pd.concat(both, ignore_index=True))
    return whole


def is_factor(trials: Trials, study: Study, column: str) -> bool:
    """Whether this column has one label in each of the participants' cells, as their group has."""
    if study.participant in (None, column):
        return False
    return bool(trials.table.groupby(study.by)[column].nunique().max() == 1)


def with_difference(found: Findings, factor: str, labels: list[Any]) -> Findings:
    """Give the contrast of a compared factor the names that a difference has."""
    earlier, later = labels
    index = found.tables["contrasts"]["contrast"].tolist().index(f"{factor}: {later} vs {earlier}")
    p = found.arrays["contrast_p_corrected"][index]
    arrays = {
        "difference": found.arrays["contrast_difference"][index],
        "difference_z": found.arrays["contrast_t"][index],
        "difference_p_corrected": p,
        "difference_p_population": p,
        "difference_p_cluster": np.full(p.shape, np.nan),
    }
    return replace(found, arrays=found.arrays | arrays)


def _together(experiment: Experiment, study: Study, jobs: Jobs) -> Findings:
    """The tests of all trials pooled, and those with observers as the unit."""
    plan = experiment.plan
    found = measure_maps(experiment, jobs)
    images = CellImages(experiment, study)
    means = {name: images.tested(name) for name in plan.maps}
    arrays = dict(found.arrays)
    for name, mean in means.items():
        if not np.isnan(mean.row["p"]):
            arrays[f"{PREFIXES[name]}p_population"] = mean.p_corrected
    tables = {
        "group_tests": found.tables["tests"].assign(population_p=[each.row["p"] for each in means.values()]),
        "group_clusters": found.tables["clusters"],
    }
    if study.participant is None:
        return Findings(tables, found.warnings, arrays=arrays)

    rows, maps = _contrasts(images)
    tests = [{"map": "template", **means["template"].row, "p_corrected": means["template"].row["p"]}]
    for row, each in zip(rows, maps, strict=True):
        tests.append({"map": row["contrast"], **each.row, "p_corrected": row["p_corrected"]})
    tables["population_tests"] = _status_last(pd.DataFrame(tests))
    arrays["population_t"] = means["template"].t
    if rows:
        tables["contrasts"] = pd.DataFrame(rows)
        arrays["contrast_difference"] = np.array([each.image for each in maps])
        arrays["contrast_t"] = np.array([each.t for each in maps])
        arrays["contrast_p_corrected"] = np.array([each.p_corrected for each in maps])
    return Findings(tables, found.warnings, arrays=arrays)


def _contrasts(images: CellImages) -> tuple[list[dict[str, Any]], list[PopulationMap]]:
    """A row of ``contrasts`` and a map for each comparison that is a single sum."""
    rows = []
    maps = []
    terms: dict[object, list[dict[str, Any]]] = {}
    for comparison in images.design.comparisons():
        if len(comparison.weights) > 1 or contrast_kind(comparison) == "joint":
            continue
        found = images.tested(comparison)
        t, df, p, status = (found.row[name] for name in ("t", "df", "p", "status"))
        row = {
            "contrast": contrast_name(images.cohort, comparison),
            "parameter": "template",
            "quantity": "template",
            "feature": "",
            **dict.fromkeys(["estimate", "low", "high"], np.nan),  # a peak was chosen for being large
            "t": t,
            "f": t**2,
            "df_effect": np.nan if np.isnan(t) else 1.0,
            "df": df,
            "p": p,
            "p_corrected": np.nan,
            "kind": contrast_kind(comparison),
            "scale": "linear",
            "status": status,
        }
        rows.append(row)
        maps.append(found)
        if not np.isnan(p):
            terms.setdefault((comparison.factors, comparison.covariate), []).append(row)
    for pairs in terms.values():
        for row, p in zip(pairs, holm(np.array([row["p"] for row in pairs])), strict=True):
            row["p_corrected"] = p
    return rows, maps


def _status_last(table: pd.DataFrame) -> pd.DataFrame:
    return table[[*table.columns.drop("status"), "status"]]


def _n_measured(images: Floats) -> int:
    return int(np.isfinite(images).reshape(len(images), -1).any(axis=1).sum())


def _mean(images: Floats) -> Floats:
    """The mean of the images that could be measured. Without any, it is NaN like them."""
    mean: Floats = np.ma.masked_invalid(images).mean(axis=0).filled(np.nan)
    return mean
