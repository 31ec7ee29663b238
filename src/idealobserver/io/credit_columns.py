"""The columns of the tables that `credit` reads."""

import re
from collections.abc import Mapping, Sequence

from idealobserver.core.arrays import Floats
from idealobserver.core.options import option
from idealobserver.core.wording import listing

INTERVALS = ("first", "second")


def interval_columns(names: Sequence[str], values: Floats) -> dict[str, Floats]:
    """Columns from values of shape (trial, interval, name). With two intervals, names begin with which."""
    if values.shape[1] == 1:
        return dict(zip(names, values[:, 0].T, strict=True))
    return {
        f"{which}_{name}": values[:, interval, index]
        for interval, which in enumerate(INTERVALS)
        for index, name in enumerate(names)
    }


def credit_hint(
    table: str, names: Sequence[str], n_intervals: int, further: Mapping[str, str] | None = None
) -> str:
    """A summary's line on how to give these columns to `credit`."""
    if n_intervals == 2:
        options = [_patterns("features", ["second_*"]), _patterns("versus", ["first_*"])]
    else:
        numbered = (re.sub(r"_\d+$", "_*", name) for name in names)
        options = [_patterns("features", list(dict.fromkeys(numbered)))]
    options += [option(name, column) for name, column in (further or {}).items()]
    return f"`credit` reads {table}.csv with {listing(options, quote='')}."


def _patterns(name: str, patterns: list[str]) -> str:
    return option(name, patterns[0] if len(patterns) == 1 else patterns)
