"""The tables ``population``, ``participants`` and ``contrasts``, as columns of arrays."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from idealobserver.behaviour.population.cohort import Cohort, Fitted
from idealobserver.behaviour.population.quantities import LOG, Own
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.group_tables import GroupKey, split_table
from idealobserver.core.status import OK, Reason, Status
from idealobserver.model.population.design import Comparison
from idealobserver.model.population.inference import Tests
from idealobserver.stats.intervals import Z95

# Some rows of a table. ``key`` holds each one's labels, or its contrast.
Rows: TypeAlias = Iterator[dict[str, Any]]
# By a cell's labels, a quantity's name and its feature.
OwnValues: TypeAlias = dict[tuple[GroupKey, str, str], float]

_NOBODY = Reason("not measured", "no participant has a value")
_TOO_FEW = Reason(
    "too few participants", "their spread shows only in two or more, and one more for each covariate"
)
_TOO_FEW_FOR_TEST = Reason("too few participants", "a joint test needs more of them than it has levels")
_CONFOUNDED = Reason("confounded", "these levels were never tested at the same levels of the other factors")
_UNDETERMINED = Reason(
    "not determined",
    "the trials say next to nothing of it, or it is confounded with another feature or a covariate",
)
_ALIKE = Reason("no spread", "every participant has the same value")
_SHARED = Reason("shared", "these conditions share it, or the trials that measure it")
EXTRAPOLATED = Reason("extrapolated", "it lies outside the tested levels, and rests on the curve's shape")
_FEWEST_DF = 0.9  # two participants have 1, but for rounding


def population_rows(cohort: Cohort, fitted: Fitted) -> Rows:
    """Each quantity's mean in each condition."""
    design = cohort.design
    n_conditions = len(design.conditions)
    tests = fitted.population.tests(np.eye(n_conditions)[:, None], fitted.readout)
    spreads = fitted.population.spreads(fitted.readout)
    for column, (quantity, measured) in enumerate(zip(fitted.quantities, fitted.measured, strict=True)):
        sizes = np.bincount(design.condition[measured], minlength=n_conditions)
        supported = design.supported(measured)
        for row, levels in enumerate(design.conditions):
            test = tests.of(row, column)
            status = _status(test, supported[row]) if sizes[row] else _NOBODY
            numbers = dict.fromkeys(["mean", "low", "high", "sd_between", "t", "df", "p"], np.nan)
            if status in (OK, _TOO_FEW, _ALIKE):
                numbers["mean"] = quantity.scale.back(test.estimate)
            if status in (OK, _ALIKE):
                low, high = quantity.scale.back(test.limits)
                numbers |= {"low": low, "high": high, "sd_between": spreads[row, column], "df": test.df}
            if status == OK and quantity.has_null:
                numbers |= {"t": test.estimate / test.se, "p": test.p}
            if status == OK and not quantity.tested_range[0] <= test.estimate <= quantity.tested_range[1]:
                status = EXTRAPOLATED
            yield {
                "key": tuple(labels[level] for labels, level in zip(cohort.labels, levels, strict=True)),
                "parameter": quantity.label,
                "quantity": quantity.name,
                "feature": quantity.feature,
                "n_participants": int(sizes[row]),
                **{name: float(value) for name, value in numbers.items()},
                "p_corrected": np.nan,
                "scale": quantity.scale.name,
                "status": status,
            }


def own_values(columns: Sequence[Own], by: list[str]) -> OwnValues:
    """The estimates of the cells' own fits, in tables whose group columns are ``by``."""
    values = {}
    for own in columns:
        estimates = own.quantity.scale.back(own.numbers[0])
        for key, rows in split_table(own.table, by):
            for row in rows:
                values[key, own.quantity.name, str(own.features[row])] = float(estimates[row])
    return values


def participant_rows(cohort: Cohort, fitted: Fitted, own: OwnValues) -> Rows:
    """Each quantity's partially pooled value in each cell that measured it, and that of its own fit."""
    design = cohort.design
    means, errors = fitted.population.cells(fitted.readout)
    tests = fitted.population.tests(np.eye(len(design.conditions))[:, None], fitted.readout)
    for column, (quantity, measured) in enumerate(zip(fitted.quantities, fitted.measured, strict=True)):
        values = means[:, [column]] + np.outer(errors[:, column], [0, -Z95, Z95])
        values[tests.undetermined[design.condition, column]] = np.nan
        for cell, (estimate, low, high) in enumerate(quantity.scale.back(values).tolist()):
            if measured[cell]:
                key = cohort.keys[cell]
                yield {
                    "key": key,
                    "parameter": quantity.label,
                    "estimate": estimate,
                    "low": low,
                    "high": high,
                    "own_estimate": own.get((key, quantity.name, quantity.feature), np.nan),
                }


def curve_rows(cohort: Cohort, fitted: Fitted) -> Rows:
    """The curve of each condition in which the first quantity has a mean, and a band if it has limits."""
    if fitted.curves is None:
        return
    first = islice(population_rows(cohort, fitted), len(cohort.design.conditions))
    for mean, curve in zip(first, np.moveaxis(fitted.curves, 0, 2), strict=True):
        if np.isnan(mean["mean"]):
            continue
        for level, height, *limits in curve.tolist():
            low, high = [np.nan, np.nan] if np.isnan(mean["low"]) else limits
            yield {"key": mean["key"], "level": level, "fitted": height, "low": low, "high": high}


def contrast_rows(cohort: Cohort, fitted: Fitted, comparisons: list[Comparison]) -> Rows:
    """Each quantity's tests."""
    design = cohort.design
    for comparison in comparisons:
        factors, _, covariate, weights = comparison
        term = [cohort.study.by[1 + factor] for factor in factors]
        involved = weights.any(axis=0)
        tests = fitted.population.tests(weights[None], fitted.readout, covariate) if len(weights) else None
        for column, (quantity, measured) in enumerate(zip(fitted.quantities, fitted.measured, strict=True)):
            if not (quantity.compared and measured.any()):
                continue
            numbers = dict.fromkeys(["estimate", "low", "high", "t", "f", "df_effect", "df", "p"], np.nan)
            status: Status = _CONFOUNDED
            if set(term) & set(quantity.alike) or (tests is not None and tests.se[0, column] == 0):
                status = _SHARED
            elif tests is not None:
                test = tests.of(0, column)
                status = _status(test, design.supported(measured, covariate)[involved].all())
                if status == OK:
                    numbers |= _contrast_numbers(test, len(weights), as_ratio=quantity.scale.has_ratios)
            yield {
                "contrast": contrast_name(cohort, comparison),
                "parameter": quantity.label,
                "quantity": quantity.name,
                "feature": quantity.feature,
                **numbers,
                "p_corrected": np.nan,
                "kind": contrast_kind(comparison),
                "scale": quantity.scale.name,
                **_pair_labels(cohort, comparison),
                "status": status,
                "family": (factors, covariate, comparison.pair is None, quantity.name),
            }


def difference_rows(cohort: Cohort, fitted: Fitted, factor: int) -> Rows:
    """The first quantity's mean at each level of a factor less that at each earlier one, in its units."""
    design = cohort.design
    conditions = design.conditions
    readout = fitted.readout
    measured: Bools = fitted.measured[0]
    each = np.eye(len(conditions))
    on_scale = fitted.population.tests(each[:, None], readout).estimate[:, 0]
    scale = fitted.quantities[0].scale
    means: Floats = scale.back(on_scale)
    slopes = means if scale is LOG else np.ones(len(means))  # for the delta method

    others = np.delete(conditions, factor, axis=1)
    labels = [own for index, own in enumerate(cohort.labels) if index != factor]
    differ_only_in_factor = (others[:, None] == others).all(axis=2)  # (condition, condition)
    for earlier, later in np.argwhere(np.triu(differ_only_in_factor, 1)):
        sums = (each[later] - each[earlier]) * slopes
        test = fitted.population.tests(sums[None, None], readout).of(0, 0)
        mean = means[later] - means[earlier]
        low, high = test._replace(estimate=mean).limits
        if _status(test, design.supported(measured)[[earlier, later]].all()) != OK:
            low = high = np.nan
        later_name, earlier_name = (
            cohort.labels[factor][conditions[row, factor]] for row in (later, earlier)
        )
        people = design.participants[measured & np.isin(design.condition, [earlier, later])]
        yield {
            "key": tuple(own[level] for own, level in zip(labels, others[earlier], strict=True)),
            "quantity": "difference",
            "feature": f"{later_name} less {earlier_name}",
            "n_groups": len(np.unique(people)),
            "mean": np.nan if test.undetermined else mean,
            "low": low,
            "high": high,
        }


def _status(test: Tests, supported: bool | np.bool_) -> Status:
    if test.undetermined:
        return _UNDETERMINED
    if not supported:
        return _TOO_FEW
    if not test.df >= _FEWEST_DF:
        return _TOO_FEW_FOR_TEST
    return _ALIKE if test.alike else OK


def _contrast_numbers(test: Tests, n_sums: int, *, as_ratio: bool) -> dict[str, float]:
    numbers = {"f": test.statistic, "df_effect": n_sums, "df": test.df, "p": test.p}
    if n_sums == 1:
        values = np.append(test.estimate, test.limits)
        estimate, low, high = LOG.back(values) if as_ratio else values
        numbers |= {"estimate": estimate, "low": low, "high": high, "t": test.estimate / test.se}
    return {name: float(value) for name, value in numbers.items()}


def contrast_kind(comparison: Comparison) -> str:
    """``pair``, ``joint``, ``interaction`` or ``covariate``."""
    if len(comparison.factors) + (comparison.covariate is not None) > 1:
        return "interaction"
    if comparison.covariate is not None:
        return "covariate"
    return "joint" if comparison.pair is None else "pair"


def contrast_name(cohort: Cohort, comparison: Comparison) -> str:
    """As in ``group: patient vs control``, ``group x cue`` or ``age``."""
    study = cohort.study
    names = [study.by[1 + factor] for factor in comparison.factors]
    if comparison.covariate is not None:
        names.insert(0, study.covariates[comparison.covariate])
    if comparison.pair is None:
        return " x ".join(names)
    return "{factor}: {later} vs {earlier}".format_map(_pair_labels(cohort, comparison))


def _pair_labels(cohort: Cohort, comparison: Comparison) -> dict[str, str]:
    """The factor and the two levels that a pair compares. They are blank for any other comparison."""
    if comparison.pair is None:
        return {"factor": "", "later": "", "earlier": ""}
    factor = comparison.factors[0]
    earlier, later = (str(cohort.labels[factor][level]) for level in comparison.pair)
    return {"factor": cohort.study.by[1 + factor], "later": later, "earlier": earlier}
