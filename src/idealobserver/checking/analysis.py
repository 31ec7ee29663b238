"""Saying how a file is read, before any analysis."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.checking.proposal import proposal
from idealobserver.core.arrays import Floats
from idealobserver.core.columns import usual_columns
from idealobserver.core.errors import refuse
from idealobserver.core.options import on_command_line, option
from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.features import as_numbers
from idealobserver.io.labels import MOST_CODES, is_missing
from idealobserver.io.media.arrays import read_array
from idealobserver.io.near_labels import near_label_notes
from idealobserver.io.paths import all_but_subjects_expanded, all_expanded, is_folder, split_name
from idealobserver.io.roles import TrialTable
from idealobserver.io.tables.cells import MISSING, Table
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where

_IMAGES = {".nii", ".hdr", ".img", ".gii", ".mgz", ".mgh", ".head", ".brik"}
# The summary lists this many columns, one per line. The table `columns` holds them all.
_MOST_LINES = 300
# A column with more distinct values than this is called text, and not labels.
_MOST_LABELS = 50


class _Description(NamedTuple):
    """A row of the table ``columns``."""

    kind: str
    n_empty: int
    n_distinct: int
    values: str


def check(
    source: Source,
    *,
    derive: Derive = None,
    where: Where = None,
    position: str | Sequence[str] | None = None,
    subject: str | Sequence[str] | None = None,
    task: str | Sequence[str] | None = None,
    space: str | None = None,
    label: str | None = None,
    tr: float | None = None,
) -> Result:
    """Say how a table is read: each column's kind, and the counts of its labels and of its empty cells.

    The summary ends with an analysis that would run on the table, where its columns' names and contents
    show one, and says which roles are unfilled.

    Of a scan or a .npy array it gives the size. Of a BIDS folder, or of first-level folders, it gives the
    subjects, runs, timing, labels and confounds that would be decoded.

    Parameters
    ----------
    source : DataFrame, path, pattern or list of paths
        The table, scan or folder to describe.
    derive, where, position : optional
        As in `read_trials`. The table is described as they leave it.
    subject, task, space, label, tr : optional
        For a BIDS folder, as in `fmri.read_bids`. By default every subject and task is described.

    Returns
    -------
    Result
        For a table, with the table ``columns``; for folders, with ``runs``.

    See Also
    --------
    read_trials : Read the table once its columns' roles are known.

    Examples
    --------
    >>> check(pd.DataFrame({"key": ["L", "R", "L", None]}))  # doctest: +ELLIPSIS
    The table: 4 rows and 1 column, read as a DataFrame.
    <BLANKLINE>
    key: labels, 1 empty: `L` (2) and `R` (1)
    <BLANKLINE>
    Taken as the response: `key`.
    Not filled: ...
    No analysis is proposed. Name the columns yourself.
    """
    study: dict[str, Any] = {"subject": subject, "task": task, "space": space, "label": label, "tr": tr}
    reading: dict[str, Any] = {"derive": derive, "where": where, "position": position}
    reading = {name: value for name, value in reading.items() if value is not None}
    named = all_but_subjects_expanded(source if isinstance(source, list | tuple) else [source])
    if named and is_folder(all_expanded(named)[0]):
        from idealobserver.checking.studies import check_study  # so that tables do not wait for nibabel

        refuse(reading, "a folder")
        return check_study(named, **study)
    refuse({name: value for name, value in study.items() if value is not None}, "a file")
    if len(named) == 1 and isinstance(named[0], str | PathLike):
        summary = _array_or_scan(named[0])
        if summary is not None:
            refuse(reading, "an array or a scan")
            return Result("check", summary, {})
    table = _picked(TrialTable(source, {}, **reading))
    described = [(name, _described(cells)) for name, cells in table.cells.items()]
    columns = pd.DataFrame(
        [(name, *description) for name, description in described], columns=["column", *_Description._fields]
    )
    summary = f"{_summary(table, described)}\n\n{proposal(table, columns, source, reading)}"
    return Result("check", summary, {"columns": columns}, settings={"table": table.file})


def _picked(rows: TrialTable) -> Table:
    """The rows that ``where`` keeps."""
    if rows.wanted.all():
        return rows.table
    note = f"{option('where')} leaves out {counted(int((~rows.wanted).sum()), 'row')}."
    table = rows.table
    return replace(table, cells=table.cells[rows.wanted], notes=[*table.notes, note], parsed={})


def _summary(table: Table, described: list[tuple[Any, _Description]]) -> str:
    lines = [
        f"{table.name[0].upper()}{table.name[1:]}: {counted(len(table.cells), 'row')} and "
        f"{counted(len(described), 'column')}, read as {table.form}.",
        *table.notes,
    ]
    for name, cell in table.unclear.items():
        lines.append(f"In column `{name}`, `{cell}` could have a decimal or a thousands point.")
    labelled = [name for name, column in described if column.kind in ("labels", "text")]
    lines += near_label_notes(table.cells, labelled)
    people = usual_columns("participant", (name for name, column in described if column.n_distinct))
    if len(people) == 1:
        lines.append(f"Column `{people[0]}` would be taken as the participant.")
    elif people:
        lines.append(f"Each of {listing(people)} could hold the participants. If they disagree, name one.")
    lines.append("")
    for name, column in described[:_MOST_LINES]:
        line = f"{name}: {column.kind}"
        if column.n_empty and column.n_distinct:
            line += f", {column.n_empty:,} empty"
        if column.values:
            line += f": {column.values}"
        lines.append(line)
    if len(described) > _MOST_LINES:
        rest = f"{option('folder')} saves" if on_command_line() else "The table `columns` holds"
        lines.append(f"The first {_MOST_LINES} columns are listed. {rest} them all.")
    return "\n".join(lines)


def _array_or_scan(source: str | PathLike[str]) -> str | None:
    """The summary of a file that is no table."""
    path = split_name(source)[0]
    if path.suffix.lower() in (".npy", ".npz"):
        array = read_array(source)
        return f"`{path.name}`: an array of {array.dtype}, with the shape {array.shape}."
    if Path(path.name.lower().removesuffix(".gz")).suffix not in _IMAGES:
        return None
    from idealobserver.io.media.images import Series  # so that tables do not wait for nibabel

    series = Series(path)
    n_volumes = sum(map(len, series.volumes()))  # reading them all finds a file that is cut short
    summary = f"{series.name}: {counted(n_volumes, 'volume')} of {series.space}"
    if series.repetition_time:
        summary += f", {series.repetition_time:g} seconds apart by its header"
    return f"{summary}."


def _described(cells: "pd.Series[Any]") -> _Description:
    if cells.dtype.kind in "iuf":
        known = cells.dropna().to_numpy()
        distinct = np.unique(known)
        if len(distinct) > MOST_CODES:
            return _Description("numbers", len(cells) - len(known), len(distinct), _range(distinct))

    sizes = cells.value_counts()
    values = as_numbers(pd.Series(sizes.index))
    not_numbers = sizes[np.isnan(values)]
    means_missing = not_numbers.index.isin(MISSING)
    words = not_numbers[~means_missing]
    is_numeric = np.isfinite(values).sum() > max(MOST_CODES, len(words))
    # `None` is missing among numbers, and may be a condition among labels.
    missing = [label for label in not_numbers.index[means_missing] if is_numeric or is_missing(label)]
    if missing:
        sizes = sizes.drop(missing)

    if sizes.empty:
        kind, text = "empty", ""
    elif is_numeric and len(words):
        kind, text = "numbers and text", f"{_range(values)}, and {_commonest(words, 3)}"
    elif is_numeric:
        kind, text = "numbers", _range(values)
    elif len(sizes) <= _MOST_LABELS:
        kind, text = "labels", _commonest(sizes, MOST_CODES)
    else:
        kind, text = "text", _commonest(sizes, 2)
    return _Description(kind, len(cells) - int(sizes.sum()), len(sizes), text)


def _range(values: Floats) -> str:
    return f"from {np.nanmin(values):.6g} to {np.nanmax(values):.6g}"


def _commonest(sizes: "pd.Series[int]", most: int) -> str:
    """The first few labels, each on one line and cut short, with their counts."""
    shown = [f"`{' '.join(str(label).split())[:30]}` ({size:,})" for label, size in sizes.head(most).items()]
    if len(sizes) > most:
        shown.append(f"{len(sizes) - most:,} more")
    return listing(shown, quote="")
