"""Which columns of a table could fill which roles, by their usual names and by what they hold."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.columns import matching, usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded
from idealobserver.io.features import as_numbers
from idealobserver.io.labels import MOST_CODES, read_choices, read_correct
from idealobserver.io.tables.cells import Table

# A proposal may leave out this share of the trials. To lose more, such as a third response, biases the fit.
MOST_LOST = 0.05
# A relation counts from this many standard errors, which chance gives about one column in 400.
CLEAR_Z = 3
# Two numbered columns are as often two stimuli, or x and y, as the samples of one stimulus.
_FEWEST_IN_SERIES = 3
_FEWEST_ALONE = 20  # trials, without which a cue's own noise cannot be measured
_NO_STIMULUS = ("participant", "session", "block", "trial", "report", "correct", "incidental")
_MOST_CONDITIONS = 6  # a column with more values is seldom a factor


class Candidates:
    """The columns that a role could have.

    Parameters
    ----------
    table : Table
    described : DataFrame
        The table ``columns`` of `check`.

    Attributes
    ----------
    n_distinct : dict of column to int
        For the columns that vary, and that an option can name.
    few_valued : list of str
        Those of them that could hold conditions.
    bookkeeping : set of str
        Those whose names show that they do not describe the stimulus.
    numeric : list of str
        Those of the others that hold only numbers.
    """

    def __init__(self, table: Table, described: pd.DataFrame) -> None:
        self.table = table
        names = described["column"]
        # A shell would act on some characters even between quotes, and no file may add to a command.
        usable = described[~names.duplicated(keep=False) & names.map(is_tame) & (described["n_distinct"] > 1)]
        self.n_distinct: dict[str, int] = dict(zip(usable["column"], usable["n_distinct"], strict=True))

        self.few_valued = [name for name, count in self.n_distinct.items() if count <= _MOST_CONDITIONS]
        self.bookkeeping = {name for role in _NO_STIMULUS for name in self.named(role)}
        others = self.bookkeeping | set(table.unclear)
        self.numeric = [
            name
            for name, kind, n_empty in usable[["column", "kind", "n_empty"]].itertuples(index=False)
            if name not in others
            and kind in ("numbers", "labels")
            and np.isfinite(self.numbers(name)).sum() == len(table.cells) - n_empty
        ]

    def numbers(self, name: str) -> Floats:
        """A column as numbers, NaN where it has none."""
        return as_numbers(self.table.cells[name])

    def labels(self, name: str) -> Coded:
        """A column's labels, as the analyses read responses."""
        return read_choices(self.table, name, np.ones(len(self.table.cells), dtype=bool))

    def named(self, role: str, *, but: Sequence[str] = ()) -> list[str]:
        """The columns with a usual name for one role, and for none of some others."""
        found = usual_columns(role, self.n_distinct)
        others = {name for other in but for name in usual_columns(other, found)}
        return [name for name in found if name not in others]

    def responses(self) -> list[str]:
        """The columns with a usual name for a response, unlike ``correct_key`` and ``response_time``."""
        return self.named("response", but=["state", "correct", "incidental"])

    def choices(self, names: list[str]) -> dict[str, Coded]:
        """The columns, among these, that hold two labels, apart from rare others, which become empty."""
        found = {}
        for name in names:
            if self.n_distinct[name] > MOST_CODES:
                continue
            coded = self.labels(name)
            sizes = np.array(list(coded.counts.values()))
            commonest = np.sort(np.argsort(sizes)[-2:])
            if len(sizes) >= 2 and sizes[commonest].sum() > (1 - MOST_LOST) * sizes.sum():
                codes = np.select([coded.codes == each for each in commonest], [0, 1], -1)
                found[name] = Coded(codes, [coded.labels[each] for each in commonest])
        return found

    def scores(self) -> dict[str, Floats]:
        """The columns of correctness, as 1, 0 or NaN."""
        found = {}
        for name in self.named("correct"):
            try:
                found[name] = read_correct(self.table, name, np.ones(len(self.table.cells), dtype=bool))
            except InputError:  # counts, or a running percentage
                continue
        return found

    def cues(self, response: Floats) -> list[str]:
        """Columns that are empty on some trials, go with the response, and were shown alone and together."""
        answered = np.isfinite(response)
        shown = {}
        for name in self.numeric:
            values = self.numbers(name)
            if np.isnan(values[answered]).any() and abs(trend(values, response)) > CLEAR_Z:
                shown[name] = np.isfinite(values) & answered
        n_shown = sum(shown.values())
        if any(np.sum(rows & (n_shown == 1)) < _FEWEST_ALONE for rows in shown.values()):
            return []
        # Cues to one quantity agree where both are shown. Features with a few missing values need not.
        pairs = combinations(map(self.numbers, shown), 2)
        return list(shown) if any(trend(*pair) > CLEAR_Z for pair in pairs) else []

    def signed(self) -> list[str]:
        """Columns with values of both signs, as times and counts never have."""
        states = self.named("state")
        return [name for name in self.numeric if name not in states and _has_both_signs(self.numbers(name))]

    def series(self) -> dict[str, list[str]]:
        """Sets of numbered columns, such as ``band_1`` to ``band_8``, by what precedes the number."""
        by_stem: dict[str, list[str]] = {}
        for name in self.numeric:
            if numbered := re.fullmatch(r"(.*\D)\d+", name):
                by_stem.setdefault(numbered[1], []).append(name)
        return {
            stem: names
            for stem, names in by_stem.items()
            if len(names) >= _FEWEST_IN_SERIES
            # The items of a questionnaire are numbered too.
            and (self.n_distinct[names[0]] > MOST_CODES or _has_both_signs(self.numbers(names[0])))
        }

    def pattern(self, stem: str, names: list[str]) -> list[str]:
        """The shortest way to name a series."""
        for pattern in (f"{stem}*", f"{stem}[0-9]*"):
            if matching(pattern, self.table.columns) == names:
                return [pattern]
        return names


def is_tame(text: object) -> bool:
    """Whether a name or a label means itself in every shell, once it is quoted."""
    return re.fullmatch(r'(?!-)[^$`"“”„!%\\=,\r\n]+', str(text)) is not None


def _has_both_signs(values: Floats) -> bool:
    """Whether some values are negative and some positive. A lone negative value, such as −99, is a code."""
    negative = np.unique(values[values < 0])
    positive = values[values > 0]
    if not (len(negative) and len(positive)):
        return False
    return len(negative) > 1 or -negative[0] == positive.max() == positive.min()


def trend(values: Floats, outcomes: Floats) -> float:
    """Spearman's correlation in standard errors. It is 0 if the outcomes rather rise and fall."""
    known = np.isfinite(values) & np.isfinite(outcomes)
    ranks = pd.Series(values[known]).rank().to_numpy()
    if len(ranks) < 2:
        return 0.0
    steady = _correlation(ranks, outcomes[known])
    turning = _correlation(np.abs(ranks - ranks.mean()), outcomes[known])
    if abs(steady) < abs(turning) - 1e-9:  # a tie, but for rounding, counts as steady
        return 0.0
    return float(steady * np.sqrt(len(ranks) - 1))


def _correlation(first: Floats, second: Floats) -> float:
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
