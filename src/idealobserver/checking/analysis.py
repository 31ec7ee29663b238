"""How a file is read."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.io.features import as_numbers
from idealobserver.io.labels import MOST_CODES, is_missing
from idealobserver.io.media.arrays import read_array
from idealobserver.io.paths import split_name
from idealobserver.io.tables.cells import MISSING
from idealobserver.io.tables.reading import Source, read_table

_IMAGES = {".nii", ".hdr", ".img", ".gii", ".mgz", ".mgh", ".head", ".brik"}
_MOST_LINES = 300


def check(source: Source) -> Result:
    """Say how a table is read: each column's kind, and the counts of its labels and of its empty cells.

    Of a scan or a .npy array it gives the size.

    Examples
    --------
    >>> check(pd.DataFrame({"key": ["L", "R", "L", None]}))
    The table: 4 rows and 1 column, read as a DataFrame.
    <BLANKLINE>
    key: labels, 1 empty: `L` (2) and `R` (1)
    """
    only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if isinstance(only, str | PathLike) and (summary := _not_a_table(only)):
        return Result("check", summary, {})
    table = read_table(source)
    columns = pd.DataFrame(
        [{"column": name, **_described(cells)} for name, cells in table.cells.items()],
        columns=["column", "kind", "n_empty", "n_distinct", "values"],
    )
    lines = [
        f"{table.name[0].upper()}{table.name[1:]}: {counted(len(table.cells), 'row')} and "
        f"{counted(len(columns), 'column')}, read as {table.form}.",
        *table.notes,
        *(
            f"In column `{name}`, `{cell}` could have a decimal or a thousands point."
            for name, cell in table.unclear.items()
        ),
        "",
        *(
            f"{name}: {kind}"
            + f", {n_empty:,} empty" * (kind != "empty" and n_empty > 0)
            + f": {values}" * bool(values)
            for name, kind, n_empty, _, values in columns.head(_MOST_LINES).itertuples(index=False)
        ),
        *[f"The first {_MOST_LINES} columns are listed. `--out` saves them all."]
        * (len(columns) > _MOST_LINES),
    ]
    return Result("check", "\n".join(lines), {"columns": columns}, settings={"table": table.file})


def _not_a_table(source: str | PathLike[str]) -> str:
    path = split_name(source)[0]
    if path.suffix.lower() in (".npy", ".npz"):
        array = read_array(source)
        return f"`{path.name}`: an array of {array.dtype}, with the shape {array.shape}."
    if Path(path.name.lower().removesuffix(".gz")).suffix not in _IMAGES:
        return ""
    from idealobserver.io.media.images import Series

    series = Series(path)
    n_read, seconds = sum(map(len, series.volumes())), series.repetition_time
    return f"{series.name}: {counted(n_read, 'volume')} of {series.space}" + (
        f", {seconds:g} seconds apart by its header." if seconds else "."
    )


def _described(cells: "pd.Series[Any]") -> dict[str, Any]:
    if (
        cells.dtype.kind in "iuf"
        and len(distinct := np.unique(known := cells.dropna().to_numpy())) > MOST_CODES
    ):
        text = f"from {distinct[0]:.6g} to {distinct[-1]:.6g}"
        return {
            "kind": "numbers",
            "n_empty": len(cells) - len(known),
            "n_distinct": len(distinct),
            "values": text,
        }
    sizes = cells.value_counts()
    values = as_numbers(pd.Series(sizes.index))
    words = sizes[np.isnan(values)]
    absent = words.index.isin(MISSING)
    numeric = np.isfinite(values).sum() > max(MOST_CODES, (~absent).sum())
    sizes = (
        sizes.drop(list(filter(lambda label: numeric or is_missing(label), words.index[absent])))
        if absent.any()
        else sizes
    )
    words = words[~absent]

    def commonest(counts: "pd.Series[int]", most: int) -> str:
        shown = (
            f"`{' '.join(str(label).split())[:30]}` ({size:,})" for label, size in counts.head(most).items()
        )
        return listing([*shown, *[f"{len(counts) - most:,} more"] * (len(counts) > most)], quote="")

    kind, text = (
        "labels" if len(sizes) <= 50 else "text",
        commonest(sizes, MOST_CODES if len(sizes) <= 50 else 2),
    )
    if numeric:
        kind, text = "numbers", f"from {np.nanmin(values):.6g} to {np.nanmax(values):.6g}"
        if len(words):
            kind, text = "numbers and text", f"{text}, and {commonest(words, 3)}"
    return {
        "kind": kind if len(sizes) else "empty",
        "n_empty": len(cells) - int(sizes.sum()),
        "n_distinct": len(sizes),
        "values": text,
    }
