"""The step after every cell's own fit: from participants to their population."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.cohort import Cohort, Fitted
from idealobserver.behaviour.population.quantities import (
    INTERNAL_SHARE,
    CellModel,
    Own,
    Quantity,
    feature_names,
)
from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.population.tables import (
    contrast_rows,
    curve_rows,
    difference_rows,
    own_values,
    participant_rows,
    population_rows,
)
from idealobserver.core.arrays import Ints
from idealobserver.core.errors import IdealObserverWarning, NotMeasurableError, NotMeasurableWarning
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table
from idealobserver.core.grouping import labelled
from idealobserver.core.parallel import run_each
from idealobserver.core.trials import Trials
from idealobserver.model.population.fitting import is_too_large
from idealobserver.stats.resampling import holm

_MEANS = ["quantity", "feature", "n_groups", "mean", "low", "high"]


def add_population(
    found: Findings,
    trials: Trials,
    study: Study,
    own: Iterable[Own] = (),
    cell_model: Callable[[Trials, Ints], CellModel] | None = None,
    *,
    differences: str | None = None,
) -> Findings:
    """Add the table ``group`` and, with participants, ``population``, ``participants`` and ``contrasts``.

    Parameters
    ----------
    found : Findings
        The cells' own. Their internal noise, history and controls are taken from these.
    trials : Trials
    study : Study
    own : iterable of Own
        Further estimates for the two-stage form. Those that the model of the trials gives are passed over.
    cell_model : callable, optional
        From the trials and each one's cell to the model of them all. It may raise `NotMeasurableError`.
    differences : str, optional
        The factor over whose pairs of levels the table ``group_differences`` compares the first quantity.
    """
    if not study.by:
        return found
    trials, _ = labelled(trials, study.by)
    own = [*own, *_shared_estimates(found.tables)]
    step = _Step(own, found.by, cell_model, differences)
    (rows,) = run_each(
        lambda cohort: step.rows(trials, cohort), [Cohort(trials, study)], description="Population"
    )
    if not rows["population"]:
        return replace(found, warnings=found.warnings + step.warnings)

    population = _table(rows["population"], found.by[1:]).rename(columns={"n_participants": "n_groups"})
    tables = {"group": population[[*population.columns[: len(study.by) - 1], *_MEANS]]}
    if rows["group_differences"]:
        others = [ours for ours, name in zip(found.by[1:], study.by[1:], strict=True) if name != differences]
        tables["group_differences"] = _table(rows["group_differences"], others)
    if study.participant is not None:
        measured = {row["parameter"] for row in rows["population"] if row["n_participants"]}
        means = [
            row | {"family": (row["key"], row["quantity"])}
            for row in rows["population"]
            if row["parameter"] in measured
        ]
        if means:
            tables["population"] = _table(_corrected(means), study.by[1:])
        if rows["participants"]:
            tables["participants"] = _table(rows["participants"], study.by)
        if rows["population_curve"]:
            tables["population_curve"] = _table(rows["population_curve"], study.by[1:])
        if rows["contrasts"]:
            tables["contrasts"] = _table(_corrected(rows["contrasts"]), [])
    return replace(found, tables=found.tables | tables, warnings=found.warnings + step.warnings)


class _Step:
    """Fits the population models, and collects the rows of their tables and any warnings."""

    def __init__(
        self,
        own: list[Own],
        by: list[str],
        cell_model: Callable[[Trials, Ints], CellModel] | None,
        differences: str | None,
    ) -> None:
        self.own = own
        self.own_values = own_values(own, by)
        self.by = by
        self.cell_model = cell_model
        self.differences = differences
        self.warnings: list[IdealObserverWarning] = []

    def rows(self, trials: Trials, cohort: Cohort) -> dict[str, list[dict[str, Any]]]:
        study = cohort.study
        rows: dict[str, list[dict[str, Any]]] = {
            name: []
            for name in ("population", "population_curve", "participants", "contrasts", "group_differences")
        }
        if is_too_large(cohort.design, 1) and len(cohort.design.conditions) > 1:
            self._warn(
                f"There are {len(cohort.design.conditions):,} conditions, too many for one model of the "
                "population. Each has its own, and they are not compared."
            )
            for _, positions in split_table(trials.table, study.by[1:]):
                part = trials.take(positions)
                for name, own in self.rows(part, Cohort(part, replace(study, covariates=[]))).items():
                    rows[name] += own
            return rows

        comparisons = list(cohort.design.comparisons()) if study.participant else []
        for fitted in self._fits(trials, cohort):
            rows["population"] += population_rows(cohort, fitted)
            rows["population_curve"] += curve_rows(cohort, fitted)
            rows["contrasts"] += contrast_rows(cohort, fitted, comparisons)
            if study.participant and fitted.pooled:
                rows["participants"] += participant_rows(cohort, fitted, self.own_values)
            if self.differences and fitted.quantities[0].name == "threshold":
                rows["group_differences"] += difference_rows(
                    cohort, fitted, study.by.index(self.differences) - 1
                )
        return rows

    def _fits(self, trials: Trials, cohort: Cohort) -> Iterator[Fitted]:
        done: set[str] = set()
        if self.cell_model is not None and cohort.design.n_participants > 1:
            try:
                model = self.cell_model(trials, cohort.cells)
                yield from cohort.of_trials(model)
                done = {each.quantity.name for part in (model.readings, model.derived) for each in part}
            except NotMeasurableError as error:
                self._warn(
                    f"Means are of those own fits that could be measured, since all the trials together "
                    f"have no fit: {error}."
                )
        yield from cohort.of_own_fits([each for each in self.own if each.quantity.name not in done], self.by)

    def _warn(self, text: str) -> None:
        if text not in map(str, self.warnings):
            self.warnings.append(NotMeasurableWarning(text))


def _shared_estimates(tables: Mapping[str, pd.DataFrame]) -> Iterator[Own]:
    """The estimates that any analysis of behaviour may have."""
    if "internal_noise" in tables:
        table = tables["internal_noise"].copy()
        # Someone who agrees with themselves by chance has no upper limit, and still counts.
        has_lower_limit = table["low"].notna()
        for name in ("internal_noise", "high"):
            table[name] = table[name].mask(has_lower_limit & table[name].isna(), np.inf)
        yield Own.of(Quantity("internal_noise", scale=INTERNAL_SHARE), table, "internal_noise")
    if "history" in tables:
        table = tables["history"]
        features = table["term"].astype(str) + "_" + table["lag"].astype(str)
        yield Own.of(Quantity("history", has_null=True), table, "weight", features=features)
    if "controls" in tables:
        table = tables["controls"]
        names = feature_names(table, "control")
        yield Own.of(Quantity("control", has_null=True), table, "weight", features=names)


def _corrected(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Holm's correction within each family. One test under two names, as of two cues, counts once."""
    families: dict[Any, list[dict[str, Any]]] = {}
    for row in rows:
        family = families.setdefault(row.pop("family"), [])
        if not np.isnan(row["p"]):
            family.append(row)
    for family in filter(None, families.values()):
        rounded = [np.float32(row["p"]) for row in family]  # the same test differs only by rounding
        distinct, index = np.unique(rounded, return_inverse=True)
        for row, p in zip(family, holm(distinct.astype(float))[index], strict=True):
            row["p_corrected"] = max(p, row["p"])
    return rows


def _table(rows: list[dict[str, Any]], by: Sequence[str]) -> pd.DataFrame:
    """The rows under their labels. A column of those that has the name of one of ours gets a prefix."""
    table = pd.DataFrame(rows)
    keys = list(table.pop("key")) if "key" in table else []
    for position, name in enumerate(by):
        table.insert(position, f"by_{name}" if name in table else name, [key[position] for key in keys])
    return table
