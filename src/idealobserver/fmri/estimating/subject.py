"""One subject's estimates of a quantity or an angle: every region and task, as tables."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Labels
from idealobserver.core.errors import (
    IdealObserverWarning,
    InputError,
    PoorFitWarning,
    check_choice,
    check_count,
)
from idealobserver.core.group_tables import dropped_table
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.fmri.estimating.posteriors import Fold, agreements, nested_folds, posteriors
from idealobserver.fmri.estimating.ridge import Ridge
from idealobserver.fmri.estimating.scales import Angle, Posteriors, Quantity, Scale
from idealobserver.fmri.layout import Layout
from idealobserver.fmri.links.estimates import correct_links, link_row
from idealobserver.fmri.links.link import Link
from idealobserver.fmri.links.reading import Answers, Behaviour, read_answers
from idealobserver.fmri.patterns import Patterns, target_scales
from idealobserver.fmri.regions import NO_VOXELS, Region, Row, each_region, region_tables, region_voxels
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.selection import select
from idealobserver.fmri.study import SubjectFindings
from idealobserver.io.features import as_numbers
from idealobserver.stats.block_permutations import Labellings, block_labellings
from idealobserver.stats.classifiers.accuracy import SHARED_TRAINING
from idealobserver.stats.intervals import mean_interval
from idealobserver.stats.resampling import check_permutations

# The error by chance sets each estimate against this many quantiles of the labels.
_CHANCE_QUANTILES = 64
# Angles are refused if they span more than this many periods, or less than this share of one: a period in
# degrees for angles in radians leaves them a fiftieth.
_MOST_PERIODS = 2.0
_LEAST_SPAN = 0.05
# Sound intervals hardly ever cover fewer of 50 trials than this.
_LEAST_COVERAGE = 0.75
# Of the labels' range. A label that is a limit of its interval may differ from it by this much.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Estimation:
    """The options of `decode` that say what is computed, for labels that are not classes."""

    label_type: Literal["continuous", "circular"]
    period: float | None
    permutations: int
    seed: int

    def __post_init__(self) -> None:
        check_choice("label_type", self.label_type, ("classes", "continuous", "circular"))
        check_permutations(self.permutations, "permutations")
        check_count("seed", self.seed)
        if self.label_type == "circular" and not (isinstance(self.period, Real) and 0 < self.period < np.inf):
            raise InputError(
                f"Angles need their {option('period')}: 180 for orientations in degrees, 360 for "
                "directions, or 3.14159 and 6.28319 in radians."
            )

    def placed(self, labels: Labels) -> Floats:
        """Labels as coordinates on a line or a circle. They must be numbers."""
        numbers = as_numbers(pd.Series(labels))
        if not np.isfinite(numbers).all():
            words = listing(pd.unique(labels[~np.isfinite(numbers)]), most=3)
            raise InputError(
                f"The labels must be numbers, but include {words}. Leave those out with {option('rest')}."
            )
        return self.scale(numbers).basis(numbers, 1)

    def scale(self, labels: Floats) -> Scale:
        """The scale of these labels."""
        if self.period is not None and not _LEAST_SPAN <= np.ptp(labels) / self.period <= _MOST_PERIODS:
            raise InputError(
                f"The angles run from {labels.min():g} to {labels.max():g}, which does not fit a period of "
                f"{self.period:g}. Give {option('period')} in the labels' units."
            )
        scale = Quantity(labels) if self.period is None else Angle(labels, self.period)
        if len(scale.levels) < 3:
            raise InputError(
                f"The labels take only the values {listing(scale.levels)}. Leave out {option('label_type')}."
            )
        return scale


class _Analysis(NamedTuple):
    """What one row of ``accuracy`` is computed from. Its labellings cover the blocks of every task."""

    cell: Row
    folds: list[Fold]
    labellings: Labellings
    link: Link | None


@dataclass(frozen=True)
class _Design:
    """What all of a subject's regions share. ``labels`` and ``trials`` are of the decoded rows."""

    layout: Layout
    scale: Scale
    labels: Floats
    trials: dict[str, Labels]
    analyses: list[_Analysis]


def estimate_subject(
    trials: Trials, jobs: Jobs, *, choice: Selection, estimation: Estimation, behaviour: Behaviour
) -> SubjectFindings:
    """Analyse every region, and correct the p-values over all of them."""
    selected = select(trials, choice, seed=estimation.seed, placed=estimation.placed)
    layout = selected.layout
    values = as_numbers(pd.Series(layout.condition_names, dtype=object))
    labels = values[layout.condition[layout.block_of]]
    scale = estimation.scale(labels)
    behaviour = behaviour.with_strength(trials, selected)
    answers = None if behaviour.response is None else read_answers(trials, selected, behaviour)

    notes = [*trials.notes, *selected.notes, *behaviour.notes]
    if answers is not None:
        reports = _reports(answers.response, labels, scale)
        notes += answers.notes(np.isfinite(reports))
    if selected.roles.has_training_set:  # it is the first task, and the test set is the second
        pairs = [(0, 1)]
    else:
        pairs = [(task, task) for task in range(len(layout.task_names))]
    analyses = [
        _Analysis(
            layout.task_cell(tested) if trained == tested else {},
            nested_folds(layout, trained, tested),
            _labellings(layout, tested, estimation),
            None if answers is None else _link(answers, reports, labels, scale, tested),
        )
        for trained, tested in pairs
    ]
    design = _Design(layout, scale, labels, selected.trial_columns(trials), analyses)
    voxels_of = region_voxels(trials, selected.patterns)
    regions = each_region(partial(_estimate_region, design), selected.patterns, voxels_of, jobs)
    tables = region_tables(regions) | {"dropped": dropped_table(selected.dropped)}
    warnings = _poor_coverage(tables["accuracy"])
    warnings += correct_links(tables)
    settings = {**trials.source, **selected.settings(), **behaviour.settings(), "n_trials": len(labels)}
    return SubjectFindings(tables, warnings, notes=tuple(notes), settings=settings)


def _reports(responses: Labels, labels: Floats, scale: Scale) -> Floats:
    """The responses as numbers. Words, and codes such as −999 that lie far outside the labels, are none."""
    numbers = as_numbers(pd.Series(responses, dtype=object))
    reach = scale.period  # so that an angle may be given in another turn of the circle
    is_in_reach = (labels.min() - reach <= numbers) & (numbers <= labels.max() + reach)
    reports = np.where(is_in_reach, numbers, np.nan)
    usable = reports[np.isfinite(reports)]
    if 2 * len(usable) <= pd.notna(responses).sum() or np.ptp(usable) < _LEAST_SPAN * np.ptp(labels):
        raise InputError(
            f"The labels run from {labels.min():g} to {labels.max():g}, and the responses are "
            f"{listing(pd.Series(responses).dropna().unique(), most=4) or 'all empty'}. Name the reported "
            f"values, in the labels' units, with {option('response')}."
        )
    return reports


def _labellings(layout: Layout, task: int, estimation: Estimation) -> Labellings:
    """Permutations of a task's labels. The other blocks keep theirs."""
    own = np.flatnonzero(layout.task == task)
    moved = block_labellings(
        layout.condition[own], layout.cell[own], estimation.permutations, estimation.seed
    )
    labels = np.tile(layout.condition, (len(moved.labels), 1))
    labels[:, own] = moved.labels
    return replace(moved, labels=labels)


def _link(answers: Answers, reports: Floats, labels: Floats, scale: Scale, task: int) -> Link:
    """Whether the decoded error predicts the reported one."""
    state = labels[answers.first_rows]
    neighbours = as_numbers(pd.Series(answers.neighbours.ravel())).reshape(len(state), -1)
    used = np.isfinite(reports) & (answers.layout.task[answers.blocks] == task)
    return answers.link(used, state, scale.linear_errors(reports, state), scale.biases(state, neighbours))


def _estimate_region(design: _Design, number: int | None, patterns: Patterns, _jobs: Jobs) -> Region:
    region = Region(number)
    if not len(patterns.columns):
        for analysis in design.analyses:
            region.add("accuracy", analysis.cell | {"status": NO_VOXELS})
        return region

    layout = design.layout
    scale = design.scale
    ridge = Ridge(patterns, target_scales(patterns, "total", layout.block_of))
    for cell, folds, labellings, link in design.analyses:
        found = posteriors(ridge, scale, design.labels, layout, folds)
        rows = np.concatenate([fold.split.tested for fold in folds])
        labels = design.labels[rows]
        order = np.argsort(rows)
        columns = {name: values[rows] for name, values in design.trials.items()}
        columns |= {"label": labels, **found._asdict()}
        region.add_columns("evidence", cell | {name: values[order] for name, values in columns.items()})

        numbers = _accuracy(found, labels, scale, [len(fold.split.tested) for fold in folds])
        sizes = {"n_trials": float(len(rows)), "n_voxels": float(len(patterns.columns)), "status": OK}
        statistics: Floats = np.zeros(1)
        if len(labellings.drawn):
            terms = np.zeros((len(layout.condition_names), scale.basis(labels[:1]).shape[1]))
            terms[layout.condition[layout.block_of]] = scale.basis(design.labels)
            statistics = agreements(ridge, terms, labellings.labels, layout, folds)
        tested = {"p": labellings.p(statistics), "p_corrected": np.nan}
        region.add_test("accuracy", cell | numbers | tested | sizes, labellings, statistics)
        if link is not None:
            errors = np.zeros(len(design.labels))
            errors[rows] = scale.linear_errors(found.estimate, labels)
            region.add("behaviour", cell | {"contrast": "error"} | link_row(link, errors, is_binary=False))
    return region


def _accuracy(found: Posteriors, labels: Floats, scale: Scale, fold_sizes: list[int]) -> dict[str, Any]:
    """The mean absolute error with its interval, what it would be by chance, and the intervals' coverage."""
    signed = scale.errors(labels, found.estimate)
    errors = np.abs(signed)
    # The jackknife over folds, widened for the training trials that they share.
    totals = np.add.reduceat(errors, np.cumsum(fold_sizes) - fold_sizes)
    parts = (totals - errors.mean() * np.array(fold_sizes)) * len(totals) / len(errors)
    _, low, high = mean_interval(errors.mean() + np.sqrt(SHARED_TRAINING) * parts)
    evenly_spaced = (np.arange(_CHANCE_QUANTILES) + 0.5) / _CHANCE_QUANTILES
    any_label = np.quantile(labels, evenly_spaced, method="nearest")
    slack = _ROUNDING * np.ptp(scale.levels)
    nearest = found.estimate + signed  # an angle's limits may leave the period
    return {
        "mean_error": errors.mean(),
        "low": max(low, 0.0),
        "high": high,
        "chance_error": np.abs(scale.errors(any_label, found.estimate[:, None])).mean(),
        "coverage": np.mean((found.low - slack <= nearest) & (nearest <= found.high + slack)),
    }


def _poor_coverage(accuracy: pd.DataFrame) -> list[IdealObserverWarning]:
    """A warning if the trials' intervals plainly do not hold their labels."""
    coverage = accuracy["coverage"].min()
    if not coverage < _LEAST_COVERAGE:
        return []
    text = (
        f"The trials' 95% intervals held only {coverage:.0%} of the labels, so they are not to be trusted. "
        "That happens if the tested labels are unlike those that were trained on."
    )
    return [PoorFitWarning(text)]
