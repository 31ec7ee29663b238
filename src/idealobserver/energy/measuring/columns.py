"""The columns of the tables that `credit` reads."""

import re
import shlex
from collections.abc import Sequence

from idealobserver.core.arrays import Floats
from idealobserver.core.options import on_command_line, option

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


def credit_hint(table: str, names: Sequence[str], n_intervals: int) -> str:
    """A summary's line on how to give these columns to `credit`."""
    if n_intervals == 2:
        options = f"{_patterns('features', ['second_*'])} and {_patterns('versus', ['first_*'])}"
    else:
        numbered = (re.sub(r"_\d+$", "_*", name) for name in names)
        options = _patterns("features", list(dict.fromkeys(numbered)))
    return f"`credit` reads {table}.csv with {options}."


def _patterns(name: str, patterns: list[str]) -> str:
    if on_command_line():
        return option(name, shlex.join(patterns))  # quoted, or the shell would expand the stars
    return option(name, patterns[0] if len(patterns) == 1 else patterns)
