"""One analysis a group of trials, gathered into one set of tables."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.columns import as_names
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.findings import Findings
from idealobserver.core.labels import encode
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.serial import plain
from idealobserver.core.trials import EXCLUDED, Trials
from idealobserver.core.wording import counted

MOST_GROUPS = 2000
_MOST_LINES = 12
_GROUP_SUMMARY_COLUMNS = {"quantity", "feature", "n_groups", "mean"}


def usable(trials: Trials) -> Trials:
    """The complete trials, of which there must be some."""
    if not isinstance(trials, Trials):
        raise InputError("Give `Trials`: read them with `ido.read_trials`, or wrap arrays in `ido.Trials`.")
    if not len(trials := trials.complete()):
        reasons = ", ".join(f"{why}: {n:,}" for why, n in trials.dropped.index.value_counts().items())
        raise InputError(f"No trials are left ({reasons or 'there were none'}). Check those columns.")
    return trials.with_codes()


def labelled(
    trials: Trials, by: str | Sequence[str] | None, given_as: str = "by"
) -> tuple[Trials, list[str]]:
    """The trials that have a label in each of these conditions, and the conditions' exact names."""
    by = list(dict.fromkeys(trials.condition(name, given_as) for name in as_names(by)))
    for name in by:
        trials = trials.drop(trials.table[name].isna().to_numpy(), f"empty {name}")
    return trials, by


def analyse_groups(
    trials: Trials,
    by: str | Sequence[str] | None,
    analyse: Callable[[Trials, Jobs], Findings],
    jobs: Jobs,
    *,
    prepare: Callable[[Trials], Trials] = lambda trials: trials,
    reserved: Sequence[str] = (),
) -> Findings:
    """Call ``analyse(group, jobs)`` on each group's trials, and add a table of the dropped trials.

    ``prepare`` may first drop more of a group's trials. ``reserved`` are the columns of tables that the
    caller will add.
    """
    trials, by = labelled(trials, by)
    trials = usable(trials)
    groups = _groups(trials, by)
    unwanted = [EXCLUDED.format(column=name) for name in by]
    wanted = [
        (labels, kept, gone)
        for labels, kept, gone in groups
        if len(kept) or not (None in labels or trials.dropped.index[gone].isin(unwanted).any())
    ]

    def part(group: tuple[tuple[Any, ...], Ints, Ints]) -> Trials:
        _, kept, gone = group
        own = trials.take(kept if len(kept) < len(trials) else slice(None))
        own.dropped = trials.dropped.iloc[gone]
        return prepare(own)

    inner = jobs if len(wanted) == 1 else 1
    found = run_each(
        lambda own: (analyse(own, inner), own.dropped.index),
        map(part, wanted),
        total=len(wanted),
        jobs=jobs,
        description="Analysing",
    )
    answers = [answer for answer, _ in found]
    labels = [group[0] for group in wanted]
    parts = {name: (labels, [answer.tables[name] for answer in answers]) for name in answers[0].tables}
    reasons = {label: trials.dropped.index[gone] for label, _, gone in groups}
    reasons |= {label: gone for label, (_, gone) in zip(labels, found, strict=True)}
    parts["dropped"] = (list(reasons), [dropped_table(each) for each in reasons.values()])
    taken = {column for _, tables in parts.values() for column in tables[0].columns} | _GROUP_SUMMARY_COLUMNS
    leads = [f"by_{name}" if name in taken or name in reserved else name for name in by]
    warnings = [
        warning.about(group_name(by, label))
        for label, answer in zip(labels, answers, strict=True)
        for warning in answer.warnings
    ]
    tables = {name: stacked(leads, *part) for name, part in parts.items()}
    for name, found_labels in zip(by, zip(*labels, strict=True), strict=True):
        for label in sorted({"NA", "NaN", "nan", "n/a", "N/A"} & set(found_labels)):
            text = f"`{label}` in `{name}` is taken as a group. If it means missing, empty those cells."
            warnings.append(IdealObserverWarning(text))
    arrays = {name: np.array([answer.arrays[name] for answer in answers]) for name in answers[0].arrays}
    return Findings(tables, _losses(trials) + warnings, leads, arrays)


def split_table(table: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[tuple[Any, ...], Ints]]:
    """Give each combination of labels in these columns, in sort order, with its rows' positions."""
    if not by:
        yield (), np.arange(len(table))
        return
    codes, labels = zip(
        *(encode(table[name].to_numpy(object if table[name].dtype.kind in "mM" else None)) for name in by),
        strict=True,
    )
    order = np.lexsort(codes[::-1])
    starts = np.flatnonzero(np.diff(np.array(codes)[:, order]).any(axis=0)) + 1
    for rows in np.split(order, starts) if len(order) else []:
        yield tuple([*found, None][code[rows[0]]] for code, found in zip(codes, labels, strict=True)), rows


def group_name(by: Sequence[str], labels: Sequence[Any]) -> str:
    """Name a group in prose, as in ``subject S1, session 2``."""
    return ", ".join(f"{name} {label}" for name, label in zip(by, labels, strict=True))


def group_lines(table: pd.DataFrame, by: Sequence[str], describe: Callable[[pd.DataFrame], str]) -> list[str]:
    """A summary's line for each of the first few groups, from their rows of a table."""
    groups = list(split_table(table, by))
    lines = [
        f"{group_name(by, labels) or 'Fit'}: {describe(table.iloc[rows])}"
        for labels, rows in groups[:_MOST_LINES]
    ]
    if len(groups) > _MOST_LINES:
        lines.append(f"The tables hold all {len(groups):,} groups.")
    return lines


def _groups(trials: Trials, by: list[str]) -> list[tuple[tuple[Any, ...], Ints, Ints]]:
    """Each group's labels, with the positions of its kept trials and of its dropped ones."""
    every = trials.table[by]
    if len(trials.dropped):
        every = pd.concat([every, trials.dropped[by]], ignore_index=True)
    if by and (n_groups := len(trials.table[by].drop_duplicates())) > MOST_GROUPS:
        raise InputError(
            f"`--by {' '.join(by)}` makes {n_groups:,} groups, and at most {MOST_GROUPS:,} are allowed. "
            "Name columns that hold labels, such as the subject."
        )
    n_kept = len(trials)
    return [(key, rows[rows < n_kept], rows[rows >= n_kept] - n_kept) for key, rows in split_table(every, by)]


def dropped_table(reasons: "pd.Index[Any]") -> pd.DataFrame:
    """Count dropped trials by their reason."""
    names, counts = np.unique(reasons.to_numpy(dtype=object), return_counts=True)
    return pd.DataFrame({"reason": pd.Series(names, dtype=str), "n_trials": counts})


def trials_line(n_trials: int, dropped: pd.DataFrame) -> str:
    """Say how many trials were analysed, and how many were dropped and why."""
    reasons = dropped.groupby("reason")["n_trials"].sum()
    detail = "; ".join(f"{reason}: {number:,}" for reason, number in reasons.items())
    return f"{counted(n_trials, 'trial')} analysed, " + (
        f"{reasons.sum():,} dropped ({detail})." if detail else "none dropped."
    )


def stacked(leads: list[str], labels: list[tuple[Any, ...]], tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the groups' tables, with each one's labels in the leading columns."""
    joined = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    rows = [label for label, table in zip(labels, tables, strict=True) for _ in range(len(table))]
    for place, name in enumerate(leads):
        values = [plain(row[place]) for row in rows]
        joined.insert(place, name, pd.Series(values, dtype=object if None in values else None))
    return joined


def _losses(trials: Trials) -> list[IdealObserverWarning]:
    """A warning when many trials were lost that the user did not ask to leave out."""
    reasons = trials.dropped.index.astype(str)
    lost = reasons[~reasons.str.startswith(EXCLUDED.format(column=""))]
    if len(lost) <= 0.1 * (len(lost) + len(trials)):
        return []
    commonest = str(lost.value_counts().index[0])
    text = f"{len(lost):,} of {len(lost) + len(trials):,} trials were dropped, most for: {commonest}."
    if "feature" in commonest and trials.count is None:
        text += " If empty cells are samples that were not shown, name each trial's count with `--count`."
    return [IdealObserverWarning(text)]
